package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func newBackendSquad(backend string) map[string]string {
	return map[string]string{"squads/outside.yaml": "members:\n  - role: worker\n    instructions: Work in silence.\n    tools: [write_file]\n    backend: " + backend + "\n"}
}

// newPiSquad returns a squad whose member is the real pi, with settings that lead it to the model.
func newPiSquad(t *testing.T, model *llmtest.Server, mode string) map[string]string {
	t.Helper()
	settings := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"models.json":   `{"providers":{"test":{"baseUrl":"` + model.URL + `","api":"openai-completions","apiKey":"none","models":[{"id":"m","reasoning":true}]}}}`,
		"settings.json": `{"retry":{"baseDelayMs":10,"provider":{"maxRetries":0}}}`,
	})
	return newBackendSquad(fmt.Sprintf(`{command: [%q, --mode, %s, --model, test/m, --no-session], env: {PI_OFFLINE: "1", PI_TELEMETRY: "0", PI_CODING_AGENT_DIR: %q}}`,
		filepath.Join(harness.GetNodeModulesDir(t), ".bin", "pi"), mode, settings))
}

// checkBackendRun checks a run whose member thought, wrote hello.txt, and answered.
func checkBackendRun(t *testing.T, n *harness.Node, id, answer string) {
	t.Helper()
	state := n.AwaitEnd(id)
	if run := state.Run; run.Status != event.Succeeded || run.Output != answer || len(run.Members) != 1 || run.Usage.InputTokens == 0 {
		t.Errorf("the run is %s %s, with the answer %q, %d members and %+v", run.Status, run.Error, run.Output, len(run.Members), run.Usage)
	}
	var rendered []string
	for _, item := range state.Items() {
		if item.Tool != nil {
			rendered = append(rendered, string(item.Tool.Status))
		}
		rendered = append(rendered, string(item.Category)+":"+item.Text)
	}
	if all := strings.Join(rendered, "\n"); !strings.Contains(all, "AGENT_THOUGHT:A file will do.\nSUCCEEDED\n") || strings.Contains(all, "Work in silence") {
		t.Errorf("the items are\n%s", all)
	}
	if text, _ := os.ReadFile(filepath.Join(n.Options.DataDir, "workspaces", id, "hello.txt")); string(text) != "你好" {
		t.Errorf("hello.txt holds %q", text)
	}
}

func newWriteReply(tool string) llmtest.Reply {
	reply := newToolReply(tool, llmtest.Args{"path": "hello.txt", "content": "你好"})
	reply.Thinking = "A file will do."
	return reply
}

func TestPiWorksAsAMember(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.ReplyByTurn(newWriteReply("write"), llmtest.Reply{Text: "<think>Say so.</think>Saved."}))
	n := harness.Start(t, harness.Options{Config: newPiSquad(t, model, "json")})
	checkBackendRun(t, n, n.StartRun("outside", "Greet"), "Saved.")
	if prompt := model.Requests()[0].Prompt(); !strings.Contains(prompt, "Work in silence.") || !strings.HasSuffix(prompt, "Greet") {
		t.Errorf("the prompt was %q", prompt)
	}
}

func TestPiRetriesIsSteeredAndAborts(t *testing.T) {
	t.Parallel()
	steering, abort := llmtest.NewGate(), llmtest.NewGate()
	held := llmtest.Reply{Text: "Saved.", BeforeFinish: steering.WaitUntilOpen}
	model := llmtest.New(t, llmtest.ReplyInSequence(
		llmtest.NewErrorReply(503, "overloaded"), newWriteReply("write"), held, llmtest.Reply{Text: "Gespeichert."},
		llmtest.Reply{Thinking: "This takes long.", BeforeFinish: abort.WaitUntilOpen},
	))
	n := harness.Start(t, harness.Options{Config: newPiSquad(t, model, "rpc")})
	id := n.StartRun("outside", "Greet")
	harness.ReceiveValue(t, "pi's answer", steering.Blocked)
	n.Do(`mutation($id: ID!) { steerMember(runId: $id, memberId: "worker", text: "/answer in German") { id } }`, harness.Variables{"id": id})
	steering.Open()
	checkBackendRun(t, n, id, "Gespeichert.")
	if last := model.Requests()[3].LastContent(); !strings.Contains(last, "/answer in German") {
		t.Errorf("the model was last told %q", last)
	}

	id = n.StartRun("outside", "Ponder")
	n.AwaitState(id, "live thinking", func(s *fold.State) bool { return len(s.Items()) > 0 && s.Items()[0].Text == "This takes long." })
	n.Do(`mutation($id: ID!) { cancelRun(runId: $id) { id } }`, harness.Variables{"id": id})
	harness.ReceiveValue(t, "the end of pi's model call", abort.Disconnected)
}

func TestAMemberWorksOnARunner(t *testing.T) {
	t.Parallel()
	const token = "RUNNER_TOKEN=0f3a9c1e7b5d2468"
	model := llmtest.New(t, llmtest.ReplyByTurn(newWriteReply("write_file"), llmtest.Reply{Text: "Saved."}))
	cmd := harness.NewCommand(t, t.TempDir(), "runner", "--addr", "127.0.0.1:0")
	cmd.Env = append(append(cmd.Env, model.Env()...), "SQUADWATCH_"+token)
	runner := harness.StartProcess(t, cmd)
	address := runner.AwaitOutput(`(http://\S+)\n`)[1]

	n := harness.Start(t, harness.Options{Config: newBackendSquad(fmt.Sprintf("{url: %q, token_env: RUNNER_TOKEN}", address)), Env: []string{token}})
	checkBackendRun(t, n, n.StartRun("outside", "Greet"), "Saved.")
	if offered := model.Requests()[0].Tools; len(offered) != 1 {
		t.Errorf("the model was offered %q", offered)
	}

	runner.Signal(syscall.SIGTERM)
	runner.RequireSuccess()
	if run := n.AwaitEnd(n.StartRun("outside", "Greet")).Run; run.Status != event.Failed || !strings.Contains(run.Error, "The runner at 127.0.0.1") {
		t.Errorf("without its runner, the run is %s: %s", run.Status, run.Error)
	}
}
