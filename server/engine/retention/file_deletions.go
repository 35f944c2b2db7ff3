package retention

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/engine/state"
	"squadwatch/server/platform/db"
)

// A fileDeletion identifies a deleted run or session whose files may still exist.
type fileDeletion struct {
	OwnerID   string
	IsSession bool
}

// claimFileDeletions returns a batch of the deletions that are due, and reschedules
// them with exponential backoff, so that an error or a crash leads to a retry.
func (d *Deleter) claimFileDeletions(ctx context.Context) ([]fileDeletion, error) {
	return db.Collect(ctx, d.Store.DB.Pool, pgx.RowToStructByPos[fileDeletion], `update file_deletions
		set due_at = now() + least(3 * (now() - deleted_at) + interval '5 seconds', interval '6 hours')
		where (owner_table, owner_id) in (
			select owner_table, owner_id from file_deletions where due_at <= now() order by due_at limit $1 for update skip locked)
		returning owner_id, owner_table = 'sessions'`, claimBatchSize)
}

// completeFileDeletions reports that the files of ownerIDs were removed. A deletion stays scheduled
// for its first day, because an upload or a step that was in progress can create files again.
func (d *Deleter) completeFileDeletions(ctx context.Context, ownerIDs []string) error {
	_, err := d.Store.DB.Pool.Exec(ctx, `delete from file_deletions
		where owner_table in ('runs', 'sessions') and owner_id = any($1) and deleted_at < now() - interval '1 day'`, ownerIDs)
	return err
}

// RemoveRunFiles removes the workspace and git data of runID.
func (d *Deleter) RemoveRunFiles(runID string) error {
	return errors.Join(d.Workspaces.GetRunDirectory(runID).Remove(), d.Repositories.Delete("", runID))
}

func (d *Deleter) removeSessionFiles(sessionID string) error {
	return errors.Join(d.Workspaces.GetAttachmentDirectory(sessionID).Remove(), d.Repositories.Delete(sessionID))
}

// RetryFileDeletions removes the files of deleted runs and sessions that remain after an error, a crash or a concurrent write.
func (d *Deleter) RetryFileDeletions(ctx context.Context) error {
	for {
		deletions, err := d.claimFileDeletions(ctx)
		if err != nil || len(deletions) == 0 {
			return err
		}
		var removedIDs []string
		for _, deletion := range deletions {
			removeFiles := d.RemoveRunFiles
			if deletion.IsSession {
				removeFiles = d.removeSessionFiles
			}
			err := removeFiles(deletion.OwnerID)
			if state.LogFailure(ctx, "remove the files of "+deletion.OwnerID, err); err == nil {
				removedIDs = append(removedIDs, deletion.OwnerID)
			}
		}
		if err := d.completeFileDeletions(ctx, removedIDs); err != nil {
			return err
		}
	}
}

const claimBatchSize = 500
