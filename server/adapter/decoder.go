// Package adapter converts other programs' output to events, without storage or network access.
//
// A Decoder splits bytes into lines, detects the format and calls that format's Parser. The Parser
// updates a state model (Source, Member, Call and Task), which emits the events. Each format is a
// subpackage, and package formats lists them.
package adapter

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// Options configure a Decoder. The zero value reads a saved file of any format.
type Options struct {
	// Format overrides detection by content.
	Format Format
	// Live means that lines arrive in real time, so a line without a timestamp gets its arrival time.
	Live bool
	// Embedding, if set, reads the program as one member of a larger run.
	Embedding *Embedding
	// SubAgentMetadata is the content of the .meta.json file beside a Claude Code sub-agent's transcript.
	SubAgentMetadata []byte
	// OnInvalidLine is called for each line that cannot be decoded. Line numbers start at 1.
	OnInvalidLine func(line int, err error)
	// OnSpans is called with each OTLP export request. Spans become events only through otlp.Trace.
	OnSpans func(request []byte) error
}

// An Embedding maps a program's root agent to an existing member and step.
// The events have no keys, and none of them describes or ends the run or that step.
type Embedding struct {
	Actor  event.Actor
	StepID string
	// Prefix is prepended to the ids of items, sub-agents, tasks and model calls. It must be unique per process.
	Prefix string
}

// An Origin identifies the format, run and agent of a Decoder's input.
type Origin struct {
	Format Format
	// RunKey is the same for all files of one run. It is empty until the first event.
	RunKey string
	// SubAgent is the sub-agent's id if the input contains only that sub-agent's events.
	SubAgent string
	// Transcript is nil unless Format is a transcript format.
	Transcript *TranscriptLayout
}

// A Decoder decodes one input into valid events. It is not safe for concurrent use.
type Decoder struct {
	specs         Specs
	opts          Options
	emit          func(event.Event)
	transcoder    io.WriteCloser
	lines         lineSplitter
	parser        Parser
	source        *Source
	runKey        string
	unknownCounts map[string]int

	// eventCount is the last position number. chainHash is the hash chain of all lines that produced events.
	eventCount int
	chainHash  [sha256.Size]byte
	// undatedEvents buffers events until the input's first timestamp.
	undatedEvents []event.Event
	undatedBytes  int
}

const (
	// maxShallowLineBytes bounds the input of gjson's validator, which has no nesting limit.
	maxShallowLineBytes = 8 << 10
	maxUndatedBytes     = 4 << 20
	maxUnknownTypes     = 100
)

// NewDecoder returns a decoder for the formats in specs. It calls emit from within Write and Close.
func NewDecoder(specs Specs, opts Options, emit func(event.Event)) *Decoder {
	d := &Decoder{specs: specs, opts: opts, emit: emit, unknownCounts: map[string]int{}}
	d.lines = lineSplitter{onLine: d.decodeLine, onBroken: d.reportInvalidLine}
	d.transcoder = transform.NewWriter(&d.lines, unicode.BOMOverride(transform.Nop))
	if spec := specs.Find(opts.Format); spec != nil {
		d.selectFormat(spec)
	}
	return d
}

// Write decodes p, which may end at any byte. Invalid input goes to OnInvalidLine and is not an error.
func (d *Decoder) Write(p []byte) (int, error) {
	n, err := d.transcoder.Write(p)
	if d.opts.Live || d.undatedBytes > maxUndatedBytes {
		d.flushEvents()
	}
	return n, err
}

// SwitchToLive flushes the buffered events and sets Options.Live. Call it at the EOF of a file that may grow.
func (d *Decoder) SwitchToLive() {
	d.flushEvents()
	d.opts.Live = true
}

// Close decodes an unterminated last line, and emits all buffered events.
func (d *Decoder) Close() error {
	err := d.transcoder.Close()
	d.lines.flush()
	if d.parser != nil {
		d.source.close()
		// These events get no position key, since a longer input has different events at that position.
		d.undatedEvents = append(d.undatedEvents, d.source.drainEvents()...)
		d.flushEvents()
	}
	return err
}

// Origin returns the input's origin, or the zero value until the format is detected.
func (d *Decoder) Origin() Origin {
	if d.parser == nil {
		return Origin{}
	}
	spec := d.source.spec
	return Origin{Format: spec.Format, Transcript: spec.Transcript, RunKey: d.runKey, SubAgent: d.source.subAgentID}
}

// Outcome returns the outcome of the lines decoded so far.
func (d *Decoder) Outcome() Outcome {
	if d.parser == nil {
		return Outcome{}
	}
	outcome := d.source.Outcome
	outcome.At = cmp.Or(outcome.At, d.source.currentTime())
	return outcome
}

// UnknownCounts returns the number of skipped lines by type name, and of skipped fields as "field NAME".
func (d *Decoder) UnknownCounts() map[string]int { return d.unknownCounts }

func (d *Decoder) selectFormat(spec *Spec) {
	d.source = newSource(spec, &d.opts)
	d.parser = spec.NewParser(d.source)
}

func isValidJSON(line []byte) bool {
	return len(line) < maxShallowLineBytes && gjson.ValidBytes(line) || jsontext.Value(line).IsValid(jsonutil.Lenient)
}

func (d *Decoder) decodeLine(lineNumber int, raw []byte) {
	if !isValidJSON(raw) {
		d.reportInvalidLine(lineNumber, json.Unmarshal(raw, new(jsontext.Value), jsonutil.Lenient))
		return
	}
	value := gjson.ParseBytes(raw)
	// Array returns a non-array value as a single element.
	var firstErr error
	for _, object := range value.Array() {
		firstErr = cmp.Or(firstErr, d.decodeObject(object))
	}
	if firstErr != nil {
		d.reportInvalidLine(lineNumber, firstErr)
	}
}

func (d *Decoder) decodeObject(line gjson.Result) error {
	if !line.IsObject() {
		return ErrNotObject
	}
	if d.parser == nil {
		spec := d.specs.detectFormat(line)
		if spec == nil {
			d.countUnknown(line.Get("type").Str)
			return nil
		}
		d.selectFormat(spec)
	}
	err := d.parser.ParseLine(line)
	if unknown, ok := errors.AsType[UnknownTypeError](err); ok {
		d.countUnknown(string(unknown))
		return nil
	}
	d.enqueueEvents(line.Raw, d.source.drainEvents())
	if field, ok := errors.AsType[UnknownFieldError](err); ok {
		d.countUnknown("field " + string(field))
		return nil
	}
	return err
}

// enqueueEvents assigns keys to the events of line, and emits them once a timestamp is known.
func (d *Decoder) enqueueEvents(line string, events []event.Event) {
	if len(events) == 0 {
		return
	}
	hash := sha256.New()
	hash.Write(d.chainHash[:])
	_, _ = io.WriteString(hash, line) // A hash never fails.
	hash.Sum(d.chainHash[:0])
	if d.runKey == "" {
		d.runKey = d.source.computeRunKey(d.chainHash[:])
	}
	for _, e := range events {
		if d.opts.Embedding != nil {
			e.Key = ""
		} else if e.Key == "" {
			d.eventCount++
			e.Key = formatPositionKey(d.source.subAgentID, d.eventCount, d.chainHash[:])
		}
		if e.Status != nil && e.Status.Status.Ended() {
			// The caller sends the final status, from Outcome.
			d.source.Outcome.positionKey = e.Key
			continue
		}
		d.undatedEvents = append(d.undatedEvents, e)
	}
	if d.undatedBytes += len(line); !d.source.timestamp.IsZero() {
		d.flushEvents()
	}
}

func (d *Decoder) flushEvents() {
	for _, e := range d.undatedEvents {
		if e.At.IsZero() {
			e.At = d.source.currentTime()
		}
		d.emit(e)
	}
	clear(d.undatedEvents)
	d.undatedEvents, d.undatedBytes = d.undatedEvents[:0], 0
}

func (d *Decoder) countUnknown(typeName string) {
	typeName = SanitizeID(typeName, "(no type)")
	if _, counted := d.unknownCounts[typeName]; !counted && len(d.unknownCounts) >= maxUnknownTypes {
		typeName = "(others)"
	}
	d.unknownCounts[typeName]++
}

func (d *Decoder) reportInvalidLine(lineNumber int, err error) {
	if d.opts.OnInvalidLine != nil {
		d.opts.OnInvalidLine(lineNumber, err)
	}
}
