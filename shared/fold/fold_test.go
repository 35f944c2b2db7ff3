package fold_test

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// foldLines folds events written as JSON, one a line.
func foldLines(t *testing.T, text string) *fold.State {
	t.Helper()
	state := fold.New("run")
	for line := range strings.Lines(strings.TrimSpace(text)) {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e, jsonutil.Lenient); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		state.Fold(e)
	}
	return state
}

func checkEqual[T comparable](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %v, expected %v", description, actual, expected)
	}
}

func TestDeltaAppendsAndContentReplaces(t *testing.T) {
	state := foldLines(t, `
		{"detail":{"role":"a","category":"STEP_OUTPUT","stepId":"s","itemId":"1","delta":"wrong"}}
		{"detail":{"role":"b","category":"STEP_OUTPUT","stepId":"s","itemId":"1","delta":"other member"}}
		{"detail":{"role":"a","category":"STEP_OUTPUT","stepId":"s","itemId":"1","content":"ri","delta":"g"}}
		{"fromTheFuture":{"role":"a"}}
		{"detail":{"role":"a","category":"STEP_OUTPUT","stepId":"s","itemId":"1","delta":"ht","done":true}}`)
	first, second := state.Items()[0], state.Items()[1]
	checkEqual(t, "text", first.Text, "right")
	checkEqual(t, "status", first.Status, fold.ItemDone)
	checkEqual(t, "last seq", first.LastSeq, 5)
	checkEqual(t, "the other member's text", second.Text, "other member")
	checkEqual(t, "the other member's status", second.Status, fold.ItemStreaming)
}

func TestStepEndClosesOnlyItsOwnItems(t *testing.T) {
	state := foldLines(t, `
		{"phase":{"role":"a","name":"step_executing","stepId":"s","stepIndex":1}}
		{"phase":{"role":"b","name":"step_executing","stepId":"s","stepIndex":1}}
		{"detail":{"role":"a","category":"TOOL_CALL","stepId":"s","itemId":"1","tool":{"name":"grep"}}}
		{"detail":{"role":"b","category":"TOOL_CALL","stepId":"s","itemId":"1","tool":{"name":"read_file","input":"{\"path\":\"a.go\"}"}}}
		{"phase":{"role":"a","name":"step_failed","stepId":"s","stepIndex":1,"message":"no model"}}`)
	checkEqual(t, "a's item", state.Items()[0].Status, fold.ItemError)
	checkEqual(t, "a's call", state.Items()[0].Tool.Status, event.ToolFailed)
	checkEqual(t, "a", state.Run.FindMember("a").Status, event.MemberFailed)
	checkEqual(t, "a's error", state.Run.FindMember("a").Error, "no model")
	checkEqual(t, "b's item", state.Items()[1].Status, fold.ItemStreaming)
	checkEqual(t, "b's activity", state.Run.FindMember("b").Activity.Argument, "a.go")
	checkEqual(t, "the current member", state.Run.CurrentMember().ID, "b")
	checkEqual(t, "phases", len(state.Run.Phases), 3)
}

func TestDiscardedItemsAreKeptButNotCounted(t *testing.T) {
	state := foldLines(t, `
		{"detail":{"role":"a","category":"AGENT_THOUGHT","stepId":"s","itemId":"1","delta":"first try"}}
		{"detail":{"role":"a","category":"AGENT_THOUGHT","stepId":"s","itemId":"1","discard":true}}
		{"detail":{"role":"a","category":"AGENT_THOUGHT","stepId":"s","itemId":"1","done":true}}
		{"detail":{"role":"a","category":"AGENT_THOUGHT","stepId":"s","itemId":"2","delta":"second try"}}`)
	checkEqual(t, "status", state.Items()[0].Status, fold.ItemDiscarded)
	checkEqual(t, "thoughts", state.Run.Thoughts, 1)
}

func TestUsageSumsOverDescendantsAndUnknownCostIsNil(t *testing.T) {
	run := foldLines(t, `
		{"member":{"role":"helper","parent":"lead","call":{"stepId":"s","itemId":"c"}}}
		{"usage":{"role":"lead","callId":"1","inputTokens":10,"costUsd":0.5}}
		{"usage":{"role":"helper","callId":"1","inputTokens":5}}`).Run
	skew := run.BuildTree()[0]
	checkEqual(t, "root", skew.ID, "lead")
	checkEqual(t, "own tokens", skew.Usage.Tokens(), 10)
	checkEqual(t, "own cost", *skew.Usage.CostUSD(), 0.5)
	checkEqual(t, "subtree's tokens", skew.TotalUsage.Tokens(), 15)
	checkEqual(t, "run's cost", run.Usage.CostUSD(), nil)
	checkEqual(t, "card", run.ListMembersCreatedBy(event.BuildItemKey("lead", "s", event.ToolCall, "c"))[0].ID, "helper")
}

func TestMarksAreBoundedAndSpanTheRun(t *testing.T) {
	state, start := fold.New("run"), time.Unix(1e9, 0)
	for i := range 5000 {
		state.Fold(event.Event{At: start.Add(time.Duration(i) * time.Second), Detail: &event.Detail{
			Actor: event.Actor{Role: "a"}, Category: event.ToolCall, StepID: "s", ItemID: time.Duration(i).String(),
		}})
	}
	marks := state.Run.FindMember("a").ToolMarks.Times
	if len(marks) > 64 || !marks[0].Equal(start) || marks[len(marks)-1].Sub(start) < 4800*time.Second {
		t.Errorf("%d marks from %v to %v", len(marks), marks[0], marks[len(marks)-1])
	}
}

func TestMainArgument(t *testing.T) {
	for input, expected := range map[string]string{
		`{"content":"x","path":"a.go"}`:      "a.go",
		`{"path":".","pattern":"TODO"}`:      "TODO",
		`{"path":"a.go","content":"cut of`:   "a.go",
		`{"count":3,"city":"Oslo\n Bergen"}`: "Oslo Bergen",
		`not JSON`:                           "",
	} {
		checkEqual(t, input, fold.GetMainArgument(input), expected)
	}
}

func TestTaskOutputFromNonOwnerCreatesMember(t *testing.T) {
	state := foldLines(t, `
		{"task":{"role":"a","taskId":"t"}}
		{"detail":{"role":"b","category":"LOG","stepId":"task:t","itemId":"output","delta":"x"}}`)
	checkEqual(t, "whether the item has a member", state.Run.FindMember(state.Items()[0].Member) != nil, true)
}
