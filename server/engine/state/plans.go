package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/plan"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/fold"
)

// PlanStepID is the id of the organizer's step.
const PlanStepID = "plan"

// AddInitialSteps adds the first steps of squad: the planning step, the single member's step, or its fixed steps.
func (m *Machine) AddInitialSteps(tx *recorder.Tx, squad *definition.Squad) error {
	switch {
	case squad.Organizer != "":
		return m.addPlannedSteps(tx, squad, []plan.Step{{ID: PlanStepID, Role: squad.Organizer, Title: "Plan the work"}}, StepSpec{IsPlanning: true})
	case squad.IsSingleMember():
		return m.addPlannedSteps(tx, squad, []plan.Step{{ID: "work", Role: squad.Members[0].Role, Title: "Do the task"}}, StepSpec{})
	case squad.Leader != "":
		return m.addPlannedSteps(tx, squad, plan.AddAnswerStep(squad.Steps, squad.Leader), StepSpec{})
	default:
		return m.addPlannedSteps(tx, squad, squad.Steps, StepSpec{})
	}
}

// AddPlan adds the steps that follow the organizer's.
func (m *Machine) AddPlan(tx *recorder.Tx, squad *definition.Squad, steps []plan.Step) error {
	// A planned step whose id is PlanStepID must be renamed.
	unusedID := plan.FindUnusedID(PlanStepID, func(id string) bool {
		return id == PlanStepID || slices.ContainsFunc(steps, func(step plan.Step) bool { return step.ID == id })
	})
	steps = slices.Clone(steps)
	for i, step := range steps {
		if step.ID == PlanStepID {
			steps[i].ID = unusedID
		}
		steps[i].Needs = ReplaceIDs(step.Needs, map[string]string{PlanStepID: unusedID})
		if len(step.Needs) == 0 {
			steps[i].Needs = []string{PlanStepID}
		}
	}
	return m.addPlannedSteps(tx, squad, steps, StepSpec{OriginStepID: PlanStepID})
}

// ReplaceIDs returns a copy of ids in which each key of replacements is replaced by its value.
func ReplaceIDs(ids []string, replacements map[string]string) []string {
	ids = slices.Clone(ids)
	for i, id := range ids {
		if replacement, ok := replacements[id]; ok {
			ids[i] = replacement
		}
	}
	return ids
}

// SkipMemberSteps releases the unfinished steps of a stopped member, and advances the run.
func (m *Machine) SkipMemberSteps(ctx context.Context, tx *recorder.Tx, runBeforeStop *store.Run, member *fold.Member) error {
	for _, step := range plan.ListSteps(runBeforeStop.Run) {
		if step.Member == member.ID && !step.Ended() {
			if err := ReleaseStep(tx, step.ID); err != nil {
				return err
			}
		}
	}
	if squad := m.FindSquad(runBeforeStop); squad != nil && squad.Organizer != "" && len(plan.ListSteps(runBeforeStop.Run)) == 1 && squad.Leader != member.Role {
		if err := m.AddPlan(tx, squad, plan.AddAnswerStep(squad.Fallback, squad.Leader)); err != nil {
			return err
		}
	}
	return m.AdvanceRun(ctx, tx)
}

// AdvisorSquad is the single-member squad that executes chat turns.
var AdvisorSquad = &definition.Squad{Name: "advisor", Members: []definition.Member{{
	Role: "advisor", Name: "Advisor", Responsibilities: "Talks with the person, and starts a squad when there is work to do.",
	Instructions: `Answer questions yourself, briefly and in the person's language, when what you know and what is in this conversation is enough.
You cannot read files, search the web or run code. When a request needs that, or is a sizeable piece of work, call start_squad once. If something essential is unclear, ask one question first.
The squad gets the session's files and the last squad's answer, but not this conversation, so write its task in full: the goal, constraints, URLs, and the form and language of the result.
The person sees the squad's progress and answer in the conversation. After starting one, say so in a sentence, and do not guess at what it will find.`,
}}}

// FindSquad returns a run's squad, or nil if this node does not have it.
func (m *Machine) FindSquad(run *store.Run) *definition.Squad {
	if run.Kind == store.KindChat {
		return AdvisorSquad
	}
	return m.Catalog[run.Squad]
}

// ListSquads returns the catalog's squads, sorted by name.
func (m *Machine) ListSquads() []*definition.Squad {
	return slices.SortedFunc(maps.Values(m.Catalog), func(a, b *definition.Squad) int { return cmp.Compare(a.Name, b.Name) })
}
