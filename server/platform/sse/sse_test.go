package sse_test

import (
	"testing"

	"squadwatch/server/platform/sse"
)

func TestParseLine(t *testing.T) {
	for line, expected := range map[string]struct {
		kind  sse.LineKind
		value string
	}{
		"\r\n":              {sse.BlankLine, ""},
		": keep-alive":      {sse.Ignored, ""},
		"id: 7":             {sse.Ignored, ""},
		"retry:100":         {sse.Ignored, ""},
		"event: complete\n": {sse.Event, "complete"},
		`data: {"a":1}`:     {sse.Data, `{"a":1}`},
		"data:[DONE]\r\n":   {sse.Data, sse.DoneMarker},
		"data":              {sse.Data, ""},
		` {"data":1} `:      {sse.UnknownLine, `{"data":1}`},
	} {
		if kind, value := sse.ParseLine([]byte(line)); kind != expected.kind || string(value) != expected.value {
			t.Errorf("ParseLine(%q) = %d, %q, expected %d, %q", line, kind, value, expected.kind, expected.value)
		}
	}
}
