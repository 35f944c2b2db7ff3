package engine_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/engine"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func newBlockingScript(gate *llmtest.Gate, text string) func(modelRequest) modelReply {
	return llmtest.ReplyByTurn(modelReply{Text: text, BeforeFinish: gate.WaitUntilOpen})
}

func TestCancelStopsTheModelCallOnAnotherNode(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{}, newBlockingScript(gate, "Half"))
	run := node.startSquad("solo", "Go on for ever")
	receiveSignal(t, "the model call", gate.Blocked)
	other := node.startPeer()

	_, err := other.CancelRun(t.Context(), store.Scope{Project: "other"}, run.ID)
	checkErrorCode(t, err, errorcode.NotFound, "no run")
	cancelled := must(other.CancelRun(t.Context(), adminScope, run.ID))(t)
	checkEqual(t, "status", cancelled.Status, event.Cancelled)
	receiveSignal(t, "the model call's cancellation", gate.Disconnected)
	checkEqual(t, "last event after a second cancel", must(node.CancelRun(t.Context(), adminScope, run.ID))(t).Seq, cancelled.Seq)
}

func TestStopTransfersStepAndJournalIsEncrypted(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyInSequence(
		newToolReply("write_file", toolArguments{"path": "a.txt", "content": "plainly private"}), modelReply{Text: "Half", BeforeFinish: gate.WaitUntilOpen}, newTextReply("Whole.")))
	run := node.startSquad("solo", "Use the key "+llmtest.APIKey)
	receiveSignal(t, "the second model call", gate.Blocked)
	checkEqual(t, "readable entries", node.countRows(`select count(*) from journals where position('plainly' in entry) > 0`), 0)
	checkEqual(t, "readable requests", node.countRows(`select count(*) from executions where position('Use the key' in request) > 0`), 0)
	other := node.startPeer()
	node.Stop()

	run = other.awaitEnd(run, event.Succeeded)
	checkEqual(t, "output", run.Output, "Whole.")
	checkEqual(t, "tool calls", run.ToolCalls, 1)
	resumed := node.getLastRequest("assistant")
	checkEqual(t, "results in the resumed history", len(resumed.ToolResults()), 1)
	checkEqual(t, "resumed prompt", resumed.Prompt(), "Use the key "+llmtest.APIKey)
	checkEqual(t, "the log has the key", strings.Contains(run.Task+run.Title, llmtest.APIKey), false)
}

func TestRunContinuesAfterStopMember(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{customSquad: pipelineSquad}, roleScripts{"reader": newBlockingScript(gate, "Reading")}.generateReply)
	run := node.startSquad("mine", "Summarise")
	receiveSignal(t, "the reader", gate.Blocked)
	must(node.StopMember(t.Context(), adminScope, run.ID, "reader"))(t)
	receiveSignal(t, "the model call's cancellation", gate.Disconnected)

	run = node.awaitEnd(run, event.Succeeded)
	checkEqual(t, "reader", run.FindMember("reader").Status, event.MemberStopped)
	checkContains(t, "writer's prompt", node.getLastRequest("writer").Prompt(), "A person stopped this step")
}

func TestStoppingOrganizerSelectsFallbackPlan(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{}, roleScripts{"organizer": newBlockingScript(gate, "Hmm")}.generateReply)
	run := node.startSquad("standard", "Report")
	receiveSignal(t, "the organizer", gate.Blocked)
	must(node.StopMember(t.Context(), adminScope, run.ID, "organizer"))(t)
	checkEqual(t, "output", node.awaitEnd(run, event.Succeeded).Output, "From the leader.")
}

func TestSteeringArrivesBeforeTheNextCall(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{customSquad: pipelineSquad}, roleScripts{"reader": llmtest.ReplyByTurn(modelReply{Text: "In English.", BeforeFinish: gate.WaitUntilOpen}, newTextReply("En français."))}.generateReply)
	run := node.startSquad("mine", "Summarise")
	receiveSignal(t, "the reader", gate.Blocked)
	_, err := node.SteerMember(t.Context(), adminScope, run.ID, "writer", "Hello", "")
	checkErrorCode(t, err, errorcode.Conflict, "waiting")
	must(node.SteerMember(t.Context(), adminScope, run.ID, "reader", "Use French", ""))(t)
	gate.Open()

	run = node.awaitEnd(run, event.Succeeded)
	checkEqual(t, "last message", node.getLastRequest("reader").LastContent(), "Use French")
	checkEqual(t, "log", node.readLogText(run), "Use French")
	checkEqual(t, "output", node.readFile(run, "tasks/01_reader/output.md"), "En français.")
}

func TestLimitsStopARunThatCanBeContinued(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, func(req modelRequest) modelReply {
		next := newToolReply("write_file", toolArguments{"path": fmt.Sprint(req.TurnIndex()), "content": "x"})
		if req.TurnIndex() == 4 {
			next = newTextReply("Finished.")
		}
		next.InputTokens, next.OutputTokens = 90, 10
		return next
	})
	for limit, limits := range map[event.Limit]state.Limits{event.LimitTurns: {Turns: 3}, event.LimitTokens: {Tokens: 250}} {
		stopped := node.awaitEnd(node.startRun(state.StartRunParams{Squad: "solo", Prompt: "Count", Limits: limits}), event.Failed)
		checkEqual(t, "limit", stopped.Limit, limit)
		checkContains(t, "error", stopped.Error, strings.ToLower(string(limit)))
		checkEqual(t, "calls before", stopped.Usage.CallCount, 3)

		continued := node.awaitEnd(must(node.Rerun(t.Context(), adminScope, stopped.ID, "", state.Limits{}, ""))(t), event.Succeeded)
		checkEqual(t, "calls after", continued.Usage.CallCount, 2)
		checkEqual(t, "output", continued.Output, "Finished.")
	}
}

func TestTimeLimitCancelsModelCall(t *testing.T) {
	node := newFixture(t, fixtureOptions{settings: engine.Settings{Limits: state.Limits{Time: time.Second}}}, newBlockingScript(llmtest.NewGate(), "Half"))
	checkEqual(t, "limit", node.awaitEnd(node.startSquad("solo", "Go on for ever"), event.Failed).Limit, event.LimitTime)
}

const approvalSquad = `
members:
  - {role: boss, tools: [write_file, delegate], approve: [write_file]}
`

func newWriteReply(path string) modelReply {
	return newToolReply("write_file", toolArguments{"path": path, "content": "x"})
}

func TestPendingApprovalReleasesWorkerAndPersistsAcrossRestart(t *testing.T) {
	node := newFixture(t, fixtureOptions{customSquad: approvalSquad, settings: engine.Settings{Workers: 1}},
		roleScripts{"boss": llmtest.ReplyByTurn(newWriteReply("denied"), newWriteReply("a"), newWriteReply("b"), newTextReply("Done."))}.generateReply)
	run := node.startSquad("mine", "Write")
	first := node.awaitApprovals(run, 1)[0]
	node.awaitEnd(node.startSquad("solo", "Use the only worker"), event.Succeeded)
	node.Stop()
	node = node.startPeer()

	denial := event.Decision{ApprovalID: first.ApprovalID, Reason: "Not that name."}
	must(node.DecideApproval(t.Context(), adminScope, run.ID, denial))(t)
	_, err := node.DecideApproval(t.Context(), adminScope, run.ID, denial)
	checkErrorCode(t, err, errorcode.Conflict, "already denied")
	second := node.awaitApprovals(run, 1)[0]
	checkContains(t, "denial", node.getLastRequest("boss").LastContent(), "denied", "Not that name.")
	must(node.DecideApproval(t.Context(), adminScope, run.ID, event.Decision{ApprovalID: second.ApprovalID, Approved: true, ForRun: true, DecidedBy: "operator"}))(t)

	run = node.awaitEnd(run, event.Succeeded)
	if len(run.Approvals) != 3 {
		t.Fatalf("got %d approvals, expected 3, including the call covered by ForRun", len(run.Approvals))
	}
	automatic := run.Approvals[2]
	checkEqual(t, "automatic approval's status", automatic.Status, fold.ApprovalApproved)
	checkEqual(t, "automatic approval's decider", automatic.Decision.DecidedBy, "operator")
	checkContains(t, "automatic approval's input", automatic.Input, `"b"`)
	checkEqual(t, "files", node.readFile(run, "a")+node.readFile(run, "b"), "xx")
	checkEqual(t, "file count", len(must(os.ReadDir(node.getWorkspacePath(run, "")))(t)), 2)
	checkEqual(t, "model calls", len(node.listRequests("boss")), 4)
}

func TestBackgroundTaskIsKilledFromAnotherNode(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(
		newToolReply("shell", toolArguments{"command": "echo up; sleep 600", "background": true}), modelReply{Text: "Waiting.", BeforeFinish: gate.WaitUntilOpen}, newTextReply("It was killed.")))
	run := node.startSquad("coder", "Serve")
	node.allowCommands(run)
	receiveSignal(t, "the second model call", gate.Blocked)
	task := node.awaitRun(run, "output", func(run *store.Run) bool { return len(run.Tasks) == 1 && run.Tasks[0].OutputBytes > 0 }).Tasks[0]
	other := node.startPeer()

	_, err := other.KillTask(t.Context(), adminScope, run.ID, "unknown")
	checkErrorCode(t, err, errorcode.NotFound, "no task")
	killed := must(other.KillTask(t.Context(), adminScope, run.ID, task.TaskID))(t).Tasks[0]
	checkEqual(t, "status", killed.Status, event.TaskKilled)
	checkContains(t, "signal", killed.Signal, "TERM")
	gate.Open()
	checkEqual(t, "output", node.awaitEnd(run, event.Succeeded).Output, "It was killed.")
	checkContains(t, "notice", node.getLastRequest("coder").LastContent(), task.TaskID)
}

func TestDeleteSessionCancelsRunsAndRemovesRowsAndFiles(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(newWriteReply("a"), modelReply{BeforeFinish: gate.WaitUntilOpen}))
	run := node.startSquad("solo", "Write")
	receiveSignal(t, "the second model call", gate.Blocked)
	checkErrorCode(t, node.Deleter.DeleteSession(t.Context(), store.Scope{Project: "other"}, run.SessionID), errorcode.NotFound, "session")
	requireNoError(t, node.Deleter.DeleteSession(t.Context(), adminScope, run.SessionID))

	receiveSignal(t, "the model call's cancellation", gate.Disconnected)
	_, err := os.Stat(node.getWorkspacePath(run, ""))
	checkEqual(t, "workspace is removed", os.IsNotExist(err), true)
	checkEqual(t, "rows", node.countRows(`select (select count(*) from sessions) + (select count(*) from steps) + (select count(*) from journals)`), 0)
}

func TestRetentionDeletesOnlyEndedRuns(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{customSquad: pipelineSquad, settings: engine.Settings{Retention: time.Second}}, roleScripts{"reader": newBlockingScript(gate, "Reading")}.generateReply)
	activeRun := node.startSquad("mine", "Keep going")
	receiveSignal(t, "the reader", gate.Blocked)
	endedRun := node.startSquad("solo", "Be quick")
	waitUntil(t, "the old session's deletion", func() bool { return node.countRows(`select count(*) from sessions`) == 1 })

	_, err := os.Stat(node.getWorkspacePath(endedRun, ""))
	checkEqual(t, "workspace is removed", os.IsNotExist(err), true)
	checkEqual(t, "other run", must(node.Store.GetRun(t.Context(), adminScope, activeRun.ID))(t).Status, event.Running)
}

func checkNoneStreaming(t *testing.T, items []*fold.Item) {
	t.Helper()
	for _, item := range items {
		if item.Status == fold.ItemStreaming {
			t.Errorf("%s is still streaming", item.Key)
		}
	}
}
