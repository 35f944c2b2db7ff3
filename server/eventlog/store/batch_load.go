package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
)

// loadRequest is queueLocks and queueReads for one request, in a round trip of its own.
func (b *appendBatch) loadRequest(ctx context.Context, tx db.Querier, request *appendRequest) error {
	var batch pgx.Batch
	requests := []*appendRequest{request}
	b.queueLocks(&batch, requests, waitForLock)
	if b.queueReads(&batch, requests); batch.Len() > 0 {
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
	}
	return b.loadPackedRuns(ctx, tx, requests)
}

// A lockPolicy is the SQL clause that says how to handle a row that another transaction has locked.
type lockPolicy string

const (
	waitForLock lockPolicy = ""
	skipLocked  lockPolicy = "skip locked"
)

// queueLocks locks and reads the requests' runs that are not loaded yet.
func (b *appendBatch) queueLocks(batch *pgx.Batch, requests []*appendRequest, policy lockPolicy) {
	if runIDs := b.listUnloadedRuns(requests); len(runIDs) > 0 {
		batch.Queue(`select id, project, kind, status, last_seq, title, squad, roles, is_packed
			from runs where id = any($1) order by id for no key update `+string(policy), runIDs).Query(b.scanRuns)
	}
}

// findLockedRuns distinguishes the runs that skipLocked omitted from those that do not exist.
func (b *appendBatch) findLockedRuns(ctx context.Context, sql db.Querier, requests []*appendRequest) error {
	runIDs := b.listUnloadedRuns(requests)
	if len(runIDs) == 0 {
		return nil
	}
	rows, err := sql.Query(ctx, `select id, project from runs where id = any($1) order by id`, runIDs)
	if err != nil {
		return err
	}
	var runID, project string
	_, err = pgx.ForEachRow(rows, []any{&runID, &project}, func() error {
		b.lockedProjects[runID] = project
		return nil
	})
	return err
}

func (b *appendBatch) listUnloadedRuns(requests []*appendRequest) (runIDs []string) {
	for _, request := range requests {
		if b.runs[request.target.RunID] == nil {
			runIDs = append(runIDs, request.target.RunID)
		}
	}
	return runIDs
}

// queueReads reads the keys, epochs and items that requests depend on. It must follow queueLocks.
func (b *appendBatch) queueReads(batch *pgx.Batch, requests []*appendRequest) {
	var keys, items, answers, steps runKeys
	for _, request := range requests {
		run := request.target.RunID
		if fence := request.target.Fence; fence != nil {
			steps.addKey(runKey{run, fence.StepID})
		}
		// loadPackedRuns reads a packed run's keys and items.
		isPacked, previousKey := b.runs[run] != nil && b.runs[run].isPacked, ""
		for i := range request.entries {
			entry := &request.entries[i]
			if !isPacked {
				keys.addKey(runKey{run, entry.Key})
				keys.addKey(runKey{run, entry.DeduplicationKey()})
			}
			if key := entry.itemKey; key != previousKey && b.items[runKey{run, key}] == nil {
				if key == answerKey {
					answers.addKey(runKey{run, key})
				} else if !isPacked {
					items.addKey(runKey{run, key})
				}
				previousKey = key
			}
		}
	}
	keys.queueLookup(batch, b.scanKeys, `select * from event_keys where run_id = requested.run_id and key = requested.key`)
	steps.queueLookup(batch, b.scanEpochs, `select run_id, step_id, epoch from steps where run_id = requested.run_id and step_id = requested.key`)
	items.queueLookup(batch, b.scanItems, `select run_id, key, first_seq, role, coalesce(redactor_state, ''), coalesce(discarded, false)
		from `+buildItemLookup("requested.run_id", "requested.key")+` left join lateral (
			select redactor_state, discarded from item_states where run_id = item.run_id and first_seq = item.first_seq offset 0) as states on true
		where item.matches`)
	answers.queueLookup(batch, b.scanItems, `select run_id, requested.key, first_seq, '', redactor_state, discarded from item_states where run_id = requested.run_id and first_seq = 0`)
}

// runKeys is a list of runKey as the two arrays that SQL takes.
type runKeys struct{ runs, keys []string }

func (k *runKeys) addKey(key runKey) {
	if key.key != "" {
		k.runs, k.keys = append(k.runs, key.run), append(k.keys, key.key)
	}
}

// queueLookup runs lookup for each key, which it sees as requested.run_id and requested.key.
// "offset 0" forces a nested loop, and sessionSettings an index scan, whatever the table's size at planning time.
func (k *runKeys) queueLookup(batch *pgx.Batch, scan func(pgx.Rows) error, lookup string) {
	if len(k.keys) > 0 {
		batch.Queue(`select found.* from unnest($1::text[], $2::text[]) as requested (run_id, key),
			lateral (`+lookup+` offset 0) as found`, k.runs, k.keys).Query(scan)
	}
}

func (b *appendBatch) scanRuns(rows pgx.Rows) error {
	for rows.Next() {
		var r lockedRun
		if err := rows.Scan(&r.id, &r.project, (*string)(&r.kind), (*string)(&r.status), &r.lastSeq, &r.title, &r.squad, &r.roles, &r.isPacked); err != nil {
			return err
		}
		b.runs[r.id] = &r
	}
	return rows.Err()
}

func (b *appendBatch) scanKeys(rows pgx.Rows) error {
	var key runKey
	_, err := pgx.ForEachRow(rows, []any{&key.run, &key.key}, func() error {
		b.keys[key] = true
		return nil
	})
	return err
}

func (b *appendBatch) scanEpochs(rows pgx.Rows) error {
	var step runKey
	var epoch int
	_, err := pgx.ForEachRow(rows, []any{&step.run, &step.key, &epoch}, func() error {
		b.epochs[step] = epoch
		return nil
	})
	return err
}

func (b *appendBatch) scanItems(rows pgx.Rows) error {
	var item itemRow
	_, err := pgx.ForEachRow(rows, []any{&item.run, &item.key, &item.firstSeq, &item.role, &item.storedState.redactorState, &item.storedState.discarded}, func() error {
		item.state = item.storedState
		b.items[item.runKey] = new(item)
		return nil
	})
	return err
}
