package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
)

// reconcilePeriod bounds the delay after a lost notification.
const reconcilePeriod = 10 * time.Second

// RequestReconcile schedules reconcileRun for runID, or for all of this node's runs if runID is empty. It does not block.
func (w *Worker) RequestReconcile(runID string) {
	w.mu.Lock()
	w.staleRunIDs[runID] = true
	w.mu.Unlock()
	select {
	case w.reconcileSignal <- struct{}{}:
	default:
	}
}

// RunReconcileLoop calls reconcileRun after each RequestReconcile and every reconcilePeriod, until WorkContext ends.
func (w *Worker) RunReconcileLoop() {
	ticker := time.NewTicker(reconcilePeriod)
	defer ticker.Stop()
	for {
		select {
		case <-w.WorkContext.Done():
			return
		case <-ticker.C:
			w.RequestReconcile("")
		case <-w.reconcileSignal:
			w.mu.Lock()
			stale := w.staleRunIDs
			w.staleRunIDs = map[string]bool{}
			w.mu.Unlock()
			localRunIDs := slices.Concat(w.listActiveRuns(), w.Shell.ListRunIDs())
			slices.Sort(localRunIDs)
			for _, runID := range slices.Compact(localRunIDs) {
				if stale[runID] || stale[""] {
					state.LogFailure(w.WorkContext, "reconcile a run", w.reconcileRun(w.WorkContext, runID))
				}
			}
		}
	}
}

// reconcileRun cancels this node's attempts, members and tasks that the run's stored state has ended.
func (w *Worker) reconcileRun(ctx context.Context, runID string) error {
	run, err := w.Store.GetRun(ctx, store.Unrestricted, runID)
	if errors.Is(err, store.ErrNoRun) || err == nil && run.Status.Ended() {
		w.background.Go(func() { w.StopLocalWork(runID) })
		return nil
	}
	if err != nil {
		return err
	}
	steps, err := w.Machine.Repository.ListSteps(ctx, runID, false)
	if err != nil {
		return err
	}
	for _, a := range w.listAttempts(runID) {
		if a.Epoch < steps[a.StepID].Epoch {
			a.cancel(store.ErrFenced)
		}
		a.members.applyRunState(run.Run)
	}
	if len(run.Tasks) == 0 {
		return nil
	}
	taskIDs, err := w.Machine.Repository.ListTasksToKill(ctx, runID, w.NodeID)
	for _, taskID := range taskIDs {
		w.background.Go(func() { state.LogFailure(ctx, "kill a task", w.Shell.KillTask(ctx, runID, taskID)) })
	}
	return err
}

// StopLocalWork cancels an ended run's attempts and commands on this node, and waits for them.
func (w *Worker) StopLocalWork(runID string) {
	attempts := w.listAttempts(runID)
	for _, a := range attempts {
		a.cancel(store.ErrRunEnded)
	}
	for _, a := range attempts {
		<-a.done
	}
	w.Shell.EndRun(runID)
}
