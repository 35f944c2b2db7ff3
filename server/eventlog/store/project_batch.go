package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/segmentio/encoding/json" // Used instead of encoding/json/v2 for speed; see BenchmarkJSONLibraries.

	"squadwatch/server/eventlog/search"
	"squadwatch/shared/fold"
) // Used instead of encoding/json/v2 for speed; see BenchmarkJSONLibraries.

// checkpointBytesPerEvent spaces checkpoints: after one of n bytes, the next is at least
// n/checkpointBytesPerEvent events later. Their total size is then linear in the run's.
const checkpointBytesPerEvent = 100

// A projection is a run's row of run_states, which the transaction has locked.
type projection struct {
	base              *fold.Run
	isPacked          bool
	nextCheckpointSeq int
}

// projectBatch projects the run's next events, up to seq, and returns the seq that it reached.
func projectBatch(ctx context.Context, tx pgx.Tx, runID string, seq int) (projectedSeq int, err error) {
	var p projection
	var stored []byte
	var isRunPacked bool
	err = tx.QueryRow(ctx, `select seq, case when seq < $2 then state end, is_packed, next_checkpoint_seq,
			coalesce((select is_packed from runs where id = $1), false)
		from run_states where run_id = $1 for no key update`, runID, seq).Scan(&projectedSeq, &stored, &p.isPacked, &p.nextCheckpointSeq, &isRunPacked)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, ErrNoRun
	}
	if err != nil || projectedSeq >= seq {
		return projectedSeq, err
	}
	if p.isPacked && !isRunPacked {
		var batch pgx.Batch
		search.QueueDelete(&batch, runID)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return 0, err
		}
		p, projectedSeq, stored = projection{}, 0, nil
	}
	if p.base, err = decodeRun(runID, stored); err != nil {
		return 0, err
	}
	if seq, err = findBatchEnd(ctx, tx, SeqRange{runID, projectedSeq, seq}); err != nil {
		return 0, err
	}
	var batch pgx.Batch
	foldEvents := p.foldUnpacked
	if p.isPacked {
		foldEvents = p.foldPacked
	}
	state, err := foldEvents(ctx, tx, &batch, seq)
	if err != nil {
		return 0, err
	}
	if state.Run.Seq <= projectedSeq {
		return 0, ErrNoRun
	}
	encoded, err := json.Marshal(state.Run)
	if err != nil {
		return 0, err
	}
	batch.Queue(`update run_states set seq = $2, state = $3, is_packed = $4, next_checkpoint_seq = $5 where run_id = $1`,
		runID, state.Run.Seq, encoded, p.isPacked, p.nextCheckpointSeq)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, err
	}
	return state.Run.Seq, indexChanges(ctx, tx, p.base, state, p.isPacked)
}

// findBatchEnd returns the last seq of seqRange that fits in one transaction.
func findBatchEnd(ctx context.Context, tx pgx.Tx, seqRange SeqRange) (seq int, err error) {
	err = tx.QueryRow(ctx, `select least($3, max(last_seq)) from (
			select last_seq, sum(size) over (order by last_seq) - size as preceding_bytes from (
				select last_seq, coalesce(uncompressed_bytes, octet_length(events)) as size
				from log where run_id = $1 and last_seq > $2 order by last_seq limit $4) as next) as sized
		where preceding_bytes < $5`,
		seqRange.RunID, seqRange.AfterSeq, seqRange.LastSeq, maxProjectionRows, maxProjectionBytes).Scan(&seq)
	return seq, err
}

// foldPacked folds the run's whole log up to seq. A packed run stores no items.
func (p *projection) foldPacked(ctx context.Context, tx pgx.Tx, _ *pgx.Batch, seq int) (*fold.State, error) {
	eventsByRange, err := readRanges(ctx, tx, SeqRange{p.base.ID, 0, seq})
	state := fold.New(p.base.ID)
	state.Fold(eventsByRange[0]...)
	return state, err
}

// foldUnpacked folds the events from p.base up to seq, and queues their item versions and checkpoints.
func (p *projection) foldUnpacked(ctx context.Context, tx pgx.Tx, batch *pgx.Batch, seq int) (*fold.State, error) {
	eventsByRange, err := readRanges(ctx, tx, SeqRange{p.base.ID, p.base.Seq, seq})
	if err != nil {
		return nil, err
	}
	events, state := eventsByRange[0], fold.Resume(p.base)
	firstSeqs, err := listUnloadedItems(ctx, tx, state, events, fold.AnyEndsItems(events))
	if err != nil {
		return nil, err
	}
	// Only what is added to a text is stored, so the earlier text is not loaded.
	heads, err := readStoredItems(ctx, tx, p.base, firstSeqs, false)
	if err != nil {
		return nil, err
	}
	state.LoadItems(heads...)

	var versions itemVersions
	p.nextCheckpointSeq = max(p.nextCheckpointSeq, checkpointInterval, p.base.Seq+1)
	for len(events) > 0 {
		count := min(len(events), p.nextCheckpointSeq-state.Run.Seq)
		if err := versions.addChanges(state.Fold(events[:count]...)); err != nil {
			return nil, err
		}
		if events = events[count:]; state.Run.Seq == p.nextCheckpointSeq {
			if err := p.queueCheckpoint(batch, state.Run); err != nil {
				return nil, err
			}
		}
	}
	versions.queueWrites(batch, p.base.ID)
	return state, nil
}

func (p *projection) queueCheckpoint(batch *pgx.Batch, run *fold.Run) error {
	encoded, err := json.Marshal(run)
	batch.Queue(`insert into run_checkpoints values ($1, $2, $3, $4)`, run.ID, run.Seq, run.UpdatedAt, encoded)
	p.nextCheckpointSeq = run.Seq + max(checkpointInterval, len(encoded)/checkpointBytesPerEvent)
	return err
}

// itemVersions is new rows of item_versions, by column.
type itemVersions struct {
	firstSeqs, seqs, textSeqs []int
	statuses                  []string
	heads, chunks             [][]byte
}

func (v *itemVersions) addChanges(changes []fold.Change) error {
	for _, change := range changes {
		item := *change.Item
		item.Text = ""
		head, err := json.Marshal(&item)
		if err != nil {
			return err
		}
		chunk, _ := change.Text()
		v.firstSeqs, v.seqs, v.textSeqs = append(v.firstSeqs, item.FirstSeq), append(v.seqs, item.LastSeq), append(v.textSeqs, item.TextSeq)
		v.statuses, v.heads = append(v.statuses, string(item.Status)), append(v.heads, head)
		v.chunks = append(v.chunks, []byte(chunk))
	}
	return nil
}

func (v *itemVersions) queueWrites(batch *pgx.Batch, runID string) {
	if len(v.firstSeqs) == 0 {
		return
	}
	batch.Queue(`insert into item_versions select $1, first_seq, seq, text_seq, head, coalesce(chunk, '')
		from unnest($2::int[], $3::int[], $4::int[], $5::text[], $6::bytea[]) as added (first_seq, seq, text_seq, head, chunk)`,
		runID, v.firstSeqs, v.seqs, v.textSeqs, v.heads, v.chunks)
	// The range condition and its order select the primary key; see buildItemLookup. The item always exists.
	batch.Queue(`update items set status = newest.status, last_seq = newest.seq
		from (select distinct on (first_seq) first_seq, seq, status, (
				select ctid from items where run_id = $1 and first_seq >= added.first_seq order by first_seq limit 1) as ordinal
			from unnest($2::int[], $3::int[], $4::text[]) as added (first_seq, seq, status) order by first_seq, seq desc) as newest
		where items.ctid = newest.ordinal`, runID, v.firstSeqs, v.seqs, v.statuses)
}
