package engine_test

import (
	"os"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/engine"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
)

func newBackgroundReply(command string) modelReply {
	return newToolReply("shell", toolArguments{"command": command, "background": true})
}

// allowCommands grants the shell for the whole run on a machine without a sandbox.
func (node *fixture) allowCommands(run *store.Run) {
	if !node.Shell.IsSandboxed() {
		node.approvePendingRequest(run, true)
	}
}

func (node *fixture) approvePendingRequest(run *store.Run, forRun bool) {
	decision := event.Decision{ApprovalID: node.awaitApprovals(run, 1)[0].ApprovalID, Approved: true, ForRun: forRun}
	must(node.DecideApproval(node.t.Context(), adminScope, run.ID, decision))(node.t)
}

func TestCancelRecordsTheSignalOfItsTasks(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(newBackgroundReply("sleep 600"), modelReply{BeforeFinish: gate.WaitUntilOpen}))
	run := node.startSquad("coder", "Serve")
	node.allowCommands(run)
	receiveSignal(t, "the second model call", gate.Blocked)
	task := must(node.CancelRun(t.Context(), adminScope, run.ID))(t).Tasks[0]
	checkEqual(t, "end", string(task.Status)+" "+task.Signal, "KILLED SIGTERM")
}

func TestStepIsScheduledOnNodeWithItsTasks(t *testing.T) {
	workerGate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{
		customSquad: `members: [{role: boss, tools: [shell, task_output], approve: [task_output]}]`, settings: engine.Settings{Workers: 1},
	}, roleScripts{
		"boss":      llmtest.ReplyByTurn(newBackgroundReply("echo printed"), newToolReply("task_output", toolArguments{"wait_seconds": 60}), newTextReply("Done.")),
		"assistant": newBlockingScript(workerGate, "Busy"),
	}.generateReply)
	run := node.startSquad("mine", "Print")
	node.allowCommands(run)
	node.awaitApprovals(run, 1)
	// This node's only worker is occupied, so the other node fetches the job first.
	node.startSquad("solo", "Take the worker")
	receiveSignal(t, "the other run", workerGate.Blocked)
	node.startPeer()
	node.approvePendingRequest(run, false)
	waitUntil(t, "the other node to fetch the job", func() bool {
		return node.countRows(`select count(*) from river_job where id > 2 and attempted_by is not null`) > 0
	})
	workerGate.Open()

	node.awaitEnd(run, event.Succeeded)
	checkContains(t, "the task's output", node.getLastRequest("boss").LastContent(), "printed")
}

func TestMessageAcceptedDuringStepCompletionIsDelivered(t *testing.T) {
	gate := llmtest.NewGate()
	// The run cannot end before this task exits, which it does only after the message is sent.
	slowExitReply := newBackgroundReply("trap 'touch ending; until test -e sent; do sleep 0.01; done; exit' TERM; touch ready; while :; do sleep 0.05; done")
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(slowExitReply, modelReply{Text: "In English.", BeforeFinish: gate.WaitUntilOpen}, newTextReply("En français.")))
	run := node.startSquad("coder", "Summarise")
	node.allowCommands(run)
	awaitFile := func(name string) {
		waitUntil(t, name, func() bool { _, err := os.Stat(node.getWorkspacePath(run, name)); return err == nil })
	}
	awaitFile("ready")
	gate.Open()
	awaitFile("ending")
	must(node.SteerMember(t.Context(), adminScope, run.ID, "coder", "Use French", ""))(t)
	requireNoError(t, os.WriteFile(node.getWorkspacePath(run, "sent"), nil, 0o644))
	checkEqual(t, "output", node.awaitEnd(run, event.Succeeded).Output, "En français.")
}
