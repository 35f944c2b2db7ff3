// Package retention deletes runs and sessions with their files, on request and by age.
package retention

import (
	"context"
	"errors"
	"time"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/gitrepo"
)

// A Deleter deletes runs and sessions. All fields are required, except MaxAge.
type Deleter struct {
	Store        *store.Store
	Workspaces   *workspace.Workspaces
	Repositories *gitrepo.Store
	// StopRun cancels a run, and returns once none of its work is running on this node.
	StopRun func(ctx context.Context, scope store.Scope, runID string) error
	// MaxAge is the inactivity after which DeleteExpired deletes a run.
	MaxAge time.Duration
}

// DeleteRun cancels a run, and removes it with its files.
func (d *Deleter) DeleteRun(ctx context.Context, scope store.Scope, runID string) error {
	if err := d.StopRun(ctx, scope, runID); err != nil {
		return err
	}
	if err := d.Store.Writer.DeleteRun(ctx, scope, runID); err != nil {
		return err
	}
	state.LogFailure(ctx, "remove the files of "+runID, d.RemoveRunFiles(runID)) // RetryFileDeletions tries again.
	return nil
}

// DeleteSession removes a session with its runs and files.
func (d *Deleter) DeleteSession(ctx context.Context, scope store.Scope, sessionID string) error {
	for {
		if deleted, err := d.deleteEmptySession(ctx, scope, sessionID); err != nil || deleted {
			return err
		}
		runs, err := d.Store.ListRuns(ctx, scope, store.RunFilter{SessionID: sessionID}, pagination.Page{First: pagination.MaxSize})
		if err != nil {
			return err
		}
		for _, run := range runs.Nodes {
			if err := d.DeleteRun(ctx, scope, run.ID); err != nil && !errors.Is(err, store.ErrNoRun) {
				return err
			}
		}
	}
}

func (d *Deleter) deleteEmptySession(ctx context.Context, scope store.Scope, sessionID string) (deleted bool, err error) {
	if deleted, err = d.Store.Sessions.DeleteIfEmpty(ctx, scope, sessionID); err != nil || !deleted {
		return false, err
	}
	state.LogFailure(ctx, "remove the files of "+sessionID, d.removeSessionFiles(sessionID)) // RetryFileDeletions tries again.
	return true, nil
}

// DeleteExpired deletes the runs that have been inactive for MaxAge, and then the expired sessions without runs.
func (d *Deleter) DeleteExpired(ctx context.Context) error {
	err := deleteInBatches(ctx, "delete an old run",
		func() ([]string, error) { return d.Store.ListExpiredRuns(ctx, d.MaxAge) },
		func(id string) error { return d.DeleteRun(ctx, store.Unrestricted, id) })
	return errors.Join(err, deleteInBatches(ctx, "delete an old session",
		func() ([]string, error) { return d.Store.Sessions.ListExpired(ctx, d.MaxAge) },
		func(id string) error {
			_, err := d.deleteEmptySession(ctx, store.Unrestricted, id)
			return err
		}))
}

// deleteInBatches calls remove for each id from listBatch, and repeats until no removal in a batch succeeds.
func deleteInBatches(ctx context.Context, description string, listBatch func() ([]string, error), remove func(id string) error) error {
	for {
		ids, err := listBatch()
		removed := false
		for _, id := range ids {
			removeErr := remove(id)
			state.LogFailure(ctx, description, removeErr)
			removed = removed || removeErr == nil
		}
		if !removed {
			return err
		}
	}
}
