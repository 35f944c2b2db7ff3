package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/engine/plan"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

var roles = []string{"searcher", "writer", "leader"}

func formatSteps(steps []plan.Step) string {
	var parts []string
	for _, step := range steps {
		parts = append(parts, fmt.Sprintf("%s:%s%v", step.ID, step.Role, step.Needs))
	}
	return strings.Join(parts, " ")
}

var parseCases = map[string]string{
	`{"steps":[]}`: "",
	`{"steps":[{"id":"b","role":"writer","needs":["A","a"]},{"id":"a","role":" Searcher"}]}`:                    "a:searcher[] b:writer[a]",
	"My {plan} [1]:\n```json\n[{\"role\":\"searcher\"},{\"role\":\"writer\",\"needs\":[1]}]\n```":               "1:searcher[] 2:writer[1]",
	`{"plan":{"steps":[{"id":"look up","role":"searcher"},{"id":2,"role":"writer","depends_on":["look up"]}]}}`: "look-up:searcher[] 2:writer[look-up]",

	`I will search first.`:                                                                "no plan was found",
	`{"steps":[{"id":"a","role":"writer"}`:                                                "no plan was found",
	`{"steps":[{"id":"a"}]}`:                                                              "step 1 has no role",
	`{"steps":[{"id":"a","role":"cook"}]}`:                                                `no member has the role "cook"`,
	`{"steps":[{"id":"a/b","role":"writer"}]}`:                                            `the step id "a/b" must be`,
	`[{"id":"a","role":"writer"},{"id":"A","role":"writer"}]`:                             `two steps have the id "A"`,
	`[{"id":"a","role":"writer","needs":["z"]}]`:                                          `needs "z", which is not a step`,
	`[{"id":"a","role":"writer","needs":["b"]},{"id":"b","role":"writer","needs":["a"]}]`: "cycle: a needs b needs a",
	"[" + strings.Repeat(`{"role":"writer"},`, plan.MaxSteps) + `{"role":"writer"}]`:      "the limit is 50",
}

func TestParse(t *testing.T) {
	for text, expected := range parseCases {
		steps, err := plan.Parse(text, roles)
		if err == nil && formatSteps(steps) != expected || err != nil && (expected == "" || !strings.Contains(err.Error(), expected)) {
			t.Errorf("Parse(%.80q) = %q, %v; expected %q", text, formatSteps(steps), err, expected)
		}
	}
}

// FuzzParse checks that every accepted plan can be scheduled to completion.
func FuzzParse(f *testing.F) {
	for text := range parseCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		steps, err := plan.Parse(text, roles)
		if err != nil {
			return
		}
		steps = plan.AddAnswerStep(steps, "leader")
		state := newPlannedState(t, steps)
		for range steps {
			ready := plan.ComputeProgress(state.Run).Ready
			if len(ready) == 0 {
				t.Fatalf("plan %s has no ready step", formatSteps(steps))
			}
			applyPhase(state, ready[0].ID, event.StepCompleted)
		}
		if !plan.ComputeProgress(state.Run).IsFinished {
			t.Fatalf("plan %s is not finished after all steps completed", formatSteps(steps))
		}
	})
}

func newPlannedState(t *testing.T, steps []plan.Step) *fold.State {
	t.Helper()
	state := fold.New("run")
	for i, member := range plan.AssignMembers(steps, roles) {
		actor := event.Actor{Role: steps[i].Role, Member: member}
		step := event.Event{Step: &event.Step{Actor: actor, StepID: steps[i].ID, StepIndex: i + 1, Title: steps[i].Title, Needs: steps[i].Needs}}
		if err := step.Validate(); err != nil {
			t.Fatal(err)
		}
		state.Fold(event.Event{Member: &event.Member{Actor: actor, Source: event.SourceStandard}}, step)
	}
	return state
}

func applyPhase(state *fold.State, id, phase string) {
	actor := state.Run.FindMember(plan.FindStep(state.Run, id).Member).Actor()
	state.Fold(event.Event{Phase: &event.Phase{Actor: actor, StepID: id, Name: phase}})
}

var forkJoinSteps = []plan.Step{
	{ID: "a", Role: "searcher"},
	{ID: "b", Role: "searcher"},
	{ID: "c", Role: "writer", Needs: []string{"a", "b"}},
	{ID: "d", Role: "searcher", Needs: []string{"c"}},
}

func TestAssignMembersReusesMemberOnlyForSequentialSteps(t *testing.T) {
	if actual, expected := plan.AssignMembers(forkJoinSteps, roles), []string{"searcher", "searcher-2", "writer", "searcher"}; !slices.Equal(actual, expected) {
		t.Errorf("members = %v, expected %v", actual, expected)
	}
}

func TestAddAnswerStep(t *testing.T) {
	for expected, steps := range map[string][]plan.Step{
		"answer:leader[]":                         nil,
		"answer:writer[] answer-2:leader[answer]": {{ID: "answer", Role: "writer"}},
		"a:writer[] sum:leader[a]":                {{ID: "a", Role: "writer"}, {ID: "sum", Role: "leader"}},
	} {
		if actual := formatSteps(plan.AddAnswerStep(steps, "leader")); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

func TestComputeProgress(t *testing.T) {
	var state *fold.State
	checkProgress := func(expectedReady string, expectedFinished bool) {
		t.Helper()
		progress, ids := plan.ComputeProgress(state.Run), ""
		for _, step := range progress.Ready {
			ids += step.ID
		}
		if ids != expectedReady || progress.IsFinished != expectedFinished {
			t.Errorf("Ready = %q, IsFinished = %v; expected %q, %v", ids, progress.IsFinished, expectedReady, expectedFinished)
		}
	}

	state = newPlannedState(t, forkJoinSteps)
	checkProgress("ab", false)
	applyPhase(state, "a", event.StepCompleted)
	checkProgress("b", false)
	state.Fold(event.Event{Stop: &event.Stop{Actor: event.Actor{Role: "searcher", Member: "searcher-2"}, Status: event.MemberStopped}})
	checkProgress("c", false)
	// The steps of an external program's sub-agent do not affect scheduling.
	state.Fold(event.Event{Phase: &event.Phase{Actor: event.Actor{Role: "helper"}, StepID: "a", Name: event.StepFailed}})
	checkProgress("c", false)

	state = newPlannedState(t, forkJoinSteps)
	applyPhase(state, "b", event.StepExecuting)
	applyPhase(state, "a", event.StepFailed)
	checkProgress("", false)
	applyPhase(state, "b", event.StepCompleted)
	checkProgress("", true)
}
