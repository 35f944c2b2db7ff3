package otlp_test

import (
	"testing"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/otlp"
)

func TestSamples(t *testing.T) { adaptertest.CheckFormat(t, otlp.Format) }

func FuzzParseSpans(f *testing.F) {
	f.Add([]byte("\x0a\x20\x12\x1e\x12\x1c\x0a\x100123456789abcdef\x12\x0801234567"))
	f.Fuzz(func(t *testing.T, request []byte) {
		traces, _ := otlp.ParseSpans(request, false)
		for _, spans := range traces {
			trace := otlp.NewTrace(spans, true)
			events, _ := trace.BuildEvents()
			for _, e := range append(events, trace.BuildFinalEvents()...) {
				if err := e.Validate(); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
