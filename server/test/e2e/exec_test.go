package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const runLinkPattern = `Watch it at \S+/run/([^/]+)/agents`

// startExecScript runs a shell script under exec, and returns its standard input and its run's id.
func startExecScript(t *testing.T, n *harness.Node, script string) (*harness.Process, io.WriteCloser, string) {
	t.Helper()
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = input.Close() })
	defer output.Close()
	cmd := n.NewCommand("exec", "--", "sh", "-c", script)
	cmd.Stdin = output
	process := harness.StartProcess(t, cmd)
	return process, input, process.AwaitOutput(runLinkPattern)[1]
}

func writeLines(input io.Writer, lines []string) { fmt.Fprint(input, strings.Join(lines, "")) }

func TestExecPassesOutputAndExitCode(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	lines := readFixtureLines(t, "codex/bridge.jsonl")
	agent, input, id := startExecScript(t, n, "cat; echo grumble >&2; exit 3")
	writeLines(input, lines[:3])
	n.AwaitState(id, "the thought, live", func(s *fold.State) bool { return s.Run.Thoughts == 1 })
	writeLines(input, lines[3:])
	_ = input.Close()
	if result := agent.Wait(); result.ExitCode != 3 || result.Stdout != strings.Join(lines, "") || !strings.Contains(result.Stderr, "grumble") {
		t.Errorf("got %+v", result)
	}
	if run := n.AwaitEnd(id).Run; run.Status != event.Failed || !strings.Contains(run.Error, "code 3") {
		t.Errorf("the run is %s: %s", run.Status, run.Error)
	}
	if last := n.RunCLI("exec", "--json", "--", "printf", "no line break").LastLine(); !gjson.Valid(last) {
		t.Errorf("the last line of --json is %s", last)
	}
	if result := harness.StartProcess(t, n.NewCommand("exec", "--", "no-such-agent")).Wait(); result.ExitCode != 127 || !strings.Contains(result.Stderr, "no-such-agent") {
		t.Errorf("a missing program gave %+v", result)
	}
}

func TestExecForwardsSignalsAndHandlesCancel(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	const script = `trap 'exit 7' INT; trap 'exit 8' TERM; echo ready >&2; cat`
	agent, _, id := startExecScript(t, n, script)
	agent.AwaitOutput("ready")
	agent.Signal(syscall.SIGINT)
	if code, status := agent.Wait().ExitCode, n.AwaitEnd(id).Run.Status; code != 7 || status != event.Cancelled {
		t.Errorf("after SIGINT: exit code %d, run %s", code, status)
	}

	agent, _, id = startExecScript(t, n, script)
	agent.AwaitOutput("ready")
	n.SendHTTP(http.MethodPost, "/api/runs/"+id+"/events", `{"status":{"status":"INTERRUPTED"}}`)
	n.AwaitState(id, "the quiet reporter's sign of life", func(s *fold.State) bool { return s.Run.Seq == 3 && s.Run.Status == event.Running })
	n.Do(`mutation($id: ID!) { cancelRun(runId: $id) { id } }`, harness.Variables{"id": id})
	if result := agent.Wait(); result.ExitCode != 8 {
		t.Errorf("after cancel: %+v", result)
	}
}

func TestExecContinuesDuringServerOutage(t *testing.T) {
	t.Parallel()
	for _, exitsFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("the agent exits first: ", exitsFirst), func(t *testing.T) {
			t.Parallel()
			n := harness.Start(t, harness.Options{})
			lines := readFixtureLines(t, "claude-code/bridge.jsonl")
			agent, input, id := startExecScript(t, n, "cat")
			writeLines(input, lines[:4])
			n.AwaitState(id, "the first words", func(s *fold.State) bool { return s.Run.Thoughts == 1 })
			n.Kill()
			writeLines(input, lines[4:])
			agent.AwaitOutput("modelUsage")
			if !exitsFirst {
				n.Restart()
			}
			_ = input.Close()
			if agent.RequireSuccess(); exitsFirst {
				n.Restart()
			}
			findSample(t, "claude-code/bridge").CheckState(t, n.AwaitEnd(id))
		})
	}
}

func TestExecRunsTheRealPi(t *testing.T) {
	t.Parallel()
	gate := llmtest.NewGate()
	model := llmtest.New(t, llmtest.ReplyByTurn(
		llmtest.Reply{Thinking: "The timetable will say.", Calls: []llmtest.Call{llmtest.NewCall("read", llmtest.Args{"path": "times.txt"})}},
		llmtest.Reply{Text: "It opens at 06:30.", BeforeFinish: gate.WaitUntilOpen},
	))
	n := harness.Start(t, harness.Options{})
	harness.WriteFiles(t, n.Home, map[string]string{
		"times.txt": "bridge 06:30\n",
		".pi/agent/models.json": fmt.Sprintf(`{"providers":{"loopback":{"baseUrl":%q,"api":"openai-completions","apiKey":"none",`+
			`"models":[{"id":%q,"reasoning":true}]}}}`, model.URL, llmtest.ModelName),
	})
	cmd := n.NewCommand("exec", "--json", "--", filepath.Join(harness.GetNodeModulesDir(t), ".bin", "pi"),
		"--mode", "json", "--model", "loopback/"+llmtest.ModelName, "When does the bridge open?")
	cmd.Env = append(cmd.Env, "PI_OFFLINE=1", "PI_TELEMETRY=0")
	pi := harness.StartProcess(t, cmd)
	id := pi.AwaitOutput(runLinkPattern)[1]
	n.AwaitState(id, "the answer while it streams", func(s *fold.State) bool {
		items := s.Items()
		return len(items) > 0 && items[len(items)-1].Category == event.StepOutput && items[len(items)-1].Status == fold.ItemStreaming
	})
	gate.Open()
	if last := pi.RequireSuccess().LastLine(); gjson.Get(last, "id").Str != id {
		t.Errorf("the last line is %s", last)
	}
	state := n.AwaitEnd(id)
	run, items := state.Run, state.Items()
	if run.Status != event.Succeeded || run.Output != "It opens at 06:30." || run.Task != "When does the bridge open?" || run.Usage.CallCount != 2 {
		t.Errorf("got %+v", run)
	}
	if len(items) != 4 || items[1].Text != "The timetable will say." || !strings.Contains(items[2].Tool.Output, "bridge 06:30") {
		t.Errorf("got %d items: %+v", len(items), items)
	}
}
