package workspace_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace"
	"squadwatch/shared/errorcode"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listContents returns "path=content" for each file in directory, reading two files per page.
func listContents(t *testing.T, directory workspace.Directory) (entries []string) {
	for page := (pagination.Page{First: 2}); ; {
		list, err := directory.ListFiles(page)
		requireNoError(t, err)
		for _, file := range list.Nodes {
			data, err := directory.ReadFile(file.Path)
			requireNoError(t, err)
			entries = append(entries, file.Path+"="+string(data))
		}
		if page.After = list.EndCursor; !list.HasNextPage {
			return entries
		}
	}
}

func TestPrepareCopiesNewestVersionOfEachFile(t *testing.T) {
	workspaces := workspace.New(t.TempDir())
	setAge := func(directory workspace.Directory, name string, hours time.Duration) {
		requireNoError(t, os.Chtimes(filepath.Join(string(directory), name), time.Time{}, time.Now().Add(-hours*time.Hour)))
	}
	attach := func(name, content string, hours time.Duration) {
		_, err := workspaces.AddAttachment("s", name, strings.NewReader(content))
		requireNoError(t, err)
		setAge(workspaces.GetAttachmentDirectory("s"), name, hours)
	}
	attach("a/edited", "old", 3)
	attach("a.replaced", "old", 3)
	requireNoError(t, workspaces.PrepareRun("first", "s", ""))

	first := workspaces.GetRunDirectory("first")
	requireNoError(t, first.WriteFile("a/edited", []byte("new")))
	requireNoError(t, first.WriteFile("a/b/made", []byte("made")))
	requireNoError(t, first.WriteFile(".git/HEAD", nil))
	requireNoError(t, os.Symlink("a/b/made", filepath.Join(string(first), "link")))
	requireNoError(t, os.Symlink("../../sessions/s/a.replaced", filepath.Join(string(first), "out")))
	requireNoError(t, syscall.Mkfifo(filepath.Join(string(first), "pipe"), 0o644))
	attach("a.replaced", "new", 1)

	requireNoError(t, workspaces.PrepareRun("second", "s", "first"))
	if actual, expected := listContents(t, workspaces.GetRunDirectory("second")), []string{"a/b/made=made", "a/edited=new", "a.replaced=new", "link=made"}; !slices.Equal(actual, expected) {
		t.Errorf("the follow-up has %q", actual)
	}
	requireNoError(t, first.Remove())
	requireNoError(t, workspaces.GetAttachmentDirectory("").Remove())
	if actual := listContents(t, workspaces.GetAttachmentDirectory("s")); first.Exists() || !slices.Equal(actual, []string{"a/edited=old", "a.replaced=new"}) {
		t.Errorf("the attachments are now %q", actual)
	}
}

func TestAttachEnforcesSessionQuota(t *testing.T) {
	workspaces := workspace.New(t.TempDir())
	for session, c := range map[string]struct{ files, size int }{"many": {1000, 1}, "large": {10, workspace.MaxFileBytes}} {
		dir := string(workspaces.GetAttachmentDirectory(session))
		requireNoError(t, os.MkdirAll(dir, 0o700))
		for i := range c.files {
			name := filepath.Join(dir, strconv.Itoa(i))
			requireNoError(t, errors.Join(os.WriteFile(name, nil, 0o600), os.Truncate(name, int64(c.size))))
		}
		if _, err := workspaces.AddAttachment(session, "more", strings.NewReader("x")); !apperror.HasCode(err, errorcode.LimitExceeded) {
			t.Errorf("one more file in %q returned %v", session, err)
		}
		_, err := workspaces.AddAttachment(session, "0", strings.NewReader("x")) // It replaces a file.
		requireNoError(t, err)
	}
}
