package native_test

import (
	"maps"
	"strings"
	"testing"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/native"
	"squadwatch/shared/event"
)

func TestSamples(t *testing.T) { adaptertest.CheckFormat(t, native.Format) }

func TestParseEventErrorNamesInvalidField(t *testing.T) {
	for line, expected := range map[string]string{
		`{"detail":{"role":"a","category":"LOG","stepId":"s"}}`: "detail.itemId must not be empty",
		`{"detail":{"dleta":"x"}}`:                              `"detail.dleta" is not a field`,
		`{"usage":{"inputTokens":"9"}}`:                         "usage.inputTokens must be an integer",
		`{"at":"today"}`:                                        "at must be a time such as",
		`{"status":"SUCCEEDED"}`:                                "status must be an object",
		`{"detail":`:                                            "not JSON",
		`[]`:                                                    "not a JSON object",
	} {
		if err := native.ParseEvent([]byte(line), new(event.Event)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error %v, expected %q", line, err, expected)
		}
	}
}

func TestUnknownFieldIsCountedAndEventIsRetained(t *testing.T) {
	actual := adaptertest.DecodeFiles(t, adapter.Options{}, `{"runKey":"k","run":{"title":"a"}}
{"usage":{"role":"a","callId":"1","input_tokens":3,"outputTokens":2}}`)
	if len(actual.Events) != 2 || actual.Events[1].Usage.OutputTokens != 2 || !maps.Equal(actual.UnknownCounts, map[string]int{"field usage.input_tokens": 1}) {
		t.Errorf("events %+v, unknown %v", actual.Events, actual.UnknownCounts)
	}
}
