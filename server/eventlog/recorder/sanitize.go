package recorder

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

// A sanitizer redacts copies of events. It redacts every string as free text, unless the field has one of these tags:
//
//	redact:"id"      an identifier, which must stay distinct from other identifiers
//	redact:"stream"  part of a longer text, which the framer redacts together with the preceding parts
type sanitizer struct{ redactor *redact.Redactor }

const (
	idPolicy     = "id"
	streamPolicy = "stream"
)

func toValidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (s sanitizer) redactText(text string) string {
	if text == "" {
		return ""
	}
	return s.redactor.RedactText(toValidUTF8(text))
}

// redactID returns id, or a hash of it if it contains a secret.
func (s sanitizer) redactID(id string) string {
	if s.redactText(id) == id {
		return id
	}
	return fmt.Sprintf("redacted-%.8x", sha256.Sum256([]byte(id)))
}

// buildEntry returns a redacted copy of e, with its tool texts truncated.
func (s sanitizer) buildEntry(e event.Event) store.Entry {
	entry := store.Entry{Event: e}
	s.redactValue(reflect.ValueOf(&entry.Event).Elem(), "")
	entry.At = e.At.UTC().Truncate(time.Millisecond)
	// Truncation follows redaction, because a truncated secret might not be recognised.
	if entry.Detail != nil && entry.Detail.Tool != nil {
		tool := entry.Detail.Tool
		tool.InputBytes, tool.OutputBytes = len(tool.Input), len(tool.Output)
		tool.Input, entry.FullInput = truncateToolText(tool.Input)
		tool.Output, entry.FullOutput = truncateToolText(tool.Output)
	}
	return entry
}

// redactValue redacts the strings in value according to policy. It copies what pointers and slices refer to.
func (s sanitizer) redactValue(value reflect.Value, policy string) {
	switch value.Kind() {
	case reflect.String:
		switch text := value.String(); policy {
		case idPolicy:
			value.SetString(s.redactID(text))
		case streamPolicy:
			value.SetString(toValidUTF8(text))
		default:
			value.SetString(s.redactText(text))
		}
	case reflect.Pointer:
		if !value.IsNil() {
			copied := reflect.New(value.Type().Elem())
			copied.Elem().Set(value.Elem())
			value.Set(copied)
			s.redactValue(copied.Elem(), policy)
		}
	case reflect.Slice:
		value.Set(reflect.AppendSlice(reflect.Zero(value.Type()), value))
		for index := range value.Len() {
			s.redactValue(value.Index(index), policy)
		}
	case reflect.Struct:
		for _, field := range listRedactedFields(value.Type()) {
			s.redactValue(value.Field(field.index), field.policy)
		}
	case reflect.Map, reflect.Interface, reflect.Array:
		panic("recorder: cannot redact an event field of type " + value.Type().String())
	default:
	}
}

type redactedField struct {
	index  int
	policy string
}

// redactedFields caches listRedactedFields by reflect.Type.
var redactedFields sync.Map

func listRedactedFields(structType reflect.Type) []redactedField {
	if cached, ok := redactedFields.Load(structType); ok {
		return cached.([]redactedField)
	}
	var fields []redactedField
	for field := range structType.Fields() {
		if field.IsExported() && field.Type != reflect.TypeFor[time.Time]() {
			fields = append(fields, redactedField{field.Index[0], field.Tag.Get("redact")})
		}
	}
	redactedFields.Store(structType, fields)
	return fields
}

// truncateToolText returns the part of text that the log holds and, if that is truncated, the full text.
func truncateToolText(text string) (inline, full string) {
	if len(text) <= event.MaxInlineToolTextBytes {
		return text, ""
	}
	const sideBytes = event.MaxInlineToolTextBytes/2 - 32
	head, tail := event.TruncateEnd(text, sideBytes), event.TruncateStart(text, sideBytes)
	return fmt.Sprintf("%s\n… %d bytes left out …\n%s", head, len(text)-len(head)-len(tail), tail), text
}
