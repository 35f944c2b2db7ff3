package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"squadwatch/server/platform/atomicfile"
)

func requireNoError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func assertContent(t *testing.T, name, expected string) {
	t.Helper()
	if actual, err := os.ReadFile(name); err != nil || string(actual) != expected {
		t.Errorf("%s contains %q (%v), expected %q", name, actual, err, expected)
	}
}

func TestFailedWriteKeepsOldContentAndLeavesNoTemporaryFile(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.WriteFile("existing", []byte("old"), 0o644))
	for _, name := range []string{"existing", "new"} {
		content := io.MultiReader(strings.NewReader("partial"), iotest.ErrReader(syscall.ENOSPC))
		if err := atomicfile.Write(atomicfile.Host, name, content, 0o644); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("writing %s returned %v, expected ENOSPC", name, err)
		}
	}
	assertContent(t, "existing", "old")
	if entries, err := os.ReadDir("."); err != nil || len(entries) != 1 {
		t.Errorf("the directory contains %v (%v), expected 1 entry", entries, err)
	}
}

func TestWriteKeepsModeAndFollowsSymlinks(t *testing.T) {
	t.Chdir(t.TempDir())
	root, err := os.OpenRoot(".")
	requireNoError(t, err, os.MkdirAll("a/b", 0o755), os.WriteFile("a/file", nil, 0o600), os.Chmod("a/file", 0o771),
		os.Symlink("a/b", "directory"), os.Symlink("../file", "a/b/link"), os.Symlink("directory/link", "chain"), os.Symlink("a/new", "dangling"))
	defer root.Close()
	for content, files := range map[string]atomicfile.FileSystem{"host": atomicfile.Host, "root": root} {
		for link, target := range map[string]string{"chain": "a/file", "dangling": "a/new"} {
			requireNoError(t, atomicfile.Write(files, link, strings.NewReader(content), 0o644))
			assertContent(t, target, content)
		}
		if info, err := os.Stat("a/file"); err != nil || info.Mode() != 0o771 {
			t.Errorf("%s: a/file is %v (%v), expected mode 0771", content, info, err)
		}
		requireNoError(t, os.Remove("a/new"))
	}
}

func TestWriteRefusesInvalidDestinations(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "file")
	t.Chdir(t.TempDir())
	root, err := os.OpenRoot(".")
	requireNoError(t, err, os.WriteFile(outside, []byte("old"), 0o644), os.Symlink(outside, "outside"),
		os.Symlink("loop", "loop"), os.Mkdir("directory", 0o755), syscall.Mkfifo("pipe", 0o644))
	defer root.Close()
	for _, name := range []string{"outside", "loop", "directory", "pipe"} {
		if atomicfile.Write(root, name, strings.NewReader("new"), 0o644) == nil {
			t.Errorf("writing %s succeeded", name)
		}
	}
	assertContent(t, outside, "old")
}
