package adapter_test

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/claude"
	"squadwatch/shared/fold"
)

func TestOutOfRangeTimestampLosesNoTranscriptContent(t *testing.T) {
	transcript := adaptertest.ReadFixture(t, claude.StreamFormat)
	expected := adaptertest.DecodeFiles(t, adapter.Options{}, transcript)
	hasSameText := func(a, b *fold.Item) bool { return a.Key == b.Key && a.Text == b.Text }
	for _, year := range []string{"1601", "1970", "2570", "9999"} {
		for _, match := range regexp.MustCompile(`"timestamp": ?"(2026)`).FindAllStringSubmatchIndex(transcript, -1) {
			actual := adaptertest.DecodeFiles(t, adapter.Options{}, transcript[:match[2]]+year+transcript[match[3]:])
			if elapsed := actual.Run.Elapsed(actual.Run.UpdatedAt); elapsed > time.Minute || !slices.EqualFunc(actual.Items(), expected.Items(), hasSameText) {
				t.Errorf("year %s at offset %d: %d items in %v, expected %d items", year, match[2], len(actual.Items()), elapsed, len(expected.Items()))
			}
		}
	}
}
