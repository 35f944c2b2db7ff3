package scheduler

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[stepJob](t, "testdata/golden/step-job.jsonl")
}
