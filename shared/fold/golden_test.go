package fold

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[Run](t, "testdata/golden/run.jsonl")
	goldentest.CheckRoundTrip[Item](t, "testdata/golden/item.jsonl")
}
