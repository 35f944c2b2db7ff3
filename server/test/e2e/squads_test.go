package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/fold"
)

func TestOwnSquadWaitsForApprovalThroughARestart(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.ReplyByTurn(
		llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("everything__echo", llmtest.Args{"message": "hello"})}},
		llmtest.Reply{Text: "Echoed."},
	))
	server := filepath.Join(harness.GetNodeModulesDir(t), ".bin", "mcp-server-everything")
	n := harness.Start(t, harness.Options{Model: model, Config: map[string]string{
		"config.yaml":      "mcp_servers:\n  everything: {command: " + server + "}\n",
		"squads/echo.yaml": "members:\n  - {role: caller, model: small, tools: [everything__echo], approve: [everything]}\n",
	}})
	id := n.StartRun("echo", "Say hello")
	n.AwaitState(id, "the request", func(s *fold.State) bool { return len(s.Run.Approvals) > 0 })
	n.Restart()

	pending := n.Do(`query($id: ID!) { run(id: $id) { approvals(status: PENDING) { id } } }`, harness.Variables{"id": id}).Get("run.approvals.0.id").Str
	n.Do(`mutation($run: ID!, $id: ID!) { decideApproval(input: {runId: $run, approvalId: $id, approve: true}) { status } }`,
		harness.Variables{"run": id, "id": pending})
	if run := n.AwaitEnd(id).Run; run.Output != "Echoed." {
		t.Fatalf("the run is %s: %s", run.Status, run.Error)
	}
	requests := model.Requests()
	last := requests[len(requests)-1]
	if len(requests) != 2 || last.Model != "small" || !slices.Equal(last.Tools, []string{"everything__echo"}) || !strings.Contains(last.LastContent(), "hello") {
		t.Errorf("%d model calls; the last was %s", len(requests), last.Body)
	}
}

func TestBrokenSquadFileIsReportedAtStart(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	config := harness.WriteFiles(t, t.TempDir(), map[string]string{"squads/mine.yaml": "members:\n  - role: a\n    tool: [grep]\n"})
	serve := harness.StartProcess(t, harness.NewCommand(t, home, "serve", "--addr", "127.0.0.1:0", "--data-dir", filepath.Join(home, "data"), "--config-dir", config))
	serve.AwaitOutput(`mine\.yaml:3: unknown field "tool"`)
	if result := serve.Wait(); result.ExitCode == 0 {
		t.Error("the server exited with 0")
	}
}
