package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const maxRecoveryTime = 20 * time.Second

// approveAllCommands grants the shell for the whole run on a machine without a sandbox.
func approveAllCommands(n *harness.Node, runID string) {
	if n.Do(`{ server { sandbox } }`, nil).Get("server.sandbox").Bool() {
		return
	}
	asked := n.AwaitState(runID, "an approval", func(s *fold.State) bool { return len(s.Run.Approvals) > 0 })
	n.Do(`mutation($run: ID!, $id: ID!) { decideApproval(input: {runId: $run, approvalId: $id, approve: true, forRun: true}) { id } }`,
		harness.Variables{"run": runID, "id": asked.Run.Approvals[0].ApprovalID})
}

func newCommandReply(command string, background bool) llmtest.Reply {
	return llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("shell", llmtest.Args{"command": command, "background": background})}}
}

func hasPrintedText(text string) func(*fold.State) bool {
	return func(s *fold.State) bool {
		for _, item := range s.Items() {
			if item.Text == text {
				return true
			}
		}
		return false
	}
}

func TestRestartedNodeResumesAfterKill(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.ReplyByTurn(
		newCommandReply("sleep 600", true),
		newCommandReply("echo once >> count; echo begun; sleep 600", false),
		llmtest.Reply{Text: "Recovered."},
	))
	n := harness.Start(t, harness.Options{Model: model})
	id := n.StartRun("coder", "Survive")
	approveAllCommands(n, id)
	task := n.AwaitState(id, "the command", hasPrintedText("begun\n")).Run.Tasks[0]

	n.Kill()
	killed := time.Now()
	n.Restart()
	_, err := n.TryOperation(`mutation($run: ID!, $task: ID!) { killTask(runId: $run, taskId: $task) { id } }`, harness.Variables{"run": id, "task": task.TaskID})
	if err == nil || !strings.Contains(err.Error(), "unavailable") {
		t.Errorf("killing the dead node's task: %v", err)
	}
	run := n.AwaitEnd(id).Run
	took := run.EndedAt.Sub(killed)
	t.Logf("the run ended %s after the kill", took)

	if run.Output != "Recovered." || took > maxRecoveryTime || run.Tasks[0].Status != event.TaskLost {
		t.Errorf("after %s the run is %s with %q %s, and its task %s", took, run.Status, run.Output, run.Error, run.Tasks[0].Status)
	}
	requests := model.Requests()
	if len(requests) != 3 || !strings.Contains(requests[2].ToolResults()[1], "unknown") || !strings.Contains(requests[2].LastContent(), task.TaskID) {
		t.Errorf("%d model calls; the last was %s", len(requests), requests[len(requests)-1].Body)
	}
	if count, err := os.ReadFile(filepath.Join(n.Options.DataDir, "workspaces", id, "count")); string(count) != "once\n" {
		t.Errorf("the interrupted command left %q, %v", count, err)
	}
}

func TestStalledNodeCanNoLongerWrite(t *testing.T) {
	t.Parallel()
	stale, fresh := llmtest.NewGate(), llmtest.NewGate()
	model := llmtest.New(t, llmtest.ReplyInSequence(
		newCommandReply("while :; do echo | tee -a beats; sleep 0.05; done", true),
		llmtest.Reply{Text: "Stale.", BeforeFinish: stale.WaitUntilOpen, Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "stale", "content": "x"})}},
		llmtest.Reply{Text: "Fresh.", BeforeFinish: fresh.WaitUntilOpen},
	))
	first := harness.Start(t, harness.Options{Model: model})
	id := first.StartRun("coder", "Survive")
	approveAllCommands(first, id)
	first.AwaitState(id, "the reply and the task's output", func(s *fold.State) bool {
		return hasPrintedText("Stale.")(s) && s.Run.Tasks[0].OutputBytes > 0
	})
	second := first.StartPeer()

	first.Pause()
	paused := time.Now()
	harness.ReceiveValue(t, "the takeover", fresh.Blocked)
	if took := time.Since(paused); took > maxRecoveryTime {
		t.Errorf("the takeover took %s", took)
	}
	stale.Open()
	first.Resume()
	workspace := filepath.Join(first.Options.DataDir, "workspaces", id)
	awaitStableFileSize(t, filepath.Join(workspace, "beats"))
	fresh.Open()

	state := first.AwaitEnd(id)
	if run := state.Run; run.Output != "Fresh." || run.Usage.CallCount != 2 || run.Tasks[0].Status != event.TaskLost {
		t.Errorf("the run is %s with %q after %d calls, and its task %s", run.Status, run.Output, run.Usage.CallCount, run.Tasks[0].Status)
	}
	if task := state.Run.Tasks[0]; state.Item(task.OutputKey()).UpdatedAt.After(task.EndedAt) {
		t.Error("the stalled node added to the output of its lost task")
	}
	for _, item := range state.Items() {
		if item.Text == "Stale." && item.Status != fold.ItemDiscarded {
			t.Errorf("the stalled node's text is %s", item.Status)
		}
	}
	if _, err := os.Stat(filepath.Join(workspace, "stale")); err == nil {
		t.Error("the stalled node ran its tool call")
	}
	second.Stop()
	if status := first.AwaitEnd(first.StartRun("solo", "Work again")).Run.Status; status != event.Succeeded {
		t.Errorf("a new run on the node that stalled is %s", status)
	}
}

// awaitStableFileSize waits until a file has stopped growing.
func awaitStableFileSize(t *testing.T, path string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.DefaultTimeout)
	defer cancel()
	for size, ticks := int64(-1), time.Tick(time.Second); ctx.Err() == nil; <-ticks {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		if info.Size() == size {
			return
		}
		size = info.Size()
	}
	t.Fatal("the task of a node that lost its lease is still running")
}

func TestGracefulStopTransfersStepsImmediately(t *testing.T) {
	t.Parallel()
	gate := llmtest.NewGate()
	model := llmtest.New(t, llmtest.ReplyInSequence(llmtest.Reply{Text: "Half", BeforeFinish: gate.WaitUntilOpen}, llmtest.Reply{Text: "Whole."}))
	first := harness.Start(t, harness.Options{Model: model})
	id := first.StartRun("solo", "Move")
	harness.ReceiveValue(t, "the model call", gate.Blocked)
	second := first.StartPeer()

	stopped := time.Now()
	first.Stop()
	run := second.AwaitEnd(id).Run
	// A lease that was left to run out would take at least ten seconds.
	took := run.EndedAt.Sub(stopped)
	t.Logf("the run ended %s after the stop", took)
	if run.Output != "Whole." || took > 9*time.Second {
		t.Errorf("after %s the run is %s with %q", took, run.Status, run.Output)
	}
}

func TestSimultaneousReportsCountOnce(t *testing.T) {
	t.Parallel()
	const children = 20
	first := harness.Start(t, harness.Options{})
	nodes, id := []*harness.Node{first, first.StartPeer(), first.StartPeer()}, first.OpenRun("Reported three times")
	for i := range children {
		child := event.Actor{Role: "helper", Member: fmt.Sprint("child-", i)}
		reports := harness.Variables{"run": id, "events": []event.Event{
			{Member: &event.Member{Actor: child, Parent: "lead"}},
			{Usage: &event.Usage{Actor: child, CallID: "call", InputTokens: 7}},
			{Stop: &event.Stop{Actor: child, Status: event.MemberDone}},
		}}
		var reporters sync.WaitGroup
		for _, n := range nodes {
			reporters.Go(func() {
				if _, err := n.TryOperation(`mutation($run: ID!, $events: [EventInput!]!) { appendEvents(runId: $run, events: $events) { lastSeq } }`, reports); err != nil {
					t.Error(err)
				}
			})
		}
		reporters.Wait()
	}
	first.FinishRun(id)
	// Besides the reports, the log holds the run's first and last event.
	if run := first.AwaitEnd(id).Run; run.Seq != 3*children+2 || run.Usage.InputTokens != 7*children {
		t.Errorf("%d events and %d tokens", run.Seq, run.Usage.InputTokens)
	}
}
