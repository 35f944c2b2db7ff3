package ingest

import (
	"context"
	"errors"
	"time"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/retry"
	"squadwatch/shared/event"
)

const (
	// inactivityTimeout is how long an external run may record nothing before it is interrupted.
	inactivityTimeout    = 5 * time.Minute
	timeoutCheckInterval = 5 * time.Second
)

// RunTimeouts interrupts inactive external runs until ctx ends. Every node may run it.
func RunTimeouts(ctx context.Context, logStore *store.Store, rec *recorder.Recorder) {
	retry.Repeat(ctx, timeoutCheckInterval, "interrupt inactive runs", func(ctx context.Context) error {
		return interruptInactiveRuns(ctx, logStore, rec)
	})
}

func interruptInactiveRuns(ctx context.Context, logStore *store.Store, rec *recorder.Recorder) error {
	runIDs, err := logStore.ListInactiveRuns(ctx, inactivityTimeout)
	for _, runID := range runIDs {
		interruptErr := rec.Transact(ctx, store.Target{Scope: store.Unrestricted, RunID: runID}, interruptIfInactive)
		if !errors.Is(interruptErr, store.ErrNoRun) {
			err = errors.Join(err, interruptErr)
		}
	}
	return err
}

func interruptIfInactive(tx *recorder.Tx) error {
	if isInactive, err := tx.IsInactive(inactivityTimeout); err != nil || !isInactive {
		return err
	}
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	// With the time of the last event, the interruption does not extend the run's duration.
	return tx.Append(event.Event{At: run.UpdatedAt, Status: &event.StatusChange{Status: event.Interrupted}})
}
