package worker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const (
	maxRevisions = 2
	// revisionPrefix starts the output of a review that requests a revision.
	revisionPrefix       = "**Sent back for revision.**\n\n"
	revisionInstructions = "\n\nA review has sent your draft back. Deal with each of its points, and give the whole text again."
)

type sendBackArguments struct {
	Feedback string `json:"feedback" jsonschema:"Each fault, where it is and how to fix it."`
}

var sendBackTool = loop.Tool{
	Name: definition.SendBackTool, Resumable: true,
	Description: "Send the draft back to its author, and review it again afterwards. This ends your work on this draft.",
	Parameters:  loop.GenerateSchema[sendBackArguments](),
	Run: func(_ context.Context, call loop.Call) (loop.ToolResult, error) {
		input, err := loop.DecodeArguments[sendBackArguments](call.Input)
		if err != nil || strings.TrimSpace(input.Feedback) == "" {
			return loop.ToolResult{}, errors.New("feedback must be a text that says what to fix")
		}
		return loop.ToolResult{Text: revisionPrefix + input.Feedback, IsFinal: true}, nil
	},
}

// findDraftStep returns the step under review, which is this step's last dependency, or nil if it cannot be repeated.
func (a *attempt) findDraftStep(run *fold.Run) *fold.Step {
	for _, step := range slices.Backward(plan.ListSteps(run)) {
		if !slices.Contains(a.step.Needs, step.ID) {
			continue
		}
		if a.spec.OriginStepID == state.PlanStepID && step.ID == state.PlanStepID || run.FindMember(step.Member).HasStopEvent {
			return nil
		}
		return step
	}
	return nil
}

func (a *attempt) canRequestRevision(reviewer *member) bool {
	return reviewer.spec.Tools.IncludesTool(definition.SendBackTool) && a.spec.RevisionCount < maxRevisions && a.findDraftStep(a.run.Run) != nil
}

func (a *attempt) runReview(ctx context.Context, reviewer *member) (stepResult, error) {
	output, err := a.runAgent(ctx, reviewer, conversation{prompt: a.buildPrompt(), tools: []loop.Tool{sendBackTool}})
	if !strings.HasPrefix(output, revisionPrefix) {
		return stepResult{output: output}, err
	}
	return stepResult{output: output, events: []event.Event{state.NewCompleteItem(a.step.Actor, a.StepID, event.StepOutput, output)}, addFollowingSteps: a.addRevision}, nil
}

// addRevision adds a step that revises the draft and one that reviews the revision. Waiting dependents are changed to depend
// on the new steps, and are reindexed after them.
func (a *attempt) addRevision(tx *recorder.Tx) error {
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	draft := a.findDraftStep(run.Run)
	if draft == nil {
		return nil
	}
	draftSpec, err := a.worker.Machine.Encryptor.DecryptJSON[state.StepSpec](a.storedSteps[draft.ID].EncryptedSpec)
	if err != nil {
		return err
	}
	isIDUsed := func(id string) bool { return plan.FindStep(run.Run, id) != nil }
	revision, recheck := state.DescribeStep(run.Run, draft), a.step
	revision.StepID, revision.Title = plan.FindUnusedID("revision", isIDUsed), "Revise the draft"
	recheck.StepID, recheck.Title = plan.FindUnusedID("recheck", isIDUsed), "Review the revision"
	successors := map[string]string{draft.ID: revision.StepID, a.StepID: recheck.StepID}
	revision.Needs = append(slices.Clip(draft.Needs), draft.ID, a.StepID)
	recheck.Needs = append(state.ReplaceIDs(a.step.Needs, successors), a.StepID)

	// The new steps and the review's dependents reuse the dependents' indexes, plus two new ones.
	dependentIDs := plan.FindDependents(run.Run, func(step *fold.Step) bool { return step.ID == a.StepID })
	reindexedSteps, indexes := []*event.Step{&revision, &recheck}, []int{}
	steps := plan.ListSteps(run.Run)
	for _, step := range steps {
		if dependentIDs[step.ID] && step.Status == event.MemberWaiting {
			copied := state.DescribeStep(run.Run, step)
			copied.Needs = state.ReplaceIDs(step.Needs, successors)
			reindexedSteps, indexes = append(reindexedSteps, &copied), append(indexes, step.Index)
		}
	}
	for i, index := range append(indexes, len(steps)+1, len(steps)+2) {
		reindexedSteps[i].StepIndex = index
	}

	instructions := strings.TrimSuffix(draftSpec.Instructions, revisionInstructions) + revisionInstructions
	if err := a.worker.Machine.AddStep(tx, revision, state.StepSpec{Instructions: instructions, OriginStepID: a.StepID, ReplacedStepID: draft.ID}); err != nil {
		return err
	}
	err = a.worker.Machine.AddStep(tx, recheck, state.StepSpec{Instructions: a.spec.Instructions, OriginStepID: a.StepID, ReplacedStepID: a.StepID, RevisionCount: a.spec.RevisionCount + 1})
	for i := 2; i < len(reindexedSteps) && err == nil; i++ {
		err = tx.Append(event.Event{Step: reindexedSteps[i]})
	}
	return err
}
