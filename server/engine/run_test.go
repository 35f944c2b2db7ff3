package engine_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

func formatSteps(run *store.Run) string {
	var steps []string
	for _, step := range plan.ListSteps(run.Run) {
		steps = append(steps, fmt.Sprintf("%d:%s@%s", step.Index, step.ID, step.Member))
	}
	return strings.Join(steps, " ")
}

func TestSoloSquadMakesNoExtraCallsOrFiles(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(
		newToolReply("write_file", toolArguments{"path": "a.txt", "content": "kept"}),
		modelReply{Thinking: "It is saved.", Text: "Done."},
	))
	queued := node.startSquad("Solo", "Write a.txt")
	checkEqual(t, "first status", queued.Status, event.Queued)
	run := node.awaitEnd(queued, event.Succeeded)

	checkEqual(t, "output", run.Output, "Done.")
	checkEqual(t, "title", run.Title, "Write a.txt")
	checkEqual(t, "members, calls, thoughts", [3]int{len(run.Members), run.ToolCalls, run.Thoughts}, [3]int{1, 1, 1})
	checkEqual(t, "model calls", len(node.model.Requests()), 2)
	checkEqual(t, "prompt", node.model.Requests()[0].Prompt(), "Write a.txt")
	checkEqual(t, "tools", len(node.model.Requests()[0].Tools), 5)
	checkEqual(t, "files", len(must(os.ReadDir(node.getWorkspacePath(run, "")))(t)), 1)
	checkEqual(t, "a.txt", node.readFile(run, "a.txt"), "kept")
	checkEqual(t, "journal rows after the run ended", node.countRows(`select count(*) from journals`), 0)
}

func TestStartRunValidatesParams(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, roleScripts{}.generateReply)
	session := must(node.Store.Sessions.Create(t.Context(), adminScope, "other", ""))(t)
	for _, c := range []struct {
		params       state.StartRunParams
		code         errorcode.Code
		expectedText string
	}{
		{state.StartRunParams{Prompt: " \n"}, errorcode.Invalid, "the task is empty"},
		{state.StartRunParams{Prompt: strings.Repeat("x", event.MaxPromptBytes+1)}, errorcode.LimitExceeded, "the limit is"},
		{state.StartRunParams{Prompt: "x", Squad: "nobody"}, errorcode.Invalid, "coder, researcher, solo, standard"},
		{state.StartRunParams{Prompt: "x", Limits: state.Limits{Turns: -1}}, errorcode.Invalid, "positive"},
		{state.StartRunParams{Prompt: "x", Title: strings.Repeat("x", event.MaxLineBytes+1)}, errorcode.Invalid, "title"},
		{state.StartRunParams{Prompt: "x", SessionID: session.ID}, errorcode.NotFound, "session"},
	} {
		_, err := node.StartRun(t.Context(), store.Scope{Project: "default"}, c.params)
		checkErrorCode(t, err, c.code, c.expectedText)
	}
	workspaceEntries, _ := os.ReadDir(node.options.dataDir + "/workspaces")
	checkEqual(t, "remaining workspace count", len(workspaceEntries), 0)
}

func TestStandardSquadExecutesIndependentStepsConcurrently(t *testing.T) {
	gate := llmtest.NewGate()
	var searcherCount atomic.Int32
	node := newFixture(t, fixtureOptions{}, roleScripts{
		"organizer": newPlanScript(newStepArguments("draft", "writer", "eu", "us"), newStepArguments("eu", "searcher"), newStepArguments("us", "searcher")),
		"searcher": func(req modelRequest) modelReply {
			if searcherCount.Add(1) == 2 {
				gate.Open()
			}
			return modelReply{Text: "Found for " + req.Prompt()[strings.LastIndex(req.Prompt(), " ")+1:], BeforeFinish: gate.WaitUntilOpen}
		},
	}.generateReply)
	run := node.awaitEnd(node.startSquad("", "Compare the rules"), event.Succeeded)

	checkEqual(t, "steps", formatSteps(run), "1:plan@organizer 2:eu@searcher 3:us@searcher-2 4:draft@writer 5:answer@leader")
	checkEqual(t, "members", len(run.Members), 5)
	checkEqual(t, "output", run.Output, "From the leader.")
	checkEqual(t, "saved output", node.readFile(run, "tasks/03_searcher/output.md"), "Found for us")
	checkEqual(t, "organizer's calls", len(node.listRequests("organizer")), 1)
	checkContains(t, "writer's prompt", node.getLastRequest("writer").Prompt(), "Compare the rules", "Found for eu", "Found for us", "Instructions for draft")
	for _, m := range run.Members {
		checkEqual(t, m.ID, m.Status, event.MemberDone)
	}
}

func TestInvalidPlanIsRetriedOnce(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, roleScripts{"organizer": func(req modelRequest) modelReply {
		switch isRetry := req.TurnIndex() > 0; {
		case strings.Contains(req.Prompt(), "hopeless"):
			return newTextReply("I would rather not.")
		case isRetry:
			return newTextReply("Here:\n```json\n{\"steps\":[{\"id\":\"plan\",\"role\":\"Analyst\"}]}\n```")
		default:
			return newPlanScript(newStepArguments("a", "astronaut"))(req)
		}
	}}.generateReply)

	run := node.awaitEnd(node.startSquad("standard", "mendable"), event.Succeeded)
	checkEqual(t, "steps", formatSteps(run), "1:plan@organizer 2:plan-2@analyst 3:answer@leader")
	checkContains(t, "retry prompt", node.getLastRequest("organizer").LastContent(), `"astronaut"`)

	run = node.awaitEnd(node.startSquad("standard", "hopeless"), event.Succeeded)
	checkEqual(t, "steps", formatSteps(run), "1:plan@organizer 2:sources@searcher 3:analysis@analyst 4:draft@writer 5:review@reviewer 6:answer@leader")
	checkContains(t, "log", node.readLogText(run), "default plan")
	checkEqual(t, "organizer's calls", len(node.listRequests("organizer")), 4)
}

func generateRejectingReview(req modelRequest) modelReply {
	if req.HasTool("send_back") {
		return newToolReply("send_back", toolArguments{"feedback": "Cite the page."})
	}
	return newTextReply("Still weak.")
}

func TestReviewAddsAtMostTwoRevisions(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, roleScripts{
		"organizer": newPlanScript(newStepArguments("draft", "writer"), newStepArguments("review", "reviewer", "draft")),
		"writer":    llmtest.ReplyInSequence(newTextReply("Draft one"), newTextReply("Draft two"), newTextReply("Draft three")),
		"reviewer":  generateRejectingReview,
	}.generateReply)
	run := node.awaitEnd(node.startSquad("standard", "Report"), event.Succeeded)

	checkEqual(t, "steps", formatSteps(run), "1:plan@organizer 2:draft@writer 3:review@reviewer 4:revision@writer 5:recheck@reviewer "+
		"6:revision-2@writer 7:recheck-2@reviewer 8:answer@leader")
	checkContains(t, "revision's prompt", node.listRequests("writer")[1].Prompt(), "Draft one", "Cite the page.", "Instructions for draft")
	final := node.getLastRequest("leader").Prompt()
	checkContains(t, "leader's prompt", final, "Draft three", "Still weak.")
	checkEqual(t, "leader's prompt contains the first draft", strings.Contains(final, "Draft one"), false)

	rerun := must(node.Rerun(t.Context(), adminScope, run.ID, "review", state.Limits{}, ""))(t)
	checkEqual(t, "steps of a rerun from the review", formatSteps(rerun), "1:plan@organizer 2:draft@writer 3:review@reviewer 4:answer@leader")
	checkEqual(t, "its leader's needs", strings.Join(plan.FindStep(rerun.Run, "answer").Needs, " "), "draft review")
	node.awaitEnd(rerun, event.Succeeded)
}

const pipelineSquad = `
members:
  - {role: reader, tools: [read_file, write_file]}
  - {role: writer}
steps:
  - {id: read, role: reader}
  - {id: write, role: writer, needs: [read]}
`

func TestRerunReusesFinishedStepsWithTheirSources(t *testing.T) {
	node := newFixture(t, fixtureOptions{customSquad: pipelineSquad}, roleScripts{
		"reader": llmtest.ReplyByTurn(newToolReply("write_file", toolArguments{"path": "rules.txt", "content": "Rule 1"}), newToolReply("read_file", toolArguments{"path": "rules.txt"}), newTextReply("It has one rule.")),
		"writer": llmtest.ReplyInSequence(llmtest.NewErrorReply(http.StatusUnauthorized, "Incorrect API key"), newTextReply("See [rules](rules.txt) and [more](https://example.org/more).")),
	}.generateReply)
	failed := node.awaitEnd(node.startSquad("mine", "Summarise"), event.Failed)
	checkContains(t, "error", failed.Error, "Incorrect API key")

	_, err := node.Rerun(t.Context(), adminScope, failed.ID, "nope", state.Limits{}, "")
	checkErrorCode(t, err, errorcode.Invalid, "read, write")
	run := node.awaitEnd(must(node.Rerun(t.Context(), adminScope, failed.ID, "", state.Limits{}, ""))(t), event.Succeeded)

	checkEqual(t, "rerun of", run.RerunOf, failed.ID)
	checkEqual(t, "reader's calls", len(node.listRequests("reader")), 3)
	checkEqual(t, "billed call count", run.Usage.CallCount, 1)
	checkEqual(t, "file", node.readFile(run, "rules.txt"), "Rule 1")
	checkContains(t, "writer's prompt", node.getLastRequest("writer").Prompt(), "It has one rule.")
	if len(run.Citations) != 2 {
		t.Fatalf("citations = %v", run.Citations)
	}
	checkEqual(t, "verified citation's call", must(node.Store.GetItem(t.Context(), adminScope, run.Run, run.Citations[0].OpenedBy))(t).Tool.Name, "read_file")
	checkEqual(t, "flagged citation's call", run.Citations[1].OpenedBy, "")
}

func TestFollowUpStartsWithEarlierFilesAndAnswer(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyInSequence(
		newToolReply("write_file", toolArguments{"path": "AGENTS.md", "content": "Always use tabs."}), newTextReply("The total is 42."), newTextReply("Doubled.")))
	first := node.awaitEnd(node.startSquad("solo", "Add it up"), event.Succeeded)
	second := node.awaitEnd(node.startRun(state.StartRunParams{Squad: "solo", Prompt: "Double it", SessionID: first.SessionID}), event.Succeeded)

	request := node.getLastRequest("assistant")
	checkContains(t, "prompt", request.Prompt(), "Double it", "Add it up", "The total is 42.")
	checkContains(t, "instructions", request.SystemPrompt(), "Always use tabs.")
	checkEqual(t, "log", node.readLogText(second), "Following AGENTS.md (16 bytes).")
	checkEqual(t, "file", node.readFile(second, "AGENTS.md"), "Always use tabs.")
}

func TestAdvisorReceivesHistoryAndStartsSquad(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, roleScripts{"advisor": llmtest.ReplyInSequence(
		newTextReply("Which year?"), newToolReply("start_squad", toolArguments{"task": "Sum up 2025", "squad": "solo"}), newTextReply("Started."), newTextReply("It is done."),
	)}.generateReply)
	first := node.awaitEnd(must(node.SendMessage(t.Context(), adminScope, "", "Sum up the year", ""))(t), event.Succeeded)
	checkEqual(t, "kind and reply", string(first.Kind)+" "+first.Output, "CHAT Which year?")
	node.awaitEnd(must(node.SendMessage(t.Context(), adminScope, first.SessionID, "2025", ""))(t), event.Succeeded)
	checkEqual(t, "conversation", fmt.Sprint(node.listRequests("advisor")[1].Messages[1:]), "[{user Sum up the year} {assistant Which year?} {user 2025}]")

	started := must(node.Store.ListRuns(t.Context(), adminScope, store.RunFilter{}, pagination.Page{First: 10}))(t).Nodes
	if len(started) != 1 || started[0].SessionID != first.SessionID || started[0].Task != "Sum up 2025" {
		t.Fatalf("started %+v", started)
	}
	node.awaitEnd(started[0], event.Succeeded)
	node.awaitEnd(must(node.SendMessage(t.Context(), adminScope, first.SessionID, "Well?", ""))(t), event.Succeeded)
	checkContains(t, "later turn", node.getLastRequest("advisor").Body, "From the assistant.")
}

func TestManyRunsExecuteConcurrently(t *testing.T) {
	const runCount = 200
	gate := llmtest.NewGate()
	var activeCount atomic.Int32
	node := newFixture(t, fixtureOptions{}, func(modelRequest) modelReply {
		if activeCount.Add(1) == runCount {
			gate.Open()
		}
		return modelReply{Text: "Done.", BeforeFinish: gate.WaitUntilOpen}
	})
	var runs []*store.Run
	for range runCount {
		runs = append(runs, node.startSquad("solo", "Wait for the others"))
	}
	for _, run := range runs {
		node.awaitEnd(run, event.Succeeded)
	}
	checkEqual(t, "model calls", len(node.model.Requests()), runCount)
}

func TestSubprocessBackendExecutesStep(t *testing.T) {
	node := newFixture(t, fixtureOptions{customSquad: `
members:
  - role: outsider
    backend:
      format: squadwatch
      command:
        - printf
        - '%s\n'
        - '{"member":{"role":"main"}}'
        - '{"member":{"role":"scout","parent":"main"}}'
        - '{"phase":{"role":"scout","name":"step_failed","stepId":"look"}}'
        - '{"answer":{"text":"From outside."}}'
        - '{"status":{"status":"SUCCEEDED"}}'
  - role: writer
steps:
  - role: outsider
  - {role: writer, needs: [outsider]}
`}, roleScripts{}.generateReply)
	run := node.awaitEnd(node.startSquad("mine", "Report"), event.Succeeded)
	checkEqual(t, "members", len(run.Members), 3)
	checkContains(t, "writer's prompt", node.getLastRequest("writer").Prompt(), "From outside.")
}
