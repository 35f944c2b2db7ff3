package adapter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

func TestSecretsSplitAcrossDeltasAreMaskedWithoutFalsePositives(t *testing.T) {
	const text = "Set sk_test_your_key_here to ghp_AbCdEfGh1234567890AbCdEfGh1234567890 at redis://cache:63790000000"
	for _, end := range []string{`{"type":"TEXT_MESSAGE_END"}`, `{"type":"RUN_ERROR"}`} {
		for size := 1; size < 12; size++ {
			var lines strings.Builder
			for delta := range slices.Chunk([]byte(text), size) {
				fmt.Fprintf(&lines, `{"type":"TEXT_MESSAGE_CONTENT","delta":%q}`+"\n", delta)
			}
			var stored, state, piece string
			for _, e := range adaptertest.DecodeFiles(t, adapter.Options{}, lines.String()+end).Events {
				if e.Detail != nil {
					piece, state = redact.New().RedactDelta(state, e.Detail.Delta, e.Detail.Done)
					stored += piece
				}
			}
			previous, after, _ := strings.Cut(stored, redact.Mask)
			if previous != "Set sk_test_your_key_here to " || after != " at redis://cache:63790000000" {
				t.Errorf("in deltas of %d bytes, the server would store %q", size, stored)
			}
		}
	}
}

func TestCloseEmitsBufferedTextOfEmbeddedProcess(t *testing.T) {
	const expected = "This is a"
	options := adapter.Options{Embedding: &adapter.Embedding{Actor: event.Actor{Role: "writer"}, StepID: "draft"}}
	var actual strings.Builder
	decoder := formats.NewDecoder(options, func(e event.Event) {
		if e.Detail != nil {
			actual.WriteString(e.Detail.Delta)
		}
	})
	fmt.Fprintf(decoder, `{"type":"TEXT_MESSAGE_CONTENT","delta":%q}`+"\n", expected)
	if err := decoder.Close(); err != nil || actual.String() != expected {
		t.Errorf("text = %q, error = %v, expected %q", actual.String(), err, expected)
	}
}
