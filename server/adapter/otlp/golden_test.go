package otlp

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[Span](t, "testdata/golden/span.jsonl")
	goldentest.CheckRoundTrip[SpanContent](t, "testdata/golden/span-content.jsonl")
}
