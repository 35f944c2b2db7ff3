package e2e

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/event"
)

// These are the steps of docs/backup.md.
func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	gate := llmtest.NewGate()
	model := llmtest.New(t, llmtest.ReplyByTurn(
		llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "kept.txt", "content": "kept"})}},
		llmtest.Reply{Text: "Saved.", BeforeFinish: gate.WaitUntilOpen}))
	node := harness.Start(t, harness.Options{Embedded: true, Model: model})
	reader := node.NewToken("READ", "", "")
	runID := node.StartRun("solo", "Save a file")
	harness.ReceiveValue(t, "the second model call", gate.Blocked)

	backups := t.TempDir()
	run := func(program string, args ...string) {
		t.Helper()
		command := exec.Command(program, args...)
		command.Dir = backups
		harness.StartProcess(t, command).RequireSuccess()
	}
	run("pg_dump", "--format", "custom", "--file", "squadwatch.dump", node.RunCLI("database-url").LastLine())
	run("tar", "-czf", "files.tar.gz", "--exclude", "./postgres/*", "-C", node.Options.DataDir, ".")
	node.Stop()
	run("tar", "-czf", "whole.tar.gz", "-C", node.Options.DataDir, ".")
	gate.Open()

	restore := func(archive string) string {
		dir := t.TempDir()
		run("tar", "-xzf", filepath.Join(backups, archive), "--no-same-owner", "-C", dir)
		return dir
	}
	external := pgtest.URL(t)
	run("pg_restore", "--no-owner", "--no-privileges", "--exit-on-error", "--dbname", external, "squadwatch.dump")
	embedded := restore("files.tar.gz")
	restoreCommand := func(dump string) harness.Result {
		return harness.StartProcess(t, harness.NewCommand(t, t.TempDir(), "restore", filepath.Join(backups, dump), "--data-dir", embedded)).Wait()
	}
	if wrong := restoreCommand("files.tar.gz"); wrong.ExitCode != 1 || !strings.Contains(wrong.Stderr, "pg_restore") {
		t.Errorf("restoring what is no dump: %+v", wrong)
	}
	if first, second := restoreCommand("squadwatch.dump"), restoreCommand("squadwatch.dump"); first.ExitCode != 0 || !strings.Contains(second.Stderr, "is not empty") {
		t.Fatalf("restoring gave %+v, and over that, %+v", first, second)
	}
	for name, options := range map[string]harness.Options{
		"a copy of the stopped server":       {Model: model, DataDir: restore("whole.tar.gz"), Embedded: true},
		"a dump, into the embedded database": {Model: model, DataDir: embedded, Embedded: true},
		"a dump of the running server":       {Model: model, DataDir: restore("files.tar.gz"), DatabaseURL: external},
	} {
		restored := harness.Start(t, options).WithToken(reader.Secret)
		if run := restored.AwaitEnd(runID).Run; run.Status != event.Succeeded || run.Output != "Saved." || run.ToolCalls != 1 {
			t.Errorf("from %s, the run that was under way: %+v", name, run)
		}
		if file := restored.SendHTTP(http.MethodGet, "/api/runs/"+runID+"/files/kept.txt", ""); file.Body != "kept" {
			t.Errorf("from %s, its file: %+v", name, file)
		}
	}
}
