package worker

import (
	"context"
	"fmt"
	"time"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/retry"
	"squadwatch/shared/event"
)

const activeTimeInterval = time.Second

// limitError is the error that stops a run at one of its limits.
type limitError struct {
	limit  event.Limit
	limits state.Limits
}

func (l *limitError) Error() string {
	limitText := fmt.Sprintf("time limit of %s", l.limits.Time)
	switch l.limit {
	case event.LimitTurns:
		limitText = fmt.Sprintf("limit of %d turns", l.limits.Turns)
	case event.LimitTokens:
		limitText = fmt.Sprintf("limit of %d tokens", l.limits.Tokens)
	case event.LimitTime:
	}
	return "the run reached its " + limitText + "; rerun it to continue from here"
}

func (l *limitError) getStatusChange() event.StatusChange {
	return event.StatusChange{Status: event.Failed, Error: l.Error(), Limit: l.limit}
}

// checkBudget counts one model call of m, or returns the limit that prevents it.
func (a *attempt) checkBudget(ctx context.Context, m *member) error {
	run, err := a.getCurrentRun(ctx)
	switch {
	case err != nil:
		return err
	case run.Status.Ended():
		return store.ErrRunEnded
	case run.FindMember(m.MemberID()).HasStopEvent:
		return errMemberStopped
	case run.Usage.Tokens() >= a.limits.Tokens:
		return &limitError{event.LimitTokens, a.limits}
	}
	granted := false
	err = a.runQuery(ctx, func() (err error) {
		granted, err = a.worker.Machine.Repository.ConsumeTurn(ctx, a.RunID)
		return err
	})
	if err == nil && !granted {
		return &limitError{event.LimitTurns, a.limits}
	}
	return err
}

// RunTimeLimitLoop counts the active time of this node's runs, and ends those that reach their limit.
func (w *Worker) RunTimeLimitLoop() {
	for last := time.Now(); retry.Sleep(w.WorkContext, activeTimeInterval); {
		period := min(time.Since(last), state.LeaseDuration)
		last = time.Now()
		runIDs := w.listActiveRuns()
		if len(runIDs) == 0 {
			continue
		}
		expiredIDs, err := w.Machine.Repository.AddActiveTime(w.WorkContext, runIDs, period)
		state.LogFailure(w.WorkContext, "add active time", err)
		for _, runID := range expiredIDs {
			state.LogFailure(w.WorkContext, "end a run at its time limit", w.endRunAtTimeLimit(w.WorkContext, runID))
		}
	}
}

func (w *Worker) endRunAtTimeLimit(ctx context.Context, runID string) error {
	execution, err := w.Machine.Repository.GetExecution(ctx, runID)
	if err != nil {
		return err
	}
	limitErr := limitError{event.LimitTime, execution.Limits}
	target := store.Target{Scope: store.Unrestricted, RunID: runID}
	return w.Recorder.Transact(ctx, target, func(tx *recorder.Tx) error { return state.EndRun(tx, limitErr.getStatusChange()) })
}
