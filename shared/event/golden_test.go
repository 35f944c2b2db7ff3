package event

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[Event](t, "testdata/golden/event.jsonl")
}
