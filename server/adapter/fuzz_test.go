package adapter_test

import (
	"testing"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/adaptertest"
	"squadwatch/shared/event"
)

func FuzzDecoder(f *testing.F) {
	for _, sample := range adaptertest.LoadSamples(f) {
		if content := adaptertest.ReadFiles(f, sample.Path)[0]; len(content) < 10<<10 {
			f.Add(content, false)
			f.Add(content, true)
		}
	}
	f.Add(`{"detail":{"role":"a","category":"LOG","stepId":"s","itemId":"i"}}`, true)
	f.Fuzz(func(t *testing.T, input string, embedded bool) {
		var opts adapter.Options
		if embedded {
			opts.Embedding = &adapter.Embedding{Actor: event.Actor{Role: "coder"}, StepID: "fix", Prefix: "1-"}
		}
		adaptertest.DecodeFiles(t, opts, input)
	})
}
