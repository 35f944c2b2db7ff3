package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/test/harness"
	"squadwatch/shared/errorcode"
)

func assertRunCount(t *testing.T, n *harness.Node, step string, expected int64) {
	t.Helper()
	if count := n.Do(`{ runs { nodes { id } } }`, nil).Get("runs.nodes.#").Int(); count != expected {
		t.Fatalf("%s: %d runs, expected %d", step, count, expected)
	}
}

func deleteRunByID(n *harness.Node, id string) {
	n.Do(`mutation($id: ID!) { deleteRun(runId: $id) }`, harness.Variables{"id": id})
}

func TestDeletedTranscriptIsSkippedUntilReimport(t *testing.T) {
	t.Parallel()
	n, directory := harness.Start(t, harness.Options{}), t.TempDir()
	lines := readFixtureLines(t, "claude-code-transcript/bridge.jsonl")
	path := appendToFile(t, filepath.Join(directory, "session.jsonl"), lines[:4]...)
	follower := harness.StartProcess(t, n.NewCommand("ingest", "--follow", "--json", directory))
	deleteRunByID(n, follower.AwaitOutput(`"id":"([^"]+)"`)[1])
	follower.AwaitOutput(`--reimport`)
	appendToFile(t, path, lines[4:]...)
	follower.Signal(os.Interrupt)
	follower.RequireSuccess()
	assertRunCount(t, n, "--follow", 0)

	follower = harness.StartProcess(t, n.NewCommand("ingest", "--follow", directory))
	follower.AwaitOutput(`--reimport`)
	follower.Signal(os.Interrupt)
	follower.RequireSuccess()
	for _, source := range []string{directory, path, "-"} {
		if result := runIngest(t, n, strings.Join(lines, ""), source); !result.Get("deleted").Bool() {
			t.Errorf("ingest %s printed %s, expected deleted", source, result)
		}
	}
	assertRunCount(t, n, "rescan", 0)

	sessionID := runIngest(t, n, "", "--reimport", path).Get("sessionId").Str
	assertRunCount(t, n, "--reimport", 1)
	n.Do(`mutation($id: ID!) { deleteSession(sessionId: $id) }`, harness.Variables{"id": sessionID})
	runIngest(t, n, "", path)
	assertRunCount(t, n, "deleteSession", 0)
}

func TestDeletedTraceRejectsLateSpansUntilReimport(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	lines := readFixtureLines(t, "otel/bridge.jsonl")[:6]
	path := appendToFile(t, filepath.Join(t.TempDir(), "trace.jsonl"), lines...)
	deleteRunByID(n, runIngest(t, n, "", path).Get("id").Str)
	for _, line := range lines {
		if response := n.SendHTTP(http.MethodPost, "/v1/traces", line); response.Status != http.StatusOK || !strings.Contains(response.Body, "rejectedSpans") {
			t.Errorf("got %d %s, expected rejectedSpans", response.Status, response.Body)
		}
	}
	if result := runIngest(t, n, "", path); !result.Get("deleted").Bool() {
		t.Errorf("ingest printed %s, expected deleted", result)
	}
	assertRunCount(t, n, "late spans", 0)
	runIngest(t, n, "", "--reimport", path)
	assertRunCount(t, n, "--reimport", 1)
}

func TestDeletedKeyIsRefusedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	const open = `mutation($unless: Boolean) { openRun(input: {title: "Tides", key: "exec:tides", unlessDeleted: $unless}) { id } }`
	deleteRunByID(n, n.Do(open, harness.Variables{"unless": true}).Get("openRun.id").Str)
	if _, err := n.TryOperation(open, harness.Variables{"unless": true}); !apperror.HasCode(err, errorcode.Deleted) {
		t.Errorf("got %v, expected DELETED", err)
	}
	spool := appendToFile(t, filepath.Join(t.TempDir(), "run.ndjson"), `{"runKey":"exec:tides"}`+"\n", `{"key":"1","answer":{"text":"secret"}}`+"\n")
	harness.StartProcess(t, n.NewCommand("deliver", spool)).RequireSuccess()
	if _, err := os.Stat(spool); !os.IsNotExist(err) {
		t.Errorf("the spool file was not removed: %v", err)
	}
	assertRunCount(t, n, "deliver", 0)
	n.Do(open, nil)
	assertRunCount(t, n, "openRun without unlessDeleted", 1)
}
