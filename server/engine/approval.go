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

// DecideApproval records decision for a pending approval, and sets decision.Actor. If decision.ForRun is set, it also
// approves all pending and future requests of the same kind.
func (e *Engine) DecideApproval(ctx context.Context, scope store.Scope, runID string, decision event.Decision) (*store.Run, error) {
	decision.ForRun = decision.ForRun && decision.Approved
	return e.applyCommand(ctx, scope, runID, func(tx *recorder.Tx, run *store.Run) error {
		approval := run.FindApproval(decision.ApprovalID)
		switch {
		case approval == nil:
			return apperror.New(errorcode.NotFound, "the run has no approval with id %.80q", decision.ApprovalID)
		case approval.Status != fold.ApprovalPending:
			return apperror.New(errorcode.Conflict, "the request is already %s", strings.ToLower(string(approval.Status)))
		}
		if err := checkNotExternal(run); err != nil {
			return err
		}
		var stepIDs []string
		for _, pending := range run.PendingApprovals() {
			if pending != approval && (!decision.ForRun || !state.IsSameApprovalKind(pending.Approval, approval.Approval)) {
				continue
			}
			pendingDecision := decision
			pendingDecision.Actor, pendingDecision.ApprovalID = pending.Actor, pending.ApprovalID
			if err := tx.Append(event.Event{Decision: &pendingDecision}); err != nil {
				return err
			}
			stepIDs = append(stepIDs, pending.Call.StepID)
		}
		slices.Sort(stepIDs)
		return e.stateMachine.DispatchSteps(ctx, tx, slices.Compact(stepIDs)...)
	})
}
