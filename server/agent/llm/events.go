package llm

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/platform/sse"
	"squadwatch/shared/jsonutil"
)

const maxEventBytes = 16 << 20

// An eventReader normalizes a response body to the only form that go-openai parses without loss: one line of "data: "
// and a JSON value for each event.
type eventReader struct {
	io.Closer
	lines *bufio.Scanner
	// isDone is true once the end-of-stream marker has been read.
	isDone bool

	output bytes.Buffer
	// eventName and data belong to the current event. unframedText is the text outside any event.
	eventName          string
	data, unframedText []byte
	hasDataField       bool
}

func newEventReader(body io.ReadCloser) *eventReader {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventBytes)
	lines.Split(newLineSplitter())
	return &eventReader{Closer: body, lines: lines}
}

// newLineSplitter returns a split function that ends a line at LF, CR or CRLF, without blocking on the byte after a
// CR.
func newLineSplitter() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		if length := bytes.IndexAny(data[start:], "\r\n"); length >= 0 {
			afterCR = data[start+length] == '\r'
			return start + length + 1, data[start : start+length], nil
		}
		if atEOF && len(data) > start {
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	}
}

func (r *eventReader) Read(p []byte) (int, error) {
	for r.output.Len() == 0 {
		if r.isDone {
			return 0, io.EOF
		}
		if err := r.scanNextLine(); err != nil {
			return 0, err
		}
	}
	return r.output.Read(p)
}

func (r *eventReader) scanNextLine() error {
	hasLine := r.lines.Scan()
	switch {
	case errors.Is(r.lines.Err(), bufio.ErrTooLong) || len(r.data)+len(r.unframedText) > maxEventBytes:
		return &callError{summary: "sent an event of more than 16 MB"}
	case hasLine:
		return r.readLine(bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff"))))
	case r.lines.Err() != nil:
		return r.lines.Err()
	case len(r.unframedText) > 0:
		return r.readUnframedBody()
	case jsontext.Value(r.data).IsValid(jsonutil.Lenient):
		return r.dispatchEvent()
	default:
		return io.EOF
	}
}

func (r *eventReader) readLine(line []byte) error {
	switch kind, value := sse.ParseLine(line); kind {
	case sse.BlankLine:
		return r.dispatchEvent()
	case sse.Ignored:
	case sse.Event:
		r.eventName = string(value)
	case sse.Data:
		r.hasDataField, r.unframedText = true, nil
		isFirstLine := len(r.data) == 0
		r.data = append(r.data, value...)
		// Some servers omit the blank line after an event.
		if isFirstLine && (string(value) == sse.DoneMarker || gjson.ValidBytes(value)) {
			return r.dispatchEvent()
		}
	case sse.UnknownLine:
		// Some servers report an error in a non-standard "error" field.
		if message, isError := bytes.CutPrefix(line, []byte("error:")); isError {
			r.eventName, r.data = "error", append(r.data[:0], bytes.TrimSpace(message)...)
			return r.dispatchEvent()
		}
		if !r.hasDataField || len(r.unframedText) > 0 || line[0] == '{' {
			r.unframedText = append(append(r.unframedText, line...), ' ')
		}
	}
	return nil
}

func (r *eventReader) dispatchEvent() error {
	name, data := r.eventName, r.data
	r.eventName, r.data = "", r.data[:0]
	switch {
	case len(data) == 0:
	case name == "error":
		return parseProviderError(0, string(data))
	case string(data) == sse.DoneMarker:
		r.isDone = true
	case data[0] != '{' && data[0] != '[':
		// A plain-text keep-alive.
	case !gjson.ValidBytes(data):
		return &callError{kind: errorProtocol, summary: "sent an event that is not JSON", message: string(data)}
	default:
		r.writeChunk(data)
	}
	return nil
}

// readUnframedBody handles a body that is not an event stream: a complete reply, an error, or a gateway's HTML page.
func (r *eventReader) readUnframedBody() error {
	if gjson.ValidBytes(r.unframedText) {
		body := gjson.ParseBytes(r.unframedText)
		if callErr := extractError(body); callErr != nil {
			return callErr
		}
		if body.Get("choices").IsArray() || body.Get("output").IsArray() {
			r.writeChunk(r.unframedText)
			r.isDone = true
			return nil
		}
	}
	return &callError{kind: errorProtocol, summary: "sent a response that is not an event stream (check the base URL)", message: string(r.unframedText)}
}

// writeChunk writes chunk as a data line. The space after its opening bracket prevents go-openai from intercepting
// error objects.
func (r *eventReader) writeChunk(chunk []byte) {
	r.output.WriteString(strings.Join([]string{"data:", string(chunk[:1]), string(chunk[1:]), "\n"}, " "))
}
