package state

import (
	"testing"

	"squadwatch/shared/goldentest"
)

func TestStoredFormatsMatchGoldenFiles(t *testing.T) {
	goldentest.CheckRoundTrip[Request](t, "testdata/golden/request.jsonl")
	goldentest.CheckRoundTrip[StepSpec](t, "testdata/golden/step-spec.jsonl")
}
