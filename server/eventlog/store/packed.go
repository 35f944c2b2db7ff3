package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
	"squadwatch/shared/fold"
)

// A run starts packed: each commit stores its new event keys and items as the arrays of one row,
// and readers fold the run's items from its log. A run that exceeds one of these limits is unpacked
// for good: it gets a row for each key and item, and a projection of its items.
const (
	maxPackedCommits = 32
	maxPackedBytes   = 4 << 20
)

// packedRows is what a packed run has in packed_commits.
type packedRows struct {
	commitCount, byteCount int
	keys                   []string
	items                  []*itemRow
}

// itemColumns is rows of items, by column.
type itemColumns struct {
	keys, roles, members, categories []string
	firstSeqs                        []int
	taskFlags                        []bool
}

func (c *itemColumns) addItems(items []*itemRow) {
	for _, item := range items {
		c.keys, c.firstSeqs, c.roles = append(c.keys, item.key), append(c.firstSeqs, item.firstSeq), append(c.roles, item.role)
		c.members, c.categories, c.taskFlags = append(c.members, item.member), append(c.categories, item.category), append(c.taskFlags, item.isTask)
	}
}

// loadPackedRuns reads all keys and items of the packed runs that requests append to. It must follow queueLocks.
func (b *appendBatch) loadPackedRuns(ctx context.Context, sql db.Querier, requests []*appendRequest) error {
	var runIDs []string
	for _, request := range requests {
		if run := b.runs[request.target.RunID]; run != nil && run.isPacked && run.packed == nil && len(request.entries) > 0 {
			if run.packed = new(packedRows); run.lastSeq > 0 {
				runIDs = append(runIDs, run.id)
			}
		}
	}
	if len(runIDs) == 0 {
		return nil
	}
	var batch pgx.Batch
	batch.Queue(`select run_id, byte_count, event_keys, item_keys, first_seqs, roles, members, categories, task_flags
		from packed_commits where run_id = any($1)`, runIDs).Query(b.scanPackedCommits)
	batch.Queue(`select run_id, first_seq, redactor_state, discarded from item_states where run_id = any($1)`, runIDs).Query(b.scanPackedItemStates)
	return sql.SendBatch(ctx, &batch).Close()
}

func (b *appendBatch) scanPackedCommits(rows pgx.Rows) error {
	for rows.Next() {
		var runID string
		var byteCount int
		var keys []string
		var c itemColumns
		if err := rows.Scan(&runID, &byteCount, &keys, &c.keys, &c.firstSeqs, &c.roles, &c.members, &c.categories, &c.taskFlags); err != nil {
			return err
		}
		packed := b.runs[runID].packed
		packed.commitCount++
		packed.byteCount += byteCount
		packed.keys = append(packed.keys, keys...)
		for _, key := range keys {
			b.keys[runKey{runID, key}] = true
		}
		for i, key := range c.keys {
			item := &itemRow{runKey: runKey{runID, key}, firstSeq: c.firstSeqs[i], role: c.roles[i], member: c.members[i], category: c.categories[i], isTask: c.taskFlags[i]}
			packed.items, b.items[item.runKey] = append(packed.items, item), item
		}
	}
	return rows.Err()
}

func (b *appendBatch) scanPackedItemStates(rows pgx.Rows) error {
	type itemID struct {
		runID    string
		firstSeq int
	}
	states := map[itemID]itemState{}
	var id itemID
	var state itemState
	_, err := pgx.ForEachRow(rows, []any{&id.runID, &id.firstSeq, &state.redactorState, &state.discarded}, func() error {
		states[id] = state
		return nil
	})
	for _, item := range b.items {
		if state, found := states[itemID{item.run, item.firstSeq}]; found && item.key != answerKey {
			item.state, item.storedState = state, state
		}
	}
	return err
}

// queuePackedCommit stores the run's new keys and items in one row, and reports whether it did.
// If byteCount more bytes of log exceed the limits, it unpacks the run instead: all its keys and items become new.
func (r *lockedRun) queuePackedCommit(batch *pgx.Batch, byteCount int) (isStored bool) {
	if !r.isPacked {
		return false
	}
	if r.packed.commitCount >= maxPackedCommits || r.packed.byteCount+byteCount > maxPackedBytes {
		r.newKeys, r.newItems = append(r.packed.keys, r.newKeys...), append(r.packed.items, r.newItems...)
		batch.Queue(`update runs set is_packed = false where id = $1`, r.id)
		batch.Queue(`delete from packed_commits where run_id = $1`, r.id)
		return false
	}
	var c itemColumns
	c.addItems(r.newItems)
	batch.Queue(`insert into packed_commits values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		r.id, r.lastSeq, byteCount, r.newKeys, c.keys, c.firstSeqs, c.roles, c.members, c.categories, c.taskFlags)
	return true
}

// A projectionStatus says how far a run is projected, and whether that projection omits its items.
type projectionStatus struct {
	runID    string
	seq      int
	isPacked bool
}

func readProjectionStatus(ctx context.Context, sql db.Querier, runID string) (projectionStatus, error) {
	status := projectionStatus{runID: runID}
	err := sql.QueryRow(ctx, `select seq, is_packed from run_states where run_id = $1`, runID).Scan(&status.seq, &status.isPacked)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrNoRun
	}
	return status, err
}

// readItemContents returns the items that began at firstSeqs, as of p.seq. Only their texts, tool calls and identities are valid.
func (p projectionStatus) readItemContents(ctx context.Context, sql db.Querier, firstSeqs []int) ([]*fold.Item, error) {
	if !p.isPacked || len(firstSeqs) == 0 {
		return readStoredItems(ctx, sql, &fold.Run{ID: p.runID, Seq: p.seq}, firstSeqs, true)
	}
	found, err := readRanges(ctx, sql, SeqRange{p.runID, slices.Min(firstSeqs) - 1, p.seq})
	if err != nil {
		return nil, err
	}
	return runSnapshot{base: fold.New(p.runID).Run, unprojectedEvents: found[0]}.readItems(ctx, sql, firstSeqs)
}
