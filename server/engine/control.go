package engine

import (
	"context"
	"slices"
	"strings"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// applyCommand calls change under the run's lock, notifies every node, and returns the updated run.
func (e *Engine) applyCommand(ctx context.Context, scope store.Scope, runID string, change func(*recorder.Tx, *store.Run) error) (run *store.Run, err error) {
	err = e.Recorder.Transact(ctx, store.Target{RunID: runID, Scope: scope}, func(tx *recorder.Tx) (err error) {
		if run, err = tx.GetRun(); err != nil {
			return err
		}
		if err := change(tx, run); err != nil {
			return err
		}
		if run, err = tx.GetRun(); err != nil {
			return err
		}
		return tx.Notify(state.ControlTopic, runID)
	})
	if err != nil {
		return nil, err
	}
	e.worker.RequestReconcile(runID)
	return run, nil
}

// CancelRun cancels a run of any kind, including its model calls and commands on every node. It is a no-op for an ended run.
func (e *Engine) CancelRun(ctx context.Context, scope store.Scope, runID string) (*store.Run, error) {
	return e.applyCommand(ctx, scope, runID, func(tx *recorder.Tx, _ *store.Run) error {
		return state.EndRun(tx, event.StatusChange{Status: event.Cancelled})
	})
}

func checkNotExternal(run *store.Run) error {
	if run.Kind == store.KindExternal {
		return apperror.New(errorcode.FailedPrecondition, "this operation is unavailable for an external run")
	}
	return nil
}

func findMember(run *store.Run, id string) (*fold.Member, error) {
	m := run.FindMember(id)
	switch {
	case m == nil:
		return nil, apperror.New(errorcode.NotFound, "the run has no member with this id")
	case m.Source == event.SourceExternal:
		return nil, apperror.New(errorcode.FailedPrecondition, "this operation is unavailable for the external member %.80q", id)
	}
	return m, checkNotExternal(run)
}

// SteerMember queues text for delivery before the next model call of the working member memberID.
func (e *Engine) SteerMember(ctx context.Context, scope store.Scope, runID, memberID, text, idempotencyKey string) (*store.Run, error) {
	return e.mutateOnce(ctx, scope, idempotencyKey, []string{"steerMember", runID, memberID, text}, func(key *state.IdempotencyKey) (*store.Run, error) {
		return e.postSteeringMessage(ctx, scope, key, runID, memberID, text)
	})
}

func (e *Engine) postSteeringMessage(ctx context.Context, scope store.Scope, key *state.IdempotencyKey, runID, memberID, text string) (*store.Run, error) {
	if err := state.CheckText("message", text, event.MaxMessageBytes); err != nil {
		return nil, err
	}
	return e.applyCommand(ctx, scope, runID, func(tx *recorder.Tx, run *store.Run) error {
		if err := state.InsertIdempotencyKey(tx, key); err != nil {
			return err
		}
		m, err := findMember(run, memberID)
		if err != nil {
			return err
		}
		step := state.FindActiveStep(run.Run, m)
		if step == nil {
			return apperror.New(errorcode.Conflict, "only a working member can be sent a message, and this one is %s", strings.ToLower(string(m.Status)))
		}
		logItem := state.NewCompleteItem(m.Actor(), step.ID, event.Log, text)
		logItem.Detail.Title = "Message from a person"
		if err := tx.Append(logItem); err != nil {
			return err
		}
		if err := state.AppendJournal(tx, state.SteeringJournal, e.stateMachine.Encryptor.Encrypt([]byte(text))); err != nil {
			return err
		}
		return e.stateMachine.PostMessages(tx, memberID, text)
	})
}

// StopMember stops memberID with its steps and sub-agents; the run continues. It is a no-op unless the member is working or
// waiting.
func (e *Engine) StopMember(ctx context.Context, scope store.Scope, runID, memberID string) (*store.Run, error) {
	return e.applyCommand(ctx, scope, runID, func(tx *recorder.Tx, run *store.Run) error {
		m, err := findMember(run, memberID)
		if err != nil || run.Status.Ended() || m.Status != event.MemberWorking && m.Status != event.MemberWaiting {
			return err
		}
		if err := tx.Append(buildStopEvents(run.Run, m)...); err != nil {
			return err
		}
		if m.Parent == "" {
			return e.stateMachine.SkipMemberSteps(ctx, tx, run, m)
		}
		// The sub-agent's step may be suspended on an approval that has now expired.
		if step := state.FindActiveStep(run.Run, m); step != nil {
			return e.stateMachine.DispatchSteps(ctx, tx, step.ID)
		}
		return nil
	})
}

// buildStopEvents returns the events that stop a member and those of its descendants that have not stopped.
func buildStopEvents(run *fold.Run, m *fold.Member) []event.Event {
	events := []event.Event{{Stop: &event.Stop{Actor: m.Actor(), Status: event.MemberStopped}}}
	for _, child := range run.ListChildren(m.ID) {
		if !child.HasStopEvent {
			events = slices.Concat(buildStopEvents(run, child), events)
		}
	}
	return events
}

func (e *Engine) stopRun(ctx context.Context, scope store.Scope, runID string) error {
	_, err := e.CancelRun(ctx, scope, runID)
	if err == nil {
		e.worker.StopLocalWork(runID)
	}
	return err
}
