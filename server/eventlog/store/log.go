package store

import (
	"context"
	"errors"
	"math"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
	"squadwatch/shared/event"
)

// A LogRow is consecutive events of one run, at one position.
type LogRow struct {
	Cursor            Cursor
	RunID, Project    string
	FirstSeq, LastSeq int
	lines             []byte
}

// IsDeletion reports whether the row marks its run's deletion. It then has no events.
func (r *LogRow) IsDeletion() bool { return len(r.lines) == 0 }

// Size returns the stored size of the row's events in bytes.
func (r *LogRow) Size() int { return len(r.lines) }

// AppendEvents appends the row's events.
func (r *LogRow) AppendEvents(events []event.Event) ([]event.Event, error) {
	return decodeEvents(events, r.lines, r.FirstSeq, 0, math.MaxInt)
}

// MaxRowsPerRead is the maximum number of rows that one log read returns.
const MaxRowsPerRead = 128

// ListRowsAfter returns the next rows of all runs.
func (l *Log) ListRowsAfter(ctx context.Context, position int64) ([]LogRow, error) {
	return db.Collect(ctx, l.pool, scanLogRow, `select position, generation, run_id, project, first_seq, last_seq, events, compressed_events
		from log where position > $1 order by position limit $2`, position, MaxRowsPerRead)
}

// ListRunRowsAfter returns the next rows of one run. A row must end at seq.
func (l *Log) ListRunRowsAfter(ctx context.Context, runID string, seq int) ([]LogRow, error) {
	return db.Collect(ctx, l.pool, scanLogRow, `select position, generation, run_id, project, first_seq, last_seq, events, compressed_events
		from log where run_id = $1 and last_seq > $2 order by last_seq limit $3`, runID, seq, MaxRowsPerRead)
}

func scanLogRow(scanned pgx.CollectableRow) (row LogRow, err error) {
	var compressed []byte
	if err = scanned.Scan(&row.Cursor.Position, &row.Cursor.generation, &row.RunID, &row.Project, &row.FirstSeq, &row.LastSeq, &row.lines, &compressed); err == nil {
		row.lines, err = decompressIfSet(row.lines, compressed)
	}
	return row, err
}

// GetRunCursor returns the cursor and the seq of a run's last row at or before a position. Both are zero if it has none.
func (l *Log) GetRunCursor(ctx context.Context, runID string, position int64) (c Cursor, seq int, err error) {
	err = l.pool.QueryRow(ctx, `select position, generation, last_seq from log
		where run_id = $1 and position + 0 <= $2 and events is not null order by last_seq desc limit 1`,
		db.SanitizeText(runID), position).Scan(&c.Position, &c.generation, &seq)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return c, seq, err
}

// ListChanges returns each run's seq range in the positions (from, to], and the ids of the runs deleted in that interval.
func (l *Log) ListChanges(ctx context.Context, scope Scope, from, to int64) (ranges []SeqRange, deleted []string, err error) {
	if ranges, err = l.listRanges(ctx, scope, from, to); err != nil {
		return nil, nil, err
	}
	deleted, err = db.Collect(ctx, l.pool, pgx.RowTo[string], `select run_id from log
		where position > $1 and position <= $2 and $3 in ('', project) and events is null`, from, to, scope.ProjectFilter())
	return ranges, deleted, err
}

// listRanges uses "offset 0" so that the planner cannot scan the whole index on run_id to avoid a sort.
func (l *Log) listRanges(ctx context.Context, scope Scope, from, to int64) ([]SeqRange, error) {
	return db.Collect(ctx, l.pool, pgx.RowToStructByPos[SeqRange], `select run_id, min(first_seq) - 1, max(last_seq) from (
			select run_id, position, first_seq, last_seq from log
			where position > $1 and position <= $2 and $3 in ('', project) and events is not null offset 0) as added
		group by run_id order by min(position)`, from, to, scope.ProjectFilter())
}

// ListLiveRuns returns the seq range up to position of each run that had not ended at position, oldest first.
func (l *Log) ListLiveRuns(ctx context.Context, scope Scope, position int64) ([]SeqRange, error) {
	return db.Collect(ctx, l.pool, pgx.RowToStructByPos[SeqRange], `select id, 0, reached.last_seq from (
			select id from runs where status in ('QUEUED', 'RUNNING', 'INTERRUPTED') and $2 in ('', project)
			union select run_id from log where position > $1 and $2 in ('', project)) as live,
		lateral (select position, last_seq from log
			where run_id = id and position + 0 <= $1 and events is not null order by last_seq desc limit 1) as reached
		order by reached.position`, position, scope.ProjectFilter())
}

// ListEndedRuns returns the full seq ranges of up to limit runs that had ended at position, newest first. A non-empty role
// selects runs that have a member with that role.
func (l *Log) ListEndedRuns(ctx context.Context, scope Scope, position int64, role string, limit int) ([]SeqRange, error) {
	return db.Collect(ctx, l.pool, pgx.RowToStructByPos[SeqRange], `select id, 0, last_seq from runs
		where status in ('SUCCEEDED', 'FAILED', 'CANCELLED') and $2 in ('', project) and ($3 = '' or $3 = any(roles))
			and (select position from log where run_id = runs.id and last_seq = runs.last_seq) <= $1
		order by created_at desc, id desc limit $4`, position, scope.ProjectFilter(), db.SanitizeText(role), limit)
}
