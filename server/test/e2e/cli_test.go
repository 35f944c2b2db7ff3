package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func TestRunCommandShowsProgressAndPrintsOnlyTheAnswer(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{Model: llmtest.New(t, func(request llmtest.Request) llmtest.Reply {
		if request.TurnIndex() == 0 {
			return llmtest.Reply{Thinking: "Clear\x1b[2J it.", Calls: []llmtest.Call{llmtest.NewCall("read_file", llmtest.Args{"path": "notes/50% #1.txt"})}}
		}
		if !strings.Contains(request.LastContent(), "forty-two") {
			return llmtest.Reply{Text: request.LastContent()}
		}
		return llmtest.Reply{Text: "It is 42.\x1b]0;title\a"}
	})})
	harness.WriteFiles(t, node.Home, map[string]string{"notes/50% #1.txt": "forty-two"})

	result := node.RunCLI("run", "--squad", "solo", "--file", "notes", "What is it?")
	if result.Stdout != "It is 42.␛]0;title␇\n" || strings.Contains(result.Stderr, "\x1b") {
		t.Errorf("printed %q and %q", result.Stdout, result.Stderr)
	}
	for _, expected := range []string{node.URL + "/s/", "thought: Clear", "read_file notes/50% #1.txt", "succeeded", "1 tool call"} {
		if !strings.Contains(result.Stderr, expected) {
			t.Errorf("no %q in:\n%s", expected, result.Stderr)
		}
	}

	node.RunCLI("export", regexp.MustCompile(`http://\S+`).FindString(result.Stderr), "--output", "run.md")
	if saved, err := os.ReadFile(filepath.Join(node.Home, "run.md")); !strings.HasPrefix(string(saved), "# What is it?") {
		t.Errorf("exported by its link to run.md: %.100q, %v", saved, err)
	}

	session := node.Do(`{ runs { nodes { sessionId } } }`, nil).Get("runs.nodes.0.sessionId").Str
	result = node.RunCLI("run", "--squad", "solo", "--session", session, "--json", "And again?")
	for line := range strings.Lines(result.Stdout) {
		if !gjson.Valid(line) {
			t.Errorf("not JSON: %s", line)
		}
	}
	last := gjson.Parse(result.LastLine())
	if run := node.AwaitEnd(last.Get("id").Str).Run; last.Get("status").Str != "SUCCEEDED" || last.Get("output").Str != run.Output || !strings.HasPrefix(run.Output, "It is 42.") {
		t.Errorf("the last line is %s, and the answer %q", last, run.Output)
	}

	harness.StartProcess(t, node.NewCommand("run", "--squad", "unknown", "--file", "notes", "Never")).Wait()
	if sessions := node.Do(`{ sessions { nodes { id } } }`, nil).Get("sessions.nodes").Array(); len(sessions) != 1 {
		t.Errorf("after a run that could not start, the sessions are %v", sessions)
	}

	limited := harness.StartProcess(t, node.NewCommand("run", "--squad", "solo", "--max-turns", "1", "--json", "Once")).Wait()
	if limited.ExitCode != 1 || gjson.Get(limited.LastLine(), "limit").Str != "TURNS" {
		t.Errorf("at a limit: exit code %d, %s", limited.ExitCode, limited.LastLine())
	}
}

func TestRunCommandSurvivesRestartAndCancelsOnInterrupt(t *testing.T) {
	t.Parallel()
	before, after := llmtest.NewGate(), llmtest.NewGate()
	node := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyInSequence(
		llmtest.Reply{Thinking: "Before", BeforeFinish: before.WaitUntilOpen}, llmtest.Reply{Thinking: "After", BeforeFinish: after.WaitUntilOpen}))})
	command := harness.StartProcess(t, node.NewCommand("run", "--squad", "solo", "--json", "Think for ever"))
	command.AwaitOutput("Before")
	node.Restart()
	command.AwaitOutput("After")
	command.Signal(os.Interrupt)
	result := command.Wait()
	harness.ReceiveValue(t, "the model call to stop", after.Disconnected)
	if result.ExitCode != 130 || gjson.Get(result.LastLine(), "status").Str != "CANCELLED" || strings.Count(result.Stdout, "Before") != 1 {
		t.Errorf("%+v", result)
	}
}

func TestRunCommandTakesApprovalsFromItsInput(t *testing.T) {
	t.Parallel()
	write := func(path string) llmtest.Reply {
		return llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": path, "content": "x"})}}
	}
	model := llmtest.New(t, llmtest.ReplyByTurn(write("refused.txt"), write("allowed.txt"), write("unasked.txt"), llmtest.Reply{Text: "Written."}))
	node := harness.Start(t, harness.Options{Model: model, Config: map[string]string{"squads/careful.yaml": `
members:
  - role: writer
    instructions: Write files.
    tools: [write_file]
    approve: [write_file]
`}})
	command := node.NewCommand("run", "--squad", "careful", "Write three files")
	command.Stdin = strings.NewReader("no use another name\nwhat?\na\n")
	result := harness.StartProcess(t, command).RequireSuccess()
	if asked := strings.Count(result.Stderr, "wants to use write_file"); asked != 2 {
		t.Errorf("asked %d times:\n%s", asked, result.Stderr)
	}
	if told := model.Requests()[1].LastContent(); !strings.Contains(told, "use another name") {
		t.Errorf("the model was told %q", told)
	}
	files := node.Do(`{ runs { nodes { files { nodes { path } } } } }`, nil).Raw
	if strings.Contains(files, "refused.txt") || !strings.Contains(files, "allowed.txt") || !strings.Contains(files, "unasked.txt") {
		t.Errorf("the workspace has %s", files)
	}
}

func TestWatchCommandFollowsARoleWithItsTokenUntilThatIsRevoked(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	token := gjson.Parse(node.RunCLI("token", "create", "lobby", "--role", "writer", "--expires", "2d", "--json").Stdout)
	if list := node.RunCLI("token", "list").Stdout; !strings.Contains(list, token.Get("id").Str) || strings.Contains(list, token.Get("secret").Str) {
		t.Errorf("the list of tokens:\n%s", list)
	}
	watch := func(args ...string) *harness.Process {
		command := harness.NewCommand(t, t.TempDir(), append([]string{"watch", "--role", "writer"}, args...)...)
		command.Env = append(command.Env, "SQUADWATCH_URL="+node.URL, "SQUADWATCH_TOKEN="+token.Get("secret").Str)
		return harness.StartProcess(t, command)
	}
	text, lines := watch(), watch("--json")
	runID := node.OpenRun("The report")
	say := func(role, delta string) {
		node.Append(runID, event.Event{Detail: &event.Detail{Actor: event.Actor{Role: role}, Category: event.StepOutput, StepID: "s", ItemID: "i", Delta: delta}})
	}
	say("analyst", "private")
	say("writer", "first ")
	text.AwaitOutput("writer · output · The report\nfirst ")
	lines.AwaitOutput(`"delta":"first "`)
	node.Kill()
	node.Restart()
	say("writer", "second")
	text.AwaitOutput("second")
	lines.AwaitOutput("second")

	node.RunCLI("token", "revoke", token.Get("id").Str)
	for _, watcher := range []*harness.Process{text, lines} {
		if result := watcher.Wait(); result.ExitCode != 1 || !strings.Contains(result.Stderr, "revoked") || strings.Contains(result.Stdout, "private") {
			t.Errorf("%+v", result)
		}
	}
	if strings.Count(text.Output(), "first") != 1 {
		t.Errorf("text was repeated:\n%s", text.Output())
	}
}
