package upload

import (
	"path/filepath"
	"testing"
)

func TestUnchangedFileIsSkippedOnlyWhileTheServerHasItsRun(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.uploader.CacheDirectory = filepath.Join(filepath.Dir(f.path), "cache")
		var readBytes int64
		f.uploader.OnProgress = func(done, _ int64) { readBytes = done }
		checkUpload := func(description, content string, expectRead bool) Result {
			t.Helper()
			readBytes = 0
			result := f.uploadFile(content)
			if readBytes > 0 != expectRead || len(f.warnings) > 0 {
				t.Errorf("%s: read %d bytes with warnings %q, expected reading to be %t", description, readBytes, f.warnings, expectRead)
			}
			return result
		}
		content := turnStartLines + formatMessageLine("first")
		first := checkUpload("a new file", content, true)
		if second := checkUpload("an unchanged file", content, false); second.Run.ID != first.Run.ID || second.EventCount != 0 || second.Format != first.Format {
			t.Errorf("the skipped file's result is %+v, expected run %s with no new events", second, first.Run.ID)
		}

		content += formatMessageLine("second")
		checkUpload("a longer file", content, true)
		f.withLock(func() { f.runs[0].events, f.runs[0].LastSeq = f.runs[0].events[:1], 1 })
		if result := checkUpload("a restored server", content, true); result.EventCount == 0 {
			t.Error("a restored server received no events")
		}

		f.withLock(func() { f.runs[0].deleted = true })
		if result := checkUpload("a deleted run", content, true); !result.Deleted {
			t.Errorf("the result for a deleted run is %+v", result)
		}
	})
}
