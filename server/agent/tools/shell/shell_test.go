package shell

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

var getSharedSandbox = sync.OnceValue(func() *sandbox.Sandbox { return sandbox.New(context.Background(), sandbox.Settings{}) })

// A fixture is one run's tools, and the folded state of the events that they emit.
type fixture struct {
	*testing.T
	manager    *Manager
	workspace  string
	tools      []loop.Tool
	member     event.Actor
	isApproved bool

	mu           sync.Mutex
	state        *fold.State
	progress     strings.Builder
	stateChanged chan struct{}
}

func newFixture(t *testing.T, commandSandbox *sandbox.Sandbox) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{
		T: t, manager: NewManager(commandSandbox, t.TempDir()), workspace: t.TempDir(), member: event.Actor{Role: "coder"},
		isApproved: commandSandbox.ProbeError() != nil, state: fold.New("run"), stateChanged: make(chan struct{}, 1),
	}
	f.tools = f.manager.NewTools(ToolOptions{RunID: "run", Workspace: f.workspace, Emit: f.recordEvent})
	t.Cleanup(func() { f.manager.EndRun("run") })
	return f
}

func (f *fixture) recordEvent(e event.Event) {
	if err := e.Validate(); err != nil {
		f.Error(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	e.Seq = f.state.Run.Seq + 1
	f.state.Fold(e)
	select {
	case f.stateChanged <- struct{}{}:
	default:
	}
}

func (f *fixture) tryTool(name, input string) (loop.ToolResult, error) {
	for _, tool := range f.tools {
		if tool.Name == name {
			return tool.Run(f.Context(), loop.Call{
				Actor: f.member, Ref: event.CallRef{StepID: "step", ItemID: "call"}, Input: jsontext.Value(input),
				Approved: f.isApproved, EmitProgress: func(text string) { f.progress.WriteString(text) },
			})
		}
	}
	return loop.ToolResult{}, fmt.Errorf("no tool %s", name)
}

func (f *fixture) callTool(name, input string) loop.ToolResult {
	f.Helper()
	result, err := f.tryTool(name, input)
	if err != nil {
		f.Fatal(err)
	}
	return result
}

func (f *fixture) runCommand(command string) loop.ToolResult {
	f.Helper()
	return f.callTool("shell", fmt.Sprintf(`{"command":%q}`, command))
}

// startTask starts command in the background, and returns the task ID.
func (f *fixture) startTask(command string) string {
	f.Helper()
	f.callTool("shell", fmt.Sprintf(`{"command":%q,"background":true}`, command))
	tasks := f.manager.listTasks("run")
	return tasks[len(tasks)-1].id
}

// getFoldedTask returns the task id and its output from the folded state.
func (f *fixture) getFoldedTask(id string) (fold.Task, string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	task := f.state.Run.FindTask(id)
	if item := f.state.Item(task.OutputKey()); item != nil {
		return *task, item.Text
	}
	return *task, ""
}

func (f *fixture) waitForOutput(id, text string) {
	f.Helper()
	for timeout := time.After(time.Minute); ; {
		if _, output := f.getFoldedTask(id); strings.Contains(output, text) {
			return
		}
		select {
		case <-f.stateChanged:
		case <-timeout:
			f.Fatalf("%s never printed %q", id, text)
		}
	}
}

func TestCommandStreamsOutputAndReportsExitCode(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	result := f.runCommand(`printf '\xe4\xb8'; sleep 0.1; printf '\xad \xff\0'; echo oops >&2; exit 3`)
	const expectedOutput = "中 \uFFFD\uFFFDoops\n"
	if result.Text != expectedOutput+"[The command exited with code 3.]" || !result.Failed || *result.ExitCode != 3 || f.progress.String() != expectedOutput {
		t.Errorf("got %+v after streaming %q", result, f.progress.String())
	}
}

func TestLongOutputKeepsItsHeadAndTail(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	result := f.runCommand("echo first; head -c 3000000 /dev/urandom; echo last")
	for maxBytes, text := range map[int]string{resultHeadBytes + resultTailBytes: result.Text, commandHeadBytes + tailBytes: result.LoggedText} {
		if len(text) > maxBytes+200 || !utf8.ValidString(text) || !strings.HasPrefix(text, "first\n") ||
			!strings.HasSuffix(text, "last\n[The command exited with code 0.]") || !strings.Contains(text, "left out") {
			t.Errorf("%d bytes were kept for a limit of %d: %.20q…%q", len(text), maxBytes, text, event.TruncateStart(text, 50))
		}
	}
}

func TestEndlessOutputIsStopped(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	id := f.startTask("yes")
	result := f.callTool("task_output", `{"wait_seconds":300,"skip_to_end":true}`)
	task, output := f.getFoldedTask(id)
	if task.Status != event.TaskKilled || len(output) > taskHeadBytes+tailBytes+200 || !strings.HasSuffix(result.Text, "for printing more than 256 MiB.]") {
		t.Errorf("the task is %s with %d bytes, and the model read %q", task.Status, len(output), event.TruncateStart(result.Text, 100))
	}
}

func TestTimeoutKillsCommand(t *testing.T) {
	f := newFixture(t, sandbox.New(t.Context(), sandbox.Settings{Timeout: 100 * time.Millisecond}))
	if result := f.runCommand("sleep 600"); !result.Failed || result.ExitCode != nil || !strings.Contains(result.Text, "time limit of 100ms") {
		t.Errorf("got %+v", result)
	}
}

func TestEachMemberReadsEveryByteOnce(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	id := f.startTask("echo first; until test -e go; do sleep 0.05; done; seq -f '行 %g' 30000")
	f.waitForOutput(id, "first\n")
	if task, _ := f.getFoldedTask(id); task.ModelReadBytes != 0 {
		t.Errorf("the model has read %d bytes before its first read", task.ModelReadBytes)
	}
	if actual := f.callTool("task_output", `{}`).Text; actual != "first\n[Task "+id+" is running.]" {
		t.Errorf("the first read is %q", actual)
	}
	if err := os.WriteFile(filepath.Join(f.workspace, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, reader := range []struct{ member, read string }{{"", "first\n"}, {"helper", ""}} {
		f.member.Member = reader.member
		for status := "unread"; strings.Contains(status, "unread"); {
			var text string
			text, status, _ = strings.Cut(f.callTool("task_output", `{"task_id":"`+id+`","wait_seconds":60}`).Text, "[Task")
			reader.read += text
		}
		task, output := f.getFoldedTask(id)
		if reader.read != output || task.ModelReadBytes != len(output) || !strings.HasSuffix(output, "行 30000\n") || *task.ExitCode != 0 {
			t.Errorf("%q read %d of %d bytes; the task is %+v", reader.member, len(reader.read), len(output), task)
		}
	}
}

func TestKillTerminatesProcessGroupAndNotifiesModelOnce(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	for signal, command := range map[string]string{
		"SIGTERM": "(trap 'echo tidied; exit' TERM; (echo up; exec sleep 600) & wait) & wait",
		"SIGKILL": "trap '' TERM; echo tidied; echo up; sleep 600",
	} {
		id := f.startTask(command)
		f.waitForOutput(id, "up\n")
		if err := f.manager.KillTask(t.Context(), "other run", id); !apperror.HasCode(err, errorcode.NotFound) {
			t.Errorf("another run's kill returned %v", err)
		}
		if err := f.manager.KillTask(t.Context(), "run", id); err != nil {
			t.Fatal(err)
		}
		if task, output := f.getFoldedTask(id); task.Status != event.TaskKilled || task.Signal != signal || !strings.Contains(output, "tidied") {
			t.Errorf("expected %s: got %+v with %q", signal, task, output)
		}
		notices := append(f.manager.TakeKillNotices("run", "coder"), f.manager.TakeKillNotices("run", "coder")...)
		if len(notices) != 1 || !strings.HasSuffix(notices[0], "was killed with "+signal+" by a person.") {
			t.Errorf("the notices are %q", notices)
		}
	}
}

func TestEndRunKillsTasksAndDeletesScratchDirectory(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	id := f.startTask("echo up; sleep 600")
	f.waitForOutput(id, "up")
	f.manager.EndRun("run")
	_, err := os.Stat(f.manager.getScratchPath("run"))
	if task, _ := f.getFoldedTask(id); task.Status != event.TaskKilled || err == nil || len(f.manager.ListRunIDs()) > 0 {
		t.Errorf("the task is %s, and stat of its home directory returned %v", task.Status, err)
	}
}

func TestUnapprovedCommandIsRejected(t *testing.T) {
	unconfined := sandbox.New(t.Context(), sandbox.Settings{Bubblewrap: "false"})
	for input, commandSandbox := range map[string]*sandbox.Sandbox{`{"command":"true"}`: unconfined, `{"command":"true","network":true}`: getSharedSandbox()} {
		t.Run(input, func(t *testing.T) {
			f := newFixture(t, commandSandbox)
			f.isApproved = false
			if _, err := f.tryTool("shell", input); err == nil || f.tools[0].GetApprovalReason(jsontext.Value(input)) == "" {
				t.Error("it ran without approval")
			}
			if f.isApproved = true; f.callTool("shell", input).Failed {
				t.Error("it failed with approval")
			}
		})
	}
}

func TestPrintingAPrivateFileRecordsOnlyItsSize(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	f.runCommand("echo PASSWORD=hunter2 >.env.local")
	for _, command := range []string{"cat .env.local", `cd . && head -n 5 "./.env.local"`, "grep PASS .env*"} {
		if result := f.runCommand(command); !strings.Contains(result.Text, "hunter2") || strings.Contains(result.LoggedText+f.progress.String(), "hunter2") || result.LoggedText == "" {
			t.Errorf("%s returned %+v after streaming %q", command, result, f.progress.String())
		}
	}
	if result := f.runCommand("echo process.env | grep process.env"); result.LoggedText != result.Text {
		t.Errorf("an ordinary command is withheld: %+v", result)
	}
}

func TestInvalidArgumentsReturnErrors(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	for _, c := range [][3]string{
		{"shell", `{}`, "must not be empty"},
		{"shell", `{"command":["ls"]}`, "argument command"},
		{"shell", `{"command":"a\u0000"}`, "NUL"},
		{"task_output", `{"task_id":"task-none"}`, "not found"},
		{"task_kill", `{}`, "not found"},
	} {
		if _, err := f.tryTool(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %s returned %v, expected %q", c[0], c[1], err, c[2])
		}
	}
}

func TestSearchMatchesInPrivateFilesAreNotRecorded(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	f.runCommand(`printf 'A=hush\nB=hush too\n' >.env.local; echo 'be hushed' >AGENTS.md; echo 'A: open' >notes`)
	for _, command := range []string{"grep -rn -e hush -e open .", "grep -r -A1 A .", "cat<.env.local"} {
		if result := f.runCommand(command); !strings.Contains(result.Text, "hush") || strings.Contains(result.LoggedText+f.progress.String(), "hush") {
			t.Errorf("%s returned %+v, and showed %q", command, result, f.progress.String())
		}
	}
	if recordedText := f.progress.String(); !strings.Contains(recordedText, "./notes:1:A: open\n") || !strings.Contains(recordedText, "./AGENTS.md:[redacted]\n") {
		t.Errorf("the streamed output is %q", recordedText)
	}
	id := f.startTask("printf ./.e; sleep 0.1; printf nv:A=hu; sleep 0.1; echo sh; echo next")
	read := f.callTool("task_output", `{"wait_seconds": 60}`)
	if _, recordedText := f.getFoldedTask(id); recordedText != "./.env:[redacted]\nnext\n" || !strings.HasPrefix(read.LoggedText, recordedText) || !strings.Contains(read.Text, "hush") {
		t.Errorf("the task showed %q, and the model read %+v", recordedText, read)
	}
}

func TestTaskIDArgumentAliases(t *testing.T) {
	f := newFixture(t, getSharedSandbox())
	id := f.startTask("sleep 600")
	for _, name := range []string{"task_id", "taskId", "id"} {
		if _, err := f.tryTool("task_kill", fmt.Sprintf(`{%q: "wrong"}`, name)); err == nil {
			t.Errorf("a wrong %s killed the task", name)
		}
		f.callTool("task_output", fmt.Sprintf(`{%q: %q}`, name, id))
	}
}
