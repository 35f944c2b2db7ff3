package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/eventlog/search"
	"squadwatch/server/platform/db"
)

// DeleteRun deletes a run's rows and notifies subscribers. Later appends return ErrNoRun. The session remains, as does the
// hash of an external run's key, for NewRun.UnlessDeleted.
func (w *Writer) DeleteRun(ctx context.Context, scope Scope, id string) error {
	return w.runLogTransaction(ctx, func(tx pgx.Tx, batch *pgx.Batch) error {
		pending := newAppendBatch()
		target := Target{RunID: db.SanitizeText(id), Scope: scope}
		if err := pending.loadRequest(ctx, tx, &appendRequest{target: target}); err != nil {
			return err
		}
		run, err := pending.checkTarget(target)
		if err != nil {
			return err
		}
		// This statement comes first, so that it waits for a projection that is still inserting into the other tables.
		batch.Queue(`delete from run_states where run_id = $1`, id)
		batch.Queue(insertDeletedKey, id, KindExternal)
		batch.Queue(`delete from runs where id = $1`, id)
		for _, table := range []string{"log", "packed_commits", "event_keys", "items", "item_states", "tool_texts", "run_checkpoints", "item_versions"} {
			batch.Queue(`delete from `+table+` where run_id = $1`, id)
		}
		search.QueueDelete(batch, id)
		var tombstone logRows
		tombstone.addRow(run, run.lastSeq+1, run.lastSeq+1, nil)
		tombstone.queueInsert(batch, "")
		return nil
	})
}

// DeleteIfEmpty removes a session if it has no runs, and reports whether it did.
func (s *Sessions) DeleteIfEmpty(ctx context.Context, scope Scope, id string) (deleted bool, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := readSession(ctx, tx, scope, id, "for update"); err != nil {
			return err
		}
		result, err := tx.Exec(ctx, `delete from sessions where id = $1 and not exists (select from runs where session_id = $1)`, id)
		deleted = result.RowsAffected() > 0
		return err
	})
	return deleted, err
}
