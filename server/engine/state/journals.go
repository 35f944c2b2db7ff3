package state

import (
	"context"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/platform/db"
)

// A JournalRef names an append-only list of encrypted entries within a step.
type JournalRef struct{ StepID, Name string }

// AppendJournal appends entry to the journal ref, and resets the step's takeover count.
func AppendJournal(tx *recorder.Tx, ref JournalRef, entry []byte) error {
	return execForRun(tx, `with progress as (update steps set takeover_count = 0 where run_id = $1 and step_id = $2 and takeover_count > 0)
		insert into journals select $1, $2, $3, coalesce(max(entry_index) + 1, 0), $4
		from journals where run_id = $1 and step_id = $2 and name = $3`, ref.StepID, ref.Name, entry)
}

// CountJournalEntries returns the number of entries in the journal ref.
func CountJournalEntries(tx *recorder.Tx, ref JournalRef) (length int, err error) {
	err = tx.SQL().QueryRow(tx.Context(), `select count(*) from journals where run_id = $1 and step_id = $2 and name = $3`,
		tx.RunID(), ref.StepID, ref.Name).Scan(&length)
	return length, err
}

// CopyJournals copies the journals of stepID from the run fromRunID.
func CopyJournals(tx *recorder.Tx, fromRunID, stepID string) error {
	return execForRun(tx, `insert into journals select $1, step_id, name, entry_index, entry from journals where run_id = $2 and step_id = $3`, fromRunID, stepID)
}

// ReadJournal returns the entries of the journal ref in order, starting at offset.
func (r *Repository) ReadJournal(ctx context.Context, runID string, ref JournalRef, offset int) ([][]byte, error) {
	return db.Collect(ctx, r.pool, pgx.RowTo[[]byte], `select entry from journals
		where run_id = $1 and step_id = $2 and name = $3 and entry_index >= $4 order by entry_index`, runID, ref.StepID, ref.Name, offset)
}
