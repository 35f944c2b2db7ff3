package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"squadwatch/server/test/harness"
	"squadwatch/server/test/pgtest"
)

func readEmbeddedPostgresPID(t *testing.T, node *harness.Node) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(node.Options.DataDir, "postgres", "data", "postmaster.pid"))
	if err != nil {
		t.Fatal(err)
	}
	first, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(first)
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestEmbeddedDatabaseKeepsDataAndEndsWithTheServer(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{Embedded: true})
	runID := node.OpenRun("kept")

	second := harness.StartProcess(t, node.NewCommand("serve", "--addr", "127.0.0.1:0", "--data-dir", node.Options.DataDir)).Wait()
	if second.ExitCode != 1 || !strings.Contains(second.Stderr, "another Squadwatch server is using") {
		t.Errorf("a second server on the directory: %+v", second)
	}

	node.Kill()
	node.Restart()
	node.Kill()
	harness.WaitUntil(t, "the killed server's Postgres to shut down", func() bool {
		_, err := os.Stat(filepath.Join(node.Options.DataDir, "postgres", "data", "postmaster.pid"))
		return os.IsNotExist(err)
	})

	node.Restart()
	if title := node.Do(`query($id: ID!) { run(id: $id) { title } }`, harness.Variables{"id": runID}).Get("run.title").Str; title != "kept" {
		t.Errorf("after kill -9 the run is called %q", title)
	}
	pid := readEmbeddedPostgresPID(t, node)
	node.Process.Signal(os.Interrupt)
	node.Process.RequireSuccess()
	if syscall.Kill(pid, 0) == nil {
		t.Error("Postgres outlived Ctrl-C")
	}
}

func TestServeReportsStartupErrorsInOneLine(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	for expected, args := range map[string][]string{
		"is taken":                       {"--addr", strings.TrimPrefix(node.URL, "http://")},
		"cannot connect to the database": {"--database-url", "postgres://me:hunter2@/db?host=" + t.TempDir()},
		"another data directory":         {"--database-url", node.Options.DatabaseURL},
		"nowhere does not exist":         {"--config-dir", "nowhere"},
		"HOST:PORT":                      {"--addr", "7420"},
	} {
		result := harness.StartProcess(t, harness.NewCommand(t, t.TempDir(), append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...)).Wait()
		if result.ExitCode != 1 || !strings.Contains(result.Stderr, expected) || strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "hunter2") {
			t.Errorf("%v: %+v, want one line with %q", args, result, expected)
		}
	}
	serve := node.NewCommand("serve", "--addr", "127.0.0.1:0", "--data-dir", node.Options.DataDir, "--database-url", node.Options.DatabaseURL)
	serve.Env = append(serve.Env, "SQUADWATCH_TOKEN="+node.NewToken("READ", "default", "").Secret)
	if result := harness.StartProcess(t, serve).Wait(); result.ExitCode != 1 || !strings.Contains(result.Stderr, "a client's token") {
		t.Errorf("serving with a READ token gave %+v", result)
	}
}

func TestANewUserNeedsNoToken(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	if early := harness.StartProcess(t, harness.NewCommand(t, home, "login")).Wait(); early.ExitCode != 1 || !strings.Contains(early.Stderr, "squadwatch serve") {
		t.Errorf("with no server: %+v", early)
	}
	server := harness.StartProcess(t, harness.NewCommand(t, home, "serve", "--addr", "127.0.0.1:0", "--data-dir", "data", "--database-url", pgtest.URL(t)))
	printed := server.AwaitOutput(`(http://\S+)(/login\?\S+)\n`)
	anonymous := harness.NewAPI(t, printed[1], "")
	asked := harness.StartProcess(t, harness.NewCommand(t, home, "login")).RequireSuccess().LastLine()
	for _, link := range []string{printed[2], strings.TrimPrefix(asked, printed[1])} {
		cookie, _, _ := strings.Cut(anonymous.SendHTTP(http.MethodGet, link, "").Header.Get("Set-Cookie"), ";")
		viewer := anonymous.SendHTTP(http.MethodPost, "/graphql", `{"query":"{viewer{access}}"}`, "Content-Type", "application/json", "Cookie", cookie)
		if !strings.Contains(viewer.Body, "ADMIN") {
			t.Errorf("logged in by %s: %+v", link, viewer)
		}
		if again := anonymous.SendHTTP(http.MethodGet, link, ""); again.Status != http.StatusUnauthorized {
			t.Errorf("the link's second use: %d", again.Status)
		}
	}
	token, err := os.ReadFile(filepath.Join(home, "data", "admin-token"))
	if err != nil || strings.Contains(server.Output(), strings.TrimSpace(string(token))) {
		t.Errorf("the admin token is not kept, or was printed: %v", err)
	}
}

func TestLoginLinkIsNotWrittenToJournal(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	journal, err := os.Create(filepath.Join(home, "journal"))
	var stream syscall.Stat_t
	if err != nil || syscall.Fstat(int(journal.Fd()), &stream) != nil {
		t.Fatal("no file for the journal:", err)
	}
	defer journal.Close()
	serve := harness.NewCommand(t, home, "serve", "--addr", "127.0.0.1:0", "--database-url", pgtest.URL(t))
	logged := exec.Command("sh", append([]string{"-c", `exec "$@" >journal`, "sh"}, serve.Args...)...)
	logged.Dir, logged.Env = home, append(serve.Env, fmt.Sprintf("JOURNAL_STREAM=%d:%d", stream.Dev, stream.Ino))
	server := harness.StartProcess(t, logged)
	server.AwaitOutput("msg=serving")
	_ = syscall.Kill(server.PID(), syscall.SIGTERM) // If it has ended, Succeed says why.
	server.RequireSuccess()
	if text, _ := io.ReadAll(journal); strings.Contains(string(text), "/login?") || !strings.Contains(string(text), "squadwatch login") {
		t.Errorf("the journal has %q", text)
	}
}

func TestDatabaseURLRejectsAmbiguousServer(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	for range 2 {
		harness.StartProcess(t, harness.NewCommand(t, home, "serve", "--addr", "127.0.0.1:0", "--data-dir", t.TempDir(), "--database-url", pgtest.URL(t))).AwaitOutput("msg=serving")
	}
	if asked := harness.StartProcess(t, harness.NewCommand(t, home, "database-url")).Wait(); asked.ExitCode != 1 || !strings.Contains(asked.Stderr, "2 servers") {
		t.Errorf("got %+v", asked)
	}
}
