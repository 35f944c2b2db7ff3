package adapter

import (
	"bytes"
	"fmt"

	"squadwatch/server/platform/sse"
)

// MaxLineBytes bounds a line. A longer one is reported as broken and skipped.
const MaxLineBytes = 32 << 20

// keptBytes is the most room that is kept from one line for the next.
const keptBytes = 32 << 10

var errLongLine = fmt.Errorf("longer than the limit of %d MiB", MaxLineBytes>>20)

// A lineSplitter cuts bytes into JSON texts: a line, the data of a server-sent
// event, or an indented object that runs from a line "{" to a line "}".
type lineSplitter struct {
	onLine   func(number int, text []byte)
	onBroken func(number int, err error)

	pending []byte
	// lineCount counts finished lines, and first is the one at which pending began.
	lineCount, firstLineNumber int
	// lineStart is where the present line begins in pending. It is 0 outside an indented object.
	lineStart int
	tooLong   bool
}

func (s *lineSplitter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if len(s.pending)+len(part) > MaxLineBytes {
			s.tooLong, s.pending, s.lineStart = true, nil, 0
		}
		if !s.tooLong {
			s.pending = append(s.pending, part...)
		}
		if part[len(part)-1] == '\n' {
			s.endLine()
		}
	}
	return len(p), nil
}

func (s *lineSplitter) endLine() {
	s.lineCount++
	line := bytes.TrimRight(s.pending[s.lineStart:], " \t\r\n")
	switch {
	case s.lineStart == 0 && (string(line) == "{" || string(line) == "["),
		s.lineStart > 0 && (len(line) == 0 || line[0] == ' ' || line[0] == '\t'):
		s.lineStart = len(s.pending)
		return
	case s.lineStart > 0 && line[0] != '}' && line[0] != ']':
		// What looked like an indented object was a line cut short.
		s.deliver(s.pending[:s.lineStart])
		s.pending, s.firstLineNumber = s.pending[s.lineStart:], s.lineCount-1
	}
	s.flush()
}

// flush delivers whatever is pending.
func (s *lineSplitter) flush() {
	if s.tooLong {
		s.onBroken(s.firstLineNumber+1, errLongLine)
	}
	s.deliver(s.pending)
	s.pending, s.lineStart, s.firstLineNumber, s.tooLong = s.pending[:0], 0, s.lineCount, false
	if cap(s.pending) > keptBytes {
		s.pending = nil
	}
}

func (s *lineSplitter) deliver(text []byte) {
	kind, value := sse.ParseLine(text)
	if (kind == sse.Data || kind == sse.UnknownLine) && len(value) > 0 && string(value) != sse.DoneMarker {
		s.onLine(s.firstLineNumber+1, value)
	}
}
