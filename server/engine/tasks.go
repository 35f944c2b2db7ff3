package engine

import (
	"context"
	"time"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/retry"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const (
	// killTimeout covers SIGTERM, the grace period and SIGKILL on a live node.
	killTimeout      = 8 * time.Second
	killPollInterval = 50 * time.Millisecond
)

// KillTask terminates the background task taskID on the node that runs it, and returns once its final status is recorded.
func (e *Engine) KillTask(ctx context.Context, scope store.Scope, runID, taskID string) (*store.Run, error) {
	run, err := e.applyCommand(ctx, scope, runID, func(tx *recorder.Tx, run *store.Run) error {
		task := run.FindTask(taskID)
		switch {
		case task == nil:
			return apperror.New(errorcode.NotFound, "the run has no task with this id")
		case task.External || run.Kind == store.KindExternal:
			return apperror.New(errorcode.FailedPrecondition, "kill is unavailable: task %.80q belongs to an external program", taskID)
		case task.Status != event.TaskRunning:
			return nil
		}
		if isNodeAlive, err := state.RequestTaskKill(tx, taskID); err != nil || isNodeAlive {
			return err
		}
		return e.worker.Tasks.ReleaseTask(tx, taskID)
	})
	// A node's failure is detected only when its lease expires.
	for deadline := time.Now().Add(state.LeaseDuration + killTimeout); err == nil && run.FindTask(taskID).Status == event.TaskRunning; {
		if time.Now().After(deadline) || !retry.Sleep(ctx, killPollInterval) {
			return nil, apperror.New(errorcode.Unavailable, "kill is unavailable: the node that runs task %.80q does not respond", taskID)
		}
		run, err = e.Store.GetRun(ctx, scope, runID)
	}
	if err == nil && run.FindTask(taskID).Status == event.TaskLost {
		return nil, apperror.New(errorcode.FailedPrecondition, "kill is unavailable: task %.80q is lost, because its node's lease expired", taskID)
	}
	return run, err
}
