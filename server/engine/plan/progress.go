package plan

import (
	"cmp"
	"slices"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// Progress is the scheduling state of a run's steps.
type Progress struct {
	// Ready holds the waiting steps whose dependencies have ended.
	Ready []*fold.Step
	// Failed is the failed step with the lowest index. If it is set, no step is ready; executing steps may finish, so that a
	// rerun can reuse their outputs.
	Failed *fold.Step
	// IsFinished is true if no step is executing or ready.
	IsFinished bool
}

// ComputeProgress returns the scheduling state of run. A stopped step does not block its dependents.
func ComputeProgress(run *fold.Run) Progress {
	var progress Progress
	steps, hasActiveStep := ListSteps(run), false
	ended := map[string]bool{}
	for _, step := range steps {
		ended[step.ID] = step.Ended()
		hasActiveStep = hasActiveStep || step.Status == event.MemberWorking
		if step.Status == event.MemberFailed {
			progress.Failed = cmp.Or(progress.Failed, step)
		}
	}
	for _, step := range steps {
		blocked := slices.ContainsFunc(step.Needs, func(id string) bool { return !ended[id] })
		if step.Status == event.MemberWaiting && !blocked && progress.Failed == nil {
			progress.Ready = append(progress.Ready, step)
		}
	}
	progress.IsFinished = !hasActiveStep && len(progress.Ready) == 0
	return progress
}

// ListSteps returns the steps of run's squad sorted by index, excluding those that an external program reports for its
// sub-agents. The last step's output is the run's answer.
func ListSteps(run *fold.Run) []*fold.Step {
	steps := slices.DeleteFunc(slices.Clone(run.Steps), func(step *fold.Step) bool {
		return run.FindMember(step.Member).Source != event.SourceStandard
	})
	slices.SortFunc(steps, func(a, b *fold.Step) int { return cmp.Compare(a.Index, b.Index) })
	return steps
}

// FindStep returns the element of ListSteps with id, or nil.
func FindStep(run *fold.Run, id string) *fold.Step {
	for _, step := range ListSteps(run) {
		if step.ID == id {
			return step
		}
	}
	return nil
}

// FindDependents returns the ids of the steps that satisfy match, and of their transitive dependents.
func FindDependents(run *fold.Run, match func(*fold.Step) bool) map[string]bool {
	steps, dependentIDs := ListSteps(run), map[string]bool{}
	for changed := true; changed; {
		changed = false
		for _, step := range steps {
			if !dependentIDs[step.ID] && (match(step) || slices.ContainsFunc(step.Needs, func(id string) bool { return dependentIDs[id] })) {
				dependentIDs[step.ID], changed = true, true
			}
		}
	}
	return dependentIDs
}
