package loop

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[journalEntry](t, "testdata/golden/journal-entry.jsonl")
}
