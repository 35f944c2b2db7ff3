// Package sse parses the lines of a server-sent event stream. Callers assemble the events, since each tolerates
// different deviations from the format.
package sse

import "bytes"

// A LineKind classifies a line of an event stream.
type LineKind int

// The kinds of line.
const (
	// UnknownLine is a line that is not a comment or a standard field.
	UnknownLine LineKind = iota
	// BlankLine ends an event.
	BlankLine
	// Ignored is a comment, or an id or retry field.
	Ignored
	// Event is the field that names an event.
	Event
	// Data is a data field.
	Data
)

// DoneMarker is the data with which OpenAI-compatible servers end a stream.
const DoneMarker = "[DONE]"

// ParseLine returns the kind of line and its value, without surrounding whitespace.
// The value of an Unknown line is the entire line. value aliases line.
func ParseLine(line []byte) (kind LineKind, value []byte) {
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return BlankLine, nil
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "", "id", "retry":
		return Ignored, nil
	case "event":
		return Event, bytes.TrimSpace(value)
	case "data":
		return Data, bytes.TrimSpace(value)
	default:
		return UnknownLine, line
	}
}
