package state

import (
	"context"
	"errors"
	"fmt"

	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/plan"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/process"
	"squadwatch/shared/event"
)

// A StepSpec is the part of a step's definition that is not in the log.
type StepSpec struct {
	Instructions string `json:"Instructions"`
	IsPlanning   bool   `json:"Planning"`
	// OriginStepID is the step that added this one, and ReplacedStepID the one that it repeats.
	OriginStepID   string `json:"Origin"`
	ReplacedStepID string `json:"Replaces"`
	// RevisionCount is the number of revisions that precede this review.
	RevisionCount int `json:"SentBack"`
}

// isSuperseded reports whether a write was rejected because its run or attempt has ended.
func isSuperseded(err error) bool {
	return errors.Is(err, store.ErrFenced) || errors.Is(err, store.ErrRunEnded) || errors.Is(err, store.ErrNoRun)
}

// addPlannedSteps adds steps in order, with their members. Their specs are copies of base.
func (m *Machine) addPlannedSteps(tx *recorder.Tx, squad *definition.Squad, steps []plan.Step, base StepSpec) error {
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	existingCount := len(plan.ListSteps(run.Run))
	for i, memberID := range plan.AssignMembers(steps, squad.Roles()) {
		step := steps[i]
		description := m.describeMember(squad.FindMember(step.Role), memberID)
		if err := tx.Append(event.Event{Member: description}); err != nil {
			return err
		}
		base.Instructions = step.Instructions
		declaration := event.Step{Actor: description.Actor, StepID: step.ID, StepIndex: existingCount + i + 1, Title: step.Title, Needs: step.Needs}
		if err := m.AddStep(tx, declaration, base); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) describeMember(spec *definition.Member, id string) *event.Member {
	description := spec.NewEvent(id)
	if model, err := m.Models.GetModel(spec.Model); err == nil && spec.Backend == nil {
		description.Model = model.ID()
	}
	return description
}

// AddStep stores spec encrypted, and appends the event that declares step.
func (m *Machine) AddStep(tx *recorder.Tx, step event.Step, spec StepSpec) error {
	if err := insertStep(tx, step.StepID, m.Encryptor.EncryptJSON(spec)); err != nil {
		return err
	}
	return tx.Append(event.Event{Step: &step})
}

// AdvanceRun dispatches the steps that have become ready, or ends a run that has none left.
func (m *Machine) AdvanceRun(ctx context.Context, tx *recorder.Tx) error {
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	progress, steps := plan.ComputeProgress(run.Run), plan.ListSteps(run.Run)
	last := steps[len(steps)-1]
	switch {
	case !progress.IsFinished:
		var ready []string
		for _, step := range progress.Ready {
			ready = append(ready, step.ID)
		}
		return m.DispatchSteps(ctx, tx, ready...)
	case progress.Failed != nil:
		return EndRun(tx, event.StatusChange{Status: event.Failed, Error: progress.Failed.Error})
	case last.Status != event.MemberDone:
		reason := fmt.Sprintf("%s was stopped before giving the answer", run.FindMember(last.Member).Name)
		return EndRun(tx, event.StatusChange{Status: event.Cancelled, Error: reason})
	default:
		return EndRun(tx, event.StatusChange{Status: event.Succeeded})
	}
}

// DispatchSteps enqueues a job for each of stepIDs that has none.
func (m *Machine) DispatchSteps(ctx context.Context, tx *recorder.Tx, stepIDs ...string) error {
	if len(stepIDs) == 0 {
		return nil
	}
	steps, err := listStepsInTx(tx)
	if err != nil {
		return err
	}
	for _, id := range stepIDs {
		if steps[id].JobID != 0 {
			continue
		}
		jobID, err := m.Queue.Enqueue(ctx, tx.SQL(), Attempt{RunID: tx.RunID(), StepID: id, Epoch: steps[id].Epoch})
		if err != nil {
			return err
		}
		if err := assignStep(tx, id, jobID); err != nil {
			return err
		}
	}
	return nil
}

// RedispatchStep fences the step's worker, and enqueues a new job.
func (m *Machine) RedispatchStep(ctx context.Context, tx *recorder.Tx, stepID string) error {
	if err := ReleaseStep(tx, stepID); err != nil {
		return err
	}
	return m.DispatchSteps(ctx, tx, stepID)
}

// FailStep marks stepID as failed with reason. The run fails once its executing steps have finished.
func (m *Machine) FailStep(ctx context.Context, tx *recorder.Tx, stepID, reason string) error {
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	failed := NewPhaseEvent(DescribeStep(run.Run, plan.FindStep(run.Run, stepID)), event.StepFailed, m.BuildPreview(reason, MaxReasonLength))
	if err := tx.Append(failed); err != nil {
		return err
	}
	if err := ReleaseStep(tx, stepID); err != nil {
		return err
	}
	return m.AdvanceRun(ctx, tx)
}

// MaxReasonLength is the length in characters of the reason for a failure.
const MaxReasonLength = 2000

// EndRun appends the terminal status end, and notifies every node to cancel its work on the run. It is a no-op for an ended
// run.
func EndRun(tx *recorder.Tx, end event.StatusChange) error {
	run, err := tx.GetRun()
	if err != nil || run.Status.Ended() {
		return err
	}
	var events []event.Event
	for _, task := range run.Tasks {
		if task.Status != event.TaskRunning {
			continue
		}
		// The task's node kills it after the notification below, when the log accepts no more events, so only the first signal is
		// recorded.
		isNodeAlive, err := RequestTaskKill(tx, task.TaskID)
		if err != nil {
			return err
		}
		if isNodeAlive {
			killed := event.Task{Actor: task.Actor, TaskID: task.TaskID, Status: event.TaskKilled, Signal: process.Terminated}
			events = append(events, event.Event{Task: &killed})
		}
	}
	if err := tx.Append(append(events, event.Event{Status: &end})...); err != nil {
		return err
	}
	if err := endExecution(tx, end.Limit != ""); err != nil {
		return err
	}
	return tx.Notify(ControlTopic, run.ID)
}
