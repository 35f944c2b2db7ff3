package gitrepo

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[origin](t, "testdata/golden/origin.jsonl")
	goldentest.CheckRoundTrip[Manifest](t, "testdata/golden/manifest.jsonl")
}
