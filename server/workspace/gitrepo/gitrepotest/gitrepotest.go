// Package gitrepotest provides a repository with a prepared run, for tests of gitrepo and gitsync.
package gitrepotest

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"squadwatch/server/api/auth"
	"squadwatch/server/api/files"
	"squadwatch/server/cli/client"
	"squadwatch/server/cli/gitsync"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// ChecksumAllFiles is a script that prints the checksum of every file, including those in .git.
const ChecksumAllFiles = "find . -type f -exec cksum {} + | sort"

// A Fixture is a user's repository, and a Store with runs on a copy of it.
type Fixture struct {
	*testing.T
	RepositoryDir string
	Store         *gitrepo.Store
	dataDir       string
	client        *client.Client
}

// New runs the script in a new repository, and prepares the run "run" on a copy.
func New(t *testing.T, script string) *Fixture {
	t.Helper()
	t.Parallel()
	return NewSerial(t, script)
}

// NewSerial is New for a test that must not run in parallel.
func NewSerial(t *testing.T, script string) *Fixture {
	t.Helper()
	f := &Fixture{T: t, RepositoryDir: t.TempDir(), dataDir: t.TempDir()}
	f.Store = gitrepo.NewStore(f.dataDir)
	f.RunScript(f.RepositoryDir, "git init -q -b trunk .\n"+script)
	routes := http.NewServeMux()
	routes.Handle("/api/runs/{run}/patch", files.NewPatchHandler(endedRuns{}, f.Store))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		routes.ServeHTTP(w, r.WithContext(auth.WithPrincipal(r.Context(), &auth.Principal{Access: auth.Admin})))
	}))
	t.Cleanup(server.Close)
	f.client = client.New(server.URL, "token")

	before := f.RunScript(f.RepositoryDir, ChecksumAllFiles)
	var upload bytes.Buffer
	f.RequireNoError(gitsync.PackRepository(t.Context(), f.RepositoryDir, &upload))
	if after := f.RunScript(f.RepositoryDir, ChecksumAllFiles); after != before {
		t.Errorf("packing changed the original:\n%s\nbecame\n%s", before, after)
	}
	f.RequireNoError(f.Store.SaveUpload("session", &upload))
	_, err := f.Store.PrepareRun(t.Context(), "session", "run")
	f.RequireNoError(err)
	return f
}

// RequireNoError fails the test if err is not nil.
func (f *Fixture) RequireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// RunScript runs script in dir and returns its output. The script can call `commit MESSAGE`.
func (f *Fixture) RunScript(dir, script string) string {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), "sh", "-ec", "commit() { git add -A; git -c user.name=a -c user.email=a@b commit -qm \"$1\"; }\n"+script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// RunInWorkspace runs script in the workspace of the run "run".
func (f *Fixture) RunInWorkspace(script string) string {
	f.Helper()
	return f.RunScript(f.GetWorkspacePath("run"), script)
}

// GetDiff returns the diff of the run "run".
func (f *Fixture) GetDiff() string {
	f.Helper()
	diff, err := f.Store.GetDiff(f.Context(), "run")
	f.RequireNoError(err)
	return diff
}

// ApplyRun applies the changes of runID to RepositoryDir.
func (f *Fixture) ApplyRun(runID string) (gitsync.ApplyResult, error) {
	return gitsync.ApplyChanges(f.Context(), f.client, runID, f.RepositoryDir)
}

// AssertEqual reports an error if actual differs from expected.
func (f *Fixture) AssertEqual(actual, expected string) {
	f.Helper()
	if actual != expected {
		f.Errorf("got\n%s\nexpected\n%s", actual, expected)
	}
}

// GetWorkspacePath returns the workspace directory of runID.
func (f *Fixture) GetWorkspacePath(runID string) string {
	return string(workspace.New(f.dataDir).GetRunDirectory(runID))
}

// endedRuns is a files.RunGetter in which every run exists and has ended.
type endedRuns struct{}

func (endedRuns) GetRun(_ context.Context, _ store.Scope, id string) (*store.Run, error) {
	return &store.Run{Run: &fold.Run{ID: id, Status: event.Succeeded}}, nil
}
