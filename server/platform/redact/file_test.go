package redact_test

import (
	"strings"
	"testing"

	"squadwatch/server/platform/redact"
)

func TestToolOutputOmitsPrivateFiles(t *testing.T) {
	const output = "main.go:1:package main\n./.env:3:PASSWORD=abc\n"
	const maskedOutput = "main.go:1:package main\n./.env:" + redact.Mask + "\n"
	for privatePath, expected := range map[string]struct{ complete, streamed string }{
		"":     {maskedOutput, maskedOutput},
		".env": {redact.FormatPrivateFilePlaceholder(".env", len(output)), ""},
	} {
		if actual := redact.FilterToolOutput(privatePath, output); actual != expected.complete {
			t.Errorf("FilterToolOutput(%q) = %q, expected %q", privatePath, actual, expected.complete)
		}
		var streamed strings.Builder
		writeChunk := redact.FilterToolStream(privatePath, func(chunk string) { streamed.WriteString(chunk) })
		for chunk := range strings.SplitSeq(output, "") {
			writeChunk(chunk)
		}
		if streamed.String() != expected.streamed {
			t.Errorf("FilterToolStream(%q) emitted %q, expected %q", privatePath, streamed.String(), expected.streamed)
		}
	}
}
