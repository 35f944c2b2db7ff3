// Package native parses and validates Squadwatch's own event format.
package native

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// Format is the name of the format.
const Format adapter.Format = "squadwatch"

// Spec defines Format.
var Spec = &adapter.Spec{
	Format:    Format,
	Alias:     "ndjson",
	Matches:   isFormatLine,
	NewParser: newParser,
}

// A Header is an optional first line with the run key. Events after a header retain their keys.
type Header struct {
	RunKey string `json:"runKey"`
}

// A parser parses native events, one per line.
type parser struct {
	source *adapter.Source
	// embedder is set when the events are those of one member of a larger run.
	embedder *adapter.Embedder
	// exportClock is the clock of the run that an exported log came from.
	exportClock fold.Clock
}

func isFormatLine(typeName string, line gjson.Result) bool {
	var e event.Event
	_ = json.Unmarshal([]byte(line.Raw), &e, lenientOptions) // An invalid field does not prevent detection of the kind.
	return typeName == "" && (line.Get("runKey").Exists() || e.Kind() != "" && line.Get(string(e.Kind())).IsObject())
}

func newParser(s *adapter.Source) adapter.Parser {
	if s.Options().Embedding != nil {
		return &parser{source: s, embedder: adapter.NewEmbedder(s)}
	}
	return &parser{source: s}
}

var (
	lenientOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	strictOptions  = json.JoinOptions(lenientOptions, json.RejectUnknownMembers(true))
)

// ParseEvent decodes line into e and validates it. The error names the invalid field.
func ParseEvent(line []byte, e *event.Event) error {
	if err := unmarshalStrict(line, e); err != nil {
		return err
	}
	return e.Validate()
}

// unmarshalStrict decodes line into e, and rejects unknown fields.
func unmarshalStrict(line []byte, e *event.Event) error {
	if err := json.Unmarshal(line, e, strictOptions); err != nil {
		return describeError(err)
	}
	return nil
}

// describeError rewrites a decoding error to name the field and its expected type.
func describeError(err error) error {
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	name := strings.ReplaceAll(strings.TrimPrefix(string(semanticErr.JSONPointer), "/"), "/", ".")
	switch {
	case name == "":
		return adapter.ErrNotObject
	case errors.Is(err, json.ErrUnknownName):
		return adapter.UnknownFieldError(name)
	default:
		return fmt.Errorf("%s must be %s", name, describeType(semanticErr.GoType))
	}
}

func describeType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return "a time such as 2026-03-01T06:30:00Z"
	case zero.CanInt():
		return "an integer"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}

var errAfterEnd = errors.New("event follows the final status event of its run")

func (p *parser) ParseLine(line gjson.Result) error {
	s := p.source
	if !s.HasStarted() {
		s.RunKey = cmp.Or(adapter.SanitizeID(line.Get("runKey").Str, ""), s.RunKey)
	}
	var e event.Event
	err := unmarshalStrict([]byte(line.Raw), &e)
	// An unknown field may come from a newer version or be misspelled, so it is counted and the event is retained.
	unknownField, hasUnknownField := errors.AsType[adapter.UnknownFieldError](err)
	if hasUnknownField {
		e = event.Event{}
		if err = json.Unmarshal([]byte(line.Raw), &e, lenientOptions); err != nil {
			err = describeError(err)
		}
	}
	if err != nil {
		return err
	}
	if e.Kind() == "" {
		if line.Get("runKey").Exists() {
			return nil
		}
		return adapter.UnknownTypeError(findBodyName(line))
	}
	if !e.RecordedAt.IsZero() {
		// Recording replaces RecordedAt, so an exported event is sent with the time that it had in its run.
		e.At = p.exportClock.Advance(&e)
	}
	if err := e.Validate(); err != nil {
		return err
	}
	switch {
	case e.Key != "" && !s.MarkUnique("key", e.Key):
	case s.Outcome.Status.Ended():
		return errAfterEnd
	case e.Status != nil && e.Status.Status.Ended():
		s.Outcome.StatusChange, s.Outcome.At = *e.Status, e.At
		if s.RunKey == "" && p.embedder == nil {
			s.AddVerbatim(event.Event{Status: e.Status})
		}
	case p.embedder != nil:
		p.embedder.AddEvent(e)
	default:
		if s.RunKey == "" {
			e.Key = ""
		}
		s.AddVerbatim(e)
	}
	if hasUnknownField && unknownField != "runKey" {
		return unknownField
	}
	return nil
}

// findBodyName returns the name of the first object-valued field of line.
func findBodyName(line gjson.Result) (name string) {
	line.ForEach(func(key, value gjson.Result) bool {
		if value.IsObject() {
			name = key.Str
		}
		return name == ""
	})
	return name
}
