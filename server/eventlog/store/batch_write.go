package store

import (
	"slices"

	"github.com/jackc/pgx/v5"
)

// queueWrites stores the applied requests, and returns the new log rows. Only
// the commit may follow, because it locks log_head, which every append needs.
func (b *appendBatch) queueWrites(batch *pgx.Batch, origin string) (*logRows, error) {
	rows := new(logRows)
	var ids, statuses []string
	var lastSeqs []int
	var unpackedRuns []*lockedRun
	for _, run := range b.runs {
		if len(run.events) == 0 {
			continue
		}
		byteCount, err := rows.addEvents(run)
		if err != nil {
			return nil, err
		}
		if !run.queuePackedCommit(batch, byteCount) {
			unpackedRuns = append(unpackedRuns, run)
		}
		ids, statuses, lastSeqs = append(ids, run.id), append(statuses, string(run.status)), append(lastSeqs, run.lastSeq)
		if run.hasNewMetadata {
			batch.Queue(`update runs set title = $2, squad = $3, roles = $4 where id = $1`, run.id, run.title, run.squad, run.roles)
		}
	}
	if len(ids) == 0 {
		return rows, nil
	}
	batch.Queue(`update runs set recorded_at = now(),
			status = ($2::text[])[array_position($1, id)], last_seq = ($3::int[])[array_position($1, id)]
		where id = any($1)`, ids, statuses, lastSeqs)
	queueKeysAndItems(batch, unpackedRuns)
	b.queueItemStates(batch)
	for _, text := range b.toolTexts {
		batch.Queue(`insert into tool_texts values ($1, $2, $3, $4, '', $5)`, text.run, text.firstSeq, text.field, text.seq, compress([]byte(text.body)))
	}
	rows.queueInsert(batch, origin)
	return rows, nil
}

func (b *appendBatch) queueItemStates(batch *pgx.Batch) {
	var runs, redactorStates []string
	var firstSeqs []int
	var discarded []bool
	for _, item := range b.items {
		if item.state != item.storedState {
			runs, firstSeqs = append(runs, item.run), append(firstSeqs, item.firstSeq)
			redactorStates, discarded = append(redactorStates, item.state.redactorState), append(discarded, item.state.discarded)
		}
	}
	if len(runs) > 0 {
		batch.Queue(`insert into item_states select * from unnest($1::text[], $2::int[], $3::text[], $4::boolean[])
			on conflict (run_id, first_seq) do update set redactor_state = excluded.redactor_state, discarded = excluded.discarded`,
			runs, firstSeqs, redactorStates, discarded)
	}
}

func queueKeysAndItems(batch *pgx.Batch, runs []*lockedRun) {
	var keys runKeys
	var items itemColumns
	var itemRunIDs []string
	for _, run := range runs {
		for _, key := range run.newKeys {
			keys.addKey(runKey{run.id, key})
		}
		items.addItems(run.newItems)
		itemRunIDs = append(itemRunIDs, slices.Repeat([]string{run.id}, len(run.newItems))...)
	}
	if len(keys.keys) > 0 {
		batch.Queue(`insert into event_keys select * from unnest($1::text[], $2::text[])`, keys.runs, keys.keys)
	}
	if len(itemRunIDs) > 0 {
		batch.Queue(`insert into items (run_id, key, first_seq, role, member, category, is_task)
			select * from unnest($1::text[], $2::text[], $3::int[], $4::text[], $5::text[], $6::text[], $7::boolean[])`,
			itemRunIDs, items.keys, items.firstSeqs, items.roles, items.members, items.categories, items.taskFlags)
	}
}
