package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/platform/atomicfile/atomicfiletest"
)

func TestFailedWriteKeepsOldFile(t *testing.T) {
	large := strings.Repeat("x", atomicfiletest.MaxFileSize+1)
	for tool, input := range map[string]string{
		"write_file": `{"path":"a","content":"` + large + `"}`,
		"edit_file":  `{"path":"a","old_text":"old","new_text":"` + large + `"}`,
	} {
		f := newFixture(t, map[string]string{"a": "old"})
		atomicfiletest.LimitFileSize(t, func() {
			if _, err := f.TryTool(tool, input); err == nil || !strings.Contains(err.Error(), "a: file too large") {
				t.Errorf("%s returned %v, expected EFBIG", tool, err)
			}
		})
		if content, err := os.ReadFile(filepath.Join(f.Dir, "a")); err != nil || string(content) != "old" {
			t.Errorf("after %s the file contains %.20q (%v)", tool, content, err)
		}
	}
}
