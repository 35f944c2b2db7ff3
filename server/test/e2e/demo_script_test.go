package e2e

import (
	"slices"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestDemoRunsEverySquadUnattended(t *testing.T) {
	t.Parallel()
	// The runs mostly wait for their script, so all of them go at once.
	n := harness.Start(t, harness.Options{Args: []string{"--demo"}})
	bare := harness.Start(t, harness.Options{Args: []string{"--demo"}, Config: map[string]string{"config.yaml": "shell: {bubblewrap: no-such-program}"}})
	const firstRun = `{ runs(first: 1) { nodes { id } } }`
	showcase, bareShowcase := n.Do(firstRun, nil).Get("runs.nodes.0.id").Str, bare.Do(firstRun, nil).Get("runs.nodes.0.id").Str
	tours := map[string]string{}
	for _, squad := range []string{"standard", "solo", "coder", "researcher"} {
		tours[squad] = n.StartRun(squad, "比较 two designs")
	}

	for squad, id := range tours {
		run := n.AwaitEnd(id).Run
		if run.Status != event.Succeeded || !run.Scripted || !strings.Contains(run.Output, "scripted") || !strings.Contains(run.Output, "比较 two designs") {
			t.Errorf("%s is %s (%s) with the answer:\n%s", squad, run.Status, run.Error, run.Output)
		}
	}
	checkDemoShowcase(t, bare.AwaitEnd(bareShowcase), false)
	checkDemoShowcase(t, n.AwaitEnd(showcase), sandbox.New(t.Context(), sandbox.Settings{}).ProbeError() == nil)
}

func checkDemoShowcase(t *testing.T, state *fold.State, sandboxed bool) {
	t.Helper()
	run := state.Run
	t.Logf("the showcase took %v", run.EndedAt.Sub(run.StartedAt))
	if run.Status != event.Succeeded || len(run.Members) != 10 || len(run.Approvals) > 0 || !strings.Contains(run.Output, "```diff") {
		t.Fatalf("the run is %s (%s) with %d members and the answer:\n%s", run.Status, run.Error, len(run.Members), run.Output)
	}
	if len(run.Citations) < 5 || slices.ContainsFunc(run.Citations, func(c *event.Citation) bool { return c.OpenedBy == "" }) {
		t.Errorf("of %d citations, some were never opened", len(run.Citations))
	}
	printed := ""
	for _, call := range llmtest.ListItems(state, event.ToolCall) {
		if meant := strings.Contains(call.Tool.Input, "retention-policy.pdf"); meant != (call.Status == fold.ItemError) {
			t.Errorf("unexpected outcome: %+v", *call.Tool)
		}
		if call.Tool.Name == "task_output" {
			printed = call.Tool.Output
		}
	}
	// The script says that its audit finds four failures.
	if sandboxed && (len(run.Tasks) != 1 || strings.Count(printed, "FAIL") != 4) {
		t.Errorf("%d tasks printed:\n%s", len(run.Tasks), printed)
	}
}
