package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/platform/atomicfile/atomicfiletest"
)

func TestFailedRunnerResultKeepsOldFiles(t *testing.T) {
	directory, large := t.TempDir(), strings.Repeat("x", atomicfiletest.MaxFileSize+1)
	if err := WriteFiles(directory, []File{{Path: "edited", Content: "old"}, {Path: "moved", Content: "old"}}); err != nil {
		t.Fatal(err)
	}
	atomicfiletest.LimitFileSize(t, func() {
		if WriteFiles(directory, []File{{Path: "moved", Deleted: true}, {Path: "edited", Content: large}, {Path: "target", Content: "old"}}) == nil {
			t.Error("writeFiles succeeded above the file size limit")
		}
	})
	for _, name := range []string{"edited", "moved"} {
		if content, err := os.ReadFile(filepath.Join(directory, name)); err != nil || string(content) != "old" {
			t.Errorf("%s contains %.20q (%v)", name, content, err)
		}
	}
}

func TestRunnerResultSwapsFileAndDirectory(t *testing.T) {
	directory := t.TempDir()
	for _, result := range [][]File{
		{{Path: "a"}, {Path: "b/c/d"}},
		{{Path: "a/b/c"}, {Path: "b"}, {Path: "a", Deleted: true}, {Path: "b/c/d", Deleted: true}},
	} {
		if err := WriteFiles(directory, result); err != nil {
			t.Fatal(err)
		}
	}
	if files, err := ReadFiles(directory); err != nil || len(files) != 2 || files[0].Path != "a/b/c" || files[1].Path != "b" {
		t.Errorf("the workspace contains %v (%v)", files, err)
	}
}
