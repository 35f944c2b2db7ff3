package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// sendDuplicates calls mutate concurrently on all nodes and then once more, and checks that every call returns the same run.
func sendDuplicates(t *testing.T, nodes []*fixture, mutate func(*fixture) (*store.Run, error)) *store.Run {
	t.Helper()
	const requestCount = 6
	runs, errs := make([]*store.Run, requestCount), make([]error, requestCount)
	var requests sync.WaitGroup
	for i := range requestCount {
		requests.Go(func() { runs[i], errs[i] = mutate(nodes[i%len(nodes)]) })
	}
	requests.Wait()
	retried := must(mutate(nodes[0]))(t)
	for i, run := range runs {
		requireNoError(t, errs[i])
		checkEqual(t, "duplicate's run ID", run.ID, retried.ID)
	}
	return retried
}

func TestDuplicateRequestsStartOneRun(t *testing.T) {
	r := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(newTextReply("Done.")))
	nodes := []*fixture{r, r.startPeer()}
	checkCounts := func(runCount, sessionCount, workspaceCount int) {
		t.Helper()
		checkEqual(t, "run count", r.countRows(`select count(*) from runs`), runCount)
		checkEqual(t, "model call count", len(r.model.Requests()), runCount)
		checkEqual(t, "session count", r.countRows(`select count(*) from sessions`), sessionCount)
		checkEqual(t, "workspace count", len(must(os.ReadDir(filepath.Join(r.options.dataDir, "workspaces")))(t)), workspaceCount)
	}
	first := r.awaitEnd(sendDuplicates(t, nodes, func(node *fixture) (*store.Run, error) {
		return node.StartRun(t.Context(), adminScope, state.StartRunParams{Squad: "solo", Prompt: "Count", IdempotencyKey: "start"})
	}), event.Succeeded)
	checkCounts(1, 1, 1)
	r.awaitEnd(sendDuplicates(t, nodes, func(node *fixture) (*store.Run, error) {
		return node.Rerun(t.Context(), adminScope, first.ID, "work", state.Limits{}, "rerun")
	}), event.Succeeded)
	checkCounts(2, 1, 2)
	r.awaitEnd(sendDuplicates(t, nodes, func(node *fixture) (*store.Run, error) {
		return node.SendMessage(t.Context(), adminScope, "", "Hello", "message")
	}), event.Succeeded)
	checkCounts(3, 2, 2)
}

func TestDuplicateSteeringSendsOneMessage(t *testing.T) {
	gate := llmtest.NewGate()
	r := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(modelReply{Text: "In English.", BeforeFinish: gate.WaitUntilOpen}, newTextReply("En français.")))
	run := r.startSquad("solo", "Summarise")
	receiveSignal(t, "the model call", gate.Blocked)
	steer := func(node *fixture) (*store.Run, error) {
		return node.SteerMember(t.Context(), adminScope, run.ID, "assistant", "Use French", "steer")
	}
	sendDuplicates(t, []*fixture{r}, steer)
	gate.Open()
	checkEqual(t, "log", r.readLogText(r.awaitEnd(run, event.Succeeded)), "Use French")
	checkEqual(t, "status for a retry after the run ended", must(steer(r))(t).Status, event.Succeeded)
}

func TestIdempotencyKeyIsBoundToArgumentsAndProject(t *testing.T) {
	r := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(newTextReply("Done.")))
	startRun := func(project, prompt, key string) (*store.Run, error) {
		return r.StartRun(t.Context(), store.Scope{Project: project}, state.StartRunParams{Squad: "solo", Prompt: prompt, IdempotencyKey: key})
	}
	_, err := startRun("a", "", "key")
	checkErrorCode(t, err, errorcode.Invalid, "empty")
	checkEqual(t, "project", must(startRun("a", "Count", "key"))(t).Project, "a")
	checkEqual(t, "project", must(startRun("b", "Count", "key"))(t).Project, "b")
	_, err = startRun("a", "Another task", "key")
	checkErrorCode(t, err, errorcode.Conflict, "idempotencyKey")
	_, err = startRun("a", "Count", strings.Repeat("k", 201))
	checkErrorCode(t, err, errorcode.Invalid, "the limit is 200")
}
