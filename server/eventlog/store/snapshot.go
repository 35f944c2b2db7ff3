package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/segmentio/encoding/json"

	"squadwatch/server/platform/db"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// maxUnprojectedEvents is the maximum number of events that a reader folds. Above it, the reader projects first.
const maxUnprojectedEvents = 4 * checkpointInterval

// A runSnapshot is a run as of some seq: the nearest stored state, and the events since.
type runSnapshot struct {
	base              *fold.Run
	unprojectedEvents []event.Event
	// isPacked is set if the run has no projection of its items. base is then the empty run.
	isPacked bool
}

func (s *Store) loadRunSnapshot(ctx context.Context, runID string, seq int) (runSnapshot, error) {
	snapshot, projectedSeq, err := s.readStoredState(ctx, runID, seq)
	if err == nil && seq-projectedSeq > maxUnprojectedEvents {
		if err = s.Projector.tryProjectRun(ctx, runID, seq); err == nil {
			snapshot, _, err = s.readStoredState(ctx, runID, seq)
		}
	}
	if err != nil {
		return runSnapshot{}, err
	}
	eventsByRange, err := readRanges(ctx, s.pool, SeqRange{runID, snapshot.base.Seq, seq})
	if snapshot.unprojectedEvents = eventsByRange[0]; err == nil && len(eventsByRange[0]) != seq-snapshot.base.Seq {
		err = ErrNoRun // The run was deleted between the two reads.
	}
	return snapshot, err
}

// readStoredState returns a snapshot without events, whose base is the newest state
// at or before seq that has stored items, and the seq up to which the run is projected.
func (s *Store) readStoredState(ctx context.Context, runID string, seq int) (snapshot runSnapshot, projectedSeq int, err error) {
	var state []byte
	err = s.pool.QueryRow(ctx, `select seq, is_packed, case when is_packed then null when seq <= $2 then state else
			(select state from run_checkpoints where run_id = $1 and seq <= $2 order by seq desc limit 1) end
		from run_states where run_id = $1`, runID, seq).Scan(&projectedSeq, &snapshot.isPacked, &state)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrNoRun
	}
	if err == nil {
		snapshot.base, err = decodeRun(runID, state)
	}
	return snapshot, projectedSeq, err
}

func (m runSnapshot) foldEvents(items ...*fold.Item) *fold.State {
	state := fold.Resume(m.base, items...)
	state.Fold(m.unprojectedEvents...)
	return state
}

// readItems returns the items that began at these seqs, as of the snapshot and in the order they began.
func (m runSnapshot) readItems(ctx context.Context, sql db.Querier, firstSeqs []int) ([]*fold.Item, error) {
	stored, err := readStoredItems(ctx, sql, m.base, firstSeqs, true)
	if err != nil {
		return nil, err
	}
	firstSeqs = slices.Sorted(slices.Values(firstSeqs))
	return slices.DeleteFunc(m.foldEvents(stored...).Items(), func(item *fold.Item) bool {
		_, requested := slices.BinarySearch(firstSeqs, item.FirstSeq)
		return !requested
	}), nil
}

// readStoredItems reads items as of a stored state.
func readStoredItems(ctx context.Context, sql db.Querier, base *fold.Run, firstSeqs []int, withText bool) ([]*fold.Item, error) {
	if len(firstSeqs) == 0 || base.Seq == 0 {
		return nil, nil
	}
	return db.Collect(ctx, sql, func(row pgx.CollectableRow) (*fold.Item, error) {
		var head, text []byte
		if err := row.Scan(&head, &text); err != nil {
			return nil, err
		}
		item := &fold.Item{Text: string(text)}
		return item, json.Unmarshal(head, item)
	}, `select head, case when $4 then (
				select string_agg(chunk, '' order by seq) from item_versions
				where run_id = $1 and first_seq = requested and seq between newest.text_seq and newest.seq) end
		from unnest($2::int[]) as requested, lateral (
			select seq, text_seq, head from item_versions
			where run_id = $1 and first_seq = requested and seq <= $3 order by seq desc limit 1) as newest`,
		base.ID, firstSeqs, base.Seq, withText)
}

// GetRunAt returns a run as it was just after the event seq, which it must have. It checks no scope.
func (s *Store) GetRunAt(ctx context.Context, runID string, seq int) (*Run, error) {
	stored, err := readStoredRuns(ctx, s.pool, buildRunCondition(Unrestricted, runID), 1)
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, ErrNoRun
	}
	if stored[0].Seq == seq {
		return stored[0].Run, nil
	}
	snapshot, err := s.loadRunSnapshot(ctx, runID, seq)
	if err != nil {
		return nil, err
	}
	return stored[0].WithState(snapshot.foldEvents().Run), nil
}

// findSeqAtTime returns the last seq at which the run's clock had not passed at, and at least 1.
func (s *Store) findSeqAtTime(ctx context.Context, run *Run, timestamp time.Time) (int, error) {
	if !run.UpdatedAt.After(timestamp) {
		return run.Seq, nil
	}
	var seq int
	err := s.pool.QueryRow(ctx, `select coalesce(max(seq), 0) from run_checkpoints where run_id = $1 and at <= $2`, run.ID, timestamp).Scan(&seq)
	if err != nil {
		return 0, err
	}
	snapshot, _, err := s.readStoredState(ctx, run.ID, seq)
	if err != nil {
		return 0, err
	}
	base := snapshot.base
	clock, found := base.Clock, max(1, base.Seq)
	for seq = base.Seq; ; {
		events, err := s.Log.ReadEvents(ctx, run.ID, seq, checkpointInterval)
		if err != nil || len(events) == 0 {
			return found, err
		}
		for i := range events {
			clock.Advance(&events[i])
			if !clock.UpdatedAt.After(timestamp) {
				found = events[i].Seq
			} else if !clock.Provisional {
				return found, nil
			}
		}
		seq += len(events)
	}
}

// LoadItems loads into state the items that events, which follow it, refer to. With
// allOpen, which scans all of the run's items, it also loads every open one.
func (s *Store) LoadItems(ctx context.Context, state *fold.State, events []event.Event, allOpen bool) error {
	firstSeqs, err := listUnloadedItems(ctx, s.pool, state, events, allOpen)
	if err != nil || len(firstSeqs) == 0 {
		return err
	}
	snapshot, err := s.loadRunSnapshot(ctx, state.Run.ID, state.Run.Seq)
	if err != nil {
		return err
	}
	items, err := snapshot.readItems(ctx, s.pool, firstSeqs)
	state.LoadItems(items...)
	return err
}

// listUnloadedItems returns the first seqs of the items that LoadItems would add to state.
func listUnloadedItems(ctx context.Context, sql db.Querier, state *fold.State, events []event.Event, allOpen bool) ([]int, error) {
	var firstSeqs []int
	for i := range events {
		if d := events[i].Detail; d != nil && d.FirstSeq <= state.Run.Seq && state.Item(d.ItemKey()) == nil {
			firstSeqs = append(firstSeqs, d.FirstSeq)
		}
	}
	if allOpen {
		// An item that was open then either still is in the projection, or has been ended by it since.
		rows, err := sql.Query(ctx, `select first_seq, key from all_items
			where run_id = $1 and first_seq <= $2 and (status = 'STREAMING' or last_seq > $2)`, state.Run.ID, state.Run.Seq)
		if err != nil {
			return nil, err
		}
		var seq int
		var key string
		if _, err := pgx.ForEachRow(rows, []any{&seq, &key}, func() error {
			if state.Item(key) == nil {
				firstSeqs = append(firstSeqs, seq)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	slices.Sort(firstSeqs)
	return slices.Compact(firstSeqs), nil
}
