package store

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// maxRowBytes is the size at which a log row is closed. It bounds the read amplification of a short seq range.
const maxRowBytes = 64 << 10

// logRows is the rows that a commit adds to the log, by column.
type logRows struct {
	projects, runs      []string
	firstSeqs, lastSeqs []int
	events              [][]byte
	// lastCursor is the last row's cursor, once the rows are written.
	lastCursor Cursor
}

func (r *logRows) addRow(run *lockedRun, firstSeq, lastSeq int, events []byte) {
	r.projects, r.runs = append(r.projects, run.project), append(r.runs, run.id)
	r.firstSeqs, r.lastSeqs = append(r.firstSeqs, firstSeq), append(r.lastSeqs, lastSeq)
	r.events = append(r.events, events)
}

// addEvents adds rows for the run's uncommitted events, and returns their uncompressed size.
func (r *logRows) addEvents(run *lockedRun) (byteCount int, err error) {
	for remaining := run.events; len(remaining) > 0; {
		lines, eventCount, err := encodeEvents(remaining, maxRowBytes)
		if err != nil {
			return 0, err
		}
		r.addRow(run, remaining[0].Seq, remaining[eventCount-1].Seq, lines)
		remaining, byteCount = remaining[eventCount:], byteCount+len(lines)
	}
	return byteCount, nil
}

// compressEvents returns the values of the columns events, compressed_events and uncompressed_bytes.
func (r *logRows) compressEvents() (plain, compressed [][]byte, sizes []*int) {
	plain, compressed, sizes = slices.Clone(r.events), make([][]byte, len(r.events)), make([]*int, len(r.events))
	for i, lines := range r.events {
		if len(lines) >= minCompressedBytes {
			plain[i], compressed[i], sizes[i] = []byte{}, compress(lines), new(len(lines))
		}
	}
	return plain, compressed, sizes
}

// LogChannel is the notification channel of log commits. The payload is the space-separated run ids, or empty if they exceed
// maxNotificationBytes.
const LogChannel = "squadwatch_log"

const maxNotificationBytes = 7900

// queueInsert writes the rows and notifies of them. The store whose id is origin, if any, skips that notification.
func (r *logRows) queueInsert(batch *pgx.Batch, origin string) {
	payload := strings.Join(r.runs, " ")
	if len(payload) > maxNotificationBytes {
		payload = ""
	}
	plain, compressed, sizes := r.compressEvents()
	batch.Queue(`with head as (
			update log_head set position = position + $1 returning position, generation, pg_notify('`+LogChannel+`', $2)),
		written as (insert into log (position, generation, project, run_id, first_seq, last_seq, events, compressed_events, uncompressed_bytes)
			select position - $1 + n, generation, project, run_id, first_seq, last_seq, events, compressed_events, uncompressed_bytes
			from head, unnest($3::text[], $4::text[], $5::int[], $6::int[], $7::text[], $8::bytea[], $9::int[])
				with ordinality as added (project, run_id, first_seq, last_seq, events, compressed_events, uncompressed_bytes, n))
		select position, generation from head`,
		len(r.runs), origin+" "+payload, r.projects, r.runs, r.firstSeqs, r.lastSeqs, plain, compressed, sizes,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&r.lastCursor.Position, &r.lastCursor.generation) })
}

// listWrittenRows returns the inserted rows as ListRowsAfter would.
func (r *logRows) listWrittenRows() []LogRow {
	rows := make([]LogRow, len(r.runs))
	for i := range rows {
		cursor := Cursor{r.lastCursor.Position - int64(len(rows)-1-i), r.lastCursor.generation}
		rows[i] = LogRow{cursor, r.runs[i], r.projects[i], r.firstSeqs[i], r.lastSeqs[i], r.events[i]}
	}
	return rows
}
