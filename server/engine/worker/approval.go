package worker

import (
	"context"
	"slices"
	"time"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// requestApproval records request and returns its decision. While other members of the step are working
// it blocks, so that a decision takes effect at once. When all are waiting it returns a loop.Suspended error.
func (a *attempt) requestApproval(ctx context.Context, request event.Approval) (event.Decision, error) {
	var decision *event.Decision
	err := a.commitFenced(func(tx *recorder.Tx) error {
		run, err := tx.GetRun()
		if err != nil {
			return err
		}
		decision, err = state.RecordApproval(tx, run.Run, request)
		return err
	})
	if err != nil {
		return event.Decision{}, err
	}
	if decision != nil {
		return *decision, nil
	}
	defer a.members.markWaiting(request.MemberID())()
	// The delay lets the other calls of the same turn register their sub-agents before the step can suspend.
	delayElapsed, maySuspend := time.After(suspendDelay), false
	for {
		resolvedApproval, suspend, changed := a.members.checkApproval(request.ApprovalID, maySuspend)
		switch {
		case resolvedApproval != nil:
			return *resolvedApproval.Decision, nil
		case suspend:
			return event.Decision{}, &loop.SuspendedError{ApprovalID: request.ApprovalID}
		}
		select {
		case <-changed:
		case <-delayElapsed:
			maySuspend = true
		case <-ctx.Done():
			return event.Decision{}, context.Cause(ctx)
		}
	}
}

// suspendStep releases the step's job until a decision dispatches it. If an approval is already resolved, it dispatches the
// step immediately.
func (a *attempt) suspendStep(ctx context.Context, tx *recorder.Tx) error {
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	if err := state.ReleaseStep(tx, a.StepID); err != nil {
		return err
	}
	isResolved := func(id string) bool {
		return run.FindApproval(id) == nil || run.FindApproval(id).Status != fold.ApprovalPending
	}
	if slices.ContainsFunc(a.members.suspendedApprovalIDs, isResolved) {
		return a.worker.Machine.DispatchSteps(ctx, tx, a.StepID)
	}
	return nil
}

const suspendDelay = 200 * time.Millisecond
