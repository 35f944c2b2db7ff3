package llm

import (
	"slices"
	"strings"
	"testing"
)

func splitInChunks(content string, size int) (thinking, text string) {
	var splitter ThinkSplitter
	var deltas []Delta
	for chunk := range slices.Chunk([]byte(content), size) {
		deltas = append(deltas, splitter.Write(string(chunk))...)
	}
	for _, delta := range append(deltas, splitter.Flush()...) {
		switch delta.Kind {
		case Text:
			text += delta.Text
		case TextWasThinking:
			thinking, text = thinking+delta.Text, ""
		default:
			thinking += delta.Text
		}
	}
	return strings.TrimSpace(thinking), text
}

var splitCases = []struct{ content, thinking, text string }{
	{"<think>a < b</think>c", "a < b", "c"},
	{"\n <think>\n想\n</think>\n\n答", "想", "答"},
	{"<think>a</think><think>b</think>c", "ab", "c"},
	{"a\n</think>\n\nb </think> c", "a", "b </think> c"},
	{"</think>b", "", "b"},
	{"<think>never closed </thi", "never closed </thi", ""},
	{"<th", "", "<th"},
	{"<table> x </thi", "", "<table> x </thi"},
	{" leading space", "", " leading space"},
	{"Write <think>x</think> first", "", "Write <think>x</think> first"},
	{"End with `</think>`.", "", "End with `</think>`."},
	{"<think>a</think>Use <think> tags", "a", "Use <think> tags"},
}

func TestThinkSplitter(t *testing.T) {
	for _, expected := range splitCases {
		for size := 1; size <= len(expected.content); size++ {
			if thinking, text := splitInChunks(expected.content, size); thinking != expected.thinking || text != expected.text {
				t.Errorf("%q in chunks of %d bytes: thinking = %q, text = %q", expected.content, size, thinking, text)
			}
		}
	}
}

func FuzzThinkSplitterIgnoresChunkBoundaries(f *testing.F) {
	for _, seed := range splitCases {
		f.Add(seed.content, uint8(1))
	}
	f.Fuzz(func(t *testing.T, content string, size uint8) {
		expectedThinking, expectedText := splitInChunks(content, len(content)+1)
		if thinking, text := splitInChunks(content, int(size)+1); thinking != expectedThinking || text != expectedText {
			t.Errorf("chunked: %q and %q; unchunked: %q and %q", thinking, text, expectedThinking, expectedText)
		}
	})
}
