package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/test/harness"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/fold"
)

const (
	tasksQuery = `query Tasks($runId: ID!) {
		run(id: $runId) { tasks { id command status exitCode signal owner { id } output { text truncated modelReadBytes } } } }`
	killTaskMutation = `mutation KillTask($runId: ID!, $taskId: ID!) { killTask(runId: $runId, taskId: $taskId) { id status } }`
)

// startBackgroundTaskRun starts a run whose member starts the command, waits at the gate, reads the task and answers with what it read.
func startBackgroundTaskRun(t *testing.T, command string, printed int) (n *harness.Node, model *llmtest.Server, gate *llmtest.Gate, ids harness.Variables) {
	t.Helper()
	gate = llmtest.NewGate()
	read := newToolReply("task_output", nil)
	read.Calls[0].Arguments, read.BeforeFinish = "{}", gate.WaitUntilOpen
	model = llmtest.New(t, llmtest.ReplyByTurn(newToolReply("shell", llmtest.Args{"command": command, "background": true}), read, llmtest.Reply{Text: "Done."}))
	n = startCodingNode(t, model)
	id := n.StartRun("coder", "Start it")
	state := n.AwaitState(id, "the task's output", func(s *fold.State) bool { return len(s.Run.Tasks) == 1 && s.Run.Tasks[0].OutputBytes >= printed })
	harness.ReceiveValue(t, "the model's next call", gate.Blocked)
	return n, model, gate, harness.Variables{"runId": id, "taskId": state.Run.Tasks[0].TaskID}
}

func getTask(n *harness.Node, ids harness.Variables) gjson.Result {
	return n.Do(tasksQuery, harness.Variables{"runId": ids["runId"]}).Get("run.tasks.0")
}

// lockHolderCommand is a task whose child keeps a lock in the workspace for as long as it lives.
const lockHolderCommand = "flock lock sh -c 'echo up; exec sleep 600' & wait"

func awaitTaskExit(t *testing.T, n *harness.Node, ids harness.Variables) {
	t.Helper()
	lock := flock.New(filepath.Join(n.Options.DataDir, "workspaces", ids["runId"].(string), "lock"))
	defer lock.Close()
	harness.WaitUntil(t, "the task's processes to end", func() bool {
		free, _ := lock.TryLock()
		return free
	})
}

func TestATaskIsViewedAndKilledFromAnotherNode(t *testing.T) {
	t.Parallel()
	n, model, gate, ids := startBackgroundTaskRun(t, lockHolderCommand, 3)
	peer := n.StartPeer()
	for range 2 {
		task := getTask(peer, ids)
		if task.Get("status").Str != "RUNNING" || task.Get("owner.id").Str != "coder" || task.Get("output").Raw != `{"text":"up\n","truncated":false,"modelReadBytes":0}` {
			t.Errorf("the task is %s", task.Raw)
		}
	}
	_, unknown := peer.TryOperation(killTaskMutation, harness.Variables{"runId": ids["runId"], "taskId": "task-none"})
	_, foreign := peer.TryOperation(killTaskMutation, harness.Variables{"runId": peer.OpenRun("Another"), "taskId": ids["taskId"]})
	if !apperror.HasCode(unknown, errorcode.NotFound) || foreign == nil || foreign.Error() != unknown.Error() {
		t.Errorf("an unknown task gave %v, and another run's %v", unknown, foreign)
	}

	if actual := peer.Do(killTaskMutation, ids).Get("killTask.status").Str; actual != "KILLED" {
		t.Errorf("the task is %s", actual)
	}
	awaitTaskExit(t, n, ids)
	gate.Open()
	n.AwaitEnd(ids["runId"].(string))
	requests := model.Requests()
	if read := requests[len(requests)-1].ToolResults()[1]; !strings.HasPrefix(read, "up\n") || !strings.Contains(read, "killed with SIGTERM by a person") {
		t.Errorf("the model read %q", read)
	}
	if task := getTask(n, ids); task.Get("signal").Str != "SIGTERM" || task.Get("output.modelReadBytes").Int() != 3 {
		t.Errorf("the task is %s", task.Raw)
	}
}

func TestATaskEndsWithItsRun(t *testing.T) {
	t.Parallel()
	n, _, _, ids := startBackgroundTaskRun(t, lockHolderCommand, 3)
	n.Do(`mutation($runId: ID!) { cancelRun(runId: $runId) { id } }`, harness.Variables{"runId": ids["runId"]})
	awaitTaskExit(t, n, ids)
	if task := getTask(n, ids); task.Get("status").Str != "KILLED" {
		t.Errorf("the task is %s", task.Raw)
	}
	harness.WaitUntil(t, "the run's home folder to go", func() bool {
		left, _ := os.ReadDir(filepath.Join(n.Options.DataDir, "scratch"))
		return len(left) == 0
	})
}

func TestATaskEndsWithAKilledServerAndIsLost(t *testing.T) {
	t.Parallel()
	n, _, _, ids := startBackgroundTaskRun(t, lockHolderCommand, 3)
	peer := n.StartPeer()
	n.Kill()
	awaitTaskExit(t, n, ids)
	if _, err := peer.TryOperation(killTaskMutation, ids); !apperror.HasCode(err, errorcode.FailedPrecondition) {
		t.Errorf("kill gave %v", err)
	}
	if task := getTask(peer, ids); task.Get("status").Str != "LOST" || task.Get("output.text").Str != "up\n" {
		t.Errorf("the task is %s", task.Raw)
	}
}

func TestLargeOutputIsCappedAndPaged(t *testing.T) {
	t.Parallel()
	const head = 4 << 20
	n, _, _, ids := startBackgroundTaskRun(t, "echo first; yes 行 | head -n 3000000; printf '\\0\\377last'", head+32<<10)
	var fullText strings.Builder
	for offset, more := 0, true; more; {
		page := n.Do(`query($runId: ID!, $offset: Int) { run(id: $runId) { tasks { output(offset: $offset) { text truncated nextOffset } } } }`,
			harness.Variables{"runId": ids["runId"], "offset": offset}).Get("run.tasks.0.output")
		if size, _ := fullText.WriteString(page.Get("text").Str); size > 512<<10 {
			t.Errorf("a page has %d bytes", size)
		}
		offset, more = int(page.Get("nextOffset").Int()), page.Get("truncated").Bool()
	}
	text := fullText.String()
	if !strings.HasPrefix(text, "first\n行\n") || !strings.HasSuffix(text, "行\n\uFFFD\uFFFDlast") || !strings.Contains(text, "bytes left out") || len(text) > head+33<<10 {
		t.Errorf("the output has %d bytes, and ends with %q", len(text), text[len(text)-30:])
	}
}

func TestWithoutASandboxEachCommandWaitsForAPerson(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.ReplyByTurn(newShellReply("touch allowed"), newShellReply("touch denied"), llmtest.Reply{Text: "Done."}))
	n := harness.Start(t, harness.Options{Model: model, Config: map[string]string{"config.yaml": "shell:\n  bubblewrap: no-such-program\n"}})
	id := n.StartRun("coder", "Make two files")
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(n.Options.DataDir, "workspaces", id, name))
		return err == nil
	}
	for i, name := range []string{"allowed", "denied"} {
		asked := n.AwaitState(id, "a request", func(s *fold.State) bool { return len(s.Run.Approvals) > i }).Run.Approvals[i]
		if exists(name) || !strings.Contains(asked.Why, "no sandbox") {
			t.Errorf("%s was made before it was approved, or the request is unclear: %+v", name, asked)
		}
		n.Do(`mutation($input: DecideApprovalInput!) { decideApproval(input: $input) { status } }`,
			harness.Variables{"input": harness.Variables{"runId": id, "approvalId": asked.ApprovalID, "approve": name == "allowed"}})
	}
	if n.AwaitEnd(id); !exists("allowed") || exists("denied") {
		t.Error("the decisions were not followed")
	}
}
