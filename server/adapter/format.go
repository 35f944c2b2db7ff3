package adapter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// A Format is the name of a program's output format.
type Format string

// A Spec defines a format. Each format's package exports one, and package formats lists them.
type Spec struct {
	Format Format
	// Alias is an optional second name that users may give.
	Alias string
	// Program is the run's squad name, and RootRole is the root member's role.
	Program, RootRole string
	// Transcript is set if the format is a saved session, which can grow after a completed turn.
	Transcript *TranscriptLayout
	// Matches reports whether line, whose "type" field is typeName, is in this format.
	// It may reject lines of this format, but must reject all lines of other formats.
	Matches func(typeName string, line gjson.Result) bool
	// NewParser returns a parser that updates source.
	NewParser func(source *Source) Parser
}

// A TranscriptLayout describes how a program stores its transcripts.
type TranscriptLayout struct {
	// SubAgentFilePrefix is the file name prefix of sub-agent transcripts in the main transcript's directory.
	SubAgentFilePrefix string
}

// Specs lists formats in order of detection.
type Specs []*Spec

// Find returns the spec of format, or nil.
func (s Specs) Find(format Format) *Spec {
	return s.findFunc(func(spec *Spec) bool { return spec.Format == format })
}

func (s Specs) detectFormat(line gjson.Result) *Spec {
	typeName := line.Get("type").Str
	return s.findFunc(func(spec *Spec) bool { return spec.Matches(typeName, line) })
}

func (s Specs) findFunc(matches func(*Spec) bool) *Spec {
	if i := slices.IndexFunc(s, matches); i >= 0 {
		return s[i]
	}
	return nil
}

// A Parser applies the lines of one input to a Source.
type Parser interface {
	// ParseLine applies one JSON object. The Decoder counts an UnknownTypeError or
	// UnknownFieldError, and passes any other error to Options.OnInvalidLine.
	ParseLine(line gjson.Result) error
}

// ErrNotObject is the error for a line that is valid JSON but not an object.
var ErrNotObject = errors.New("not a JSON object")

// An UnknownTypeError is the type name of a line that a Parser skipped.
type UnknownTypeError string

func (e UnknownTypeError) Error() string { return "unknown type " + string(e) }

// An UnknownFieldError is the path of a field that events do not have.
type UnknownFieldError string

func (e UnknownFieldError) Error() string {
	return fmt.Sprintf("%.100q is not a field of an event", string(e))
}
