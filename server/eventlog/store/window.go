package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/fold"
)

// maxWindowItems bounds a window's total item count. With many members, each gets fewer than window.Last.
const maxWindowItems = 5000

// GetSnapshot returns a run's state at window.AtSeq or window.AtTime, with a window of its items. The state covers all
// roles, so scope.Role must be empty.
func (s *Store) GetSnapshot(ctx context.Context, scope Scope, runID string, window fold.Window) (*fold.Snapshot, error) {
	if window.Last < 0 || window.Last > pagination.MaxSize || len(window.Keys) > pagination.MaxSize {
		return nil, apperror.New(errorcode.Invalid, "window.last and the length of window.keys must be between 0 and %d; got %d and %d", pagination.MaxSize, window.Last, len(window.Keys))
	}
	run, err := s.GetRun(ctx, scope, runID)
	if err != nil {
		return nil, err
	}
	seq := run.Seq
	if window.AtSeq > 0 {
		seq = min(seq, window.AtSeq)
	} else if !window.AtTime.IsZero() {
		if seq, err = s.findSeqAtTime(ctx, run, window.AtTime); err != nil {
			return nil, err
		}
	}
	storedSnapshot, err := s.loadRunSnapshot(ctx, run.ID, seq)
	if err != nil {
		return nil, err
	}
	state := storedSnapshot.foldEvents()
	snapshot := &fold.Snapshot{Run: state.Run}
	var firstSeqs []int
	if window.Last > 0 {
		if firstSeqs, snapshot.MembersWithEarlierItems, err = s.listNewestByMember(ctx, scope, state, storedSnapshot.isPacked, window); err != nil {
			return nil, err
		}
	}
	requestedFirstSeqs, err := s.findFirstSeqs(ctx, scope, run.ID, window.Keys)
	if err != nil {
		return nil, err
	}
	snapshot.Items, err = storedSnapshot.readItems(ctx, s.pool, append(firstSeqs, requestedFirstSeqs...))
	return snapshot, err
}

func (s *Store) listNewestByMember(ctx context.Context, scope Scope, state *fold.State, isPacked bool, window fold.Window) (firstSeqs []int, truncatedMembers []string, err error) {
	run := state.Run
	var members []string
	for _, m := range run.Members {
		if len(window.Members) == 0 || slices.Contains(window.Members, m.ID) {
			members = append(members, m.ID)
		}
	}
	if len(members) == 0 {
		return nil, nil, nil
	}
	itemLimit := min(window.Last, max(1, maxWindowItems/len(members)))
	where, err := s.buildItemConditions(ctx, scope, run, ItemFilter{Categories: window.Categories, Search: window.Search})
	if err != nil {
		return nil, nil, err
	}
	if window.Search == "" {
		where.Add("not items.is_task")
	}
	if window.Before > 0 {
		where.Add("items.first_seq < ?", min(window.Before, run.Seq+1))
	}
	if window.Failed {
		if err := s.addFailedCondition(ctx, where, state, isPacked); err != nil {
			return nil, nil, err
		}
	}
	limit, requested := where.AddParameter(itemLimit+1), where.AddParameter(members)
	sql := `select requested, array(select first_seq from items where items.member = requested and ` + where.String() + `
		order by first_seq desc limit ` + limit + `) from unnest(` + requested + `::text[]) as requested`
	if isPacked { // Packed items have no index, so they are read once for all members.
		sql = `select member, (array_agg(first_seq order by first_seq desc))[:` + limit + `] from all_items as items
			where member = any(` + requested + `) and ` + where.String() + ` group by member order by array_position(` + requested + `, member)`
	}
	rows, err := s.pool.Query(ctx, sql, where.Args...)
	if err != nil {
		return nil, nil, err
	}
	var member string
	var newest []int
	_, err = pgx.ForEachRow(rows, []any{&member, &newest}, func() error {
		if len(newest) > itemLimit {
			truncatedMembers = append(truncatedMembers, member)
		}
		firstSeqs = append(firstSeqs, newest[:min(len(newest), itemLimit)]...)
		return nil
	})
	return firstSeqs, truncatedMembers, err
}

// addFailedCondition restricts where to failed items. With isPacked, state must hold all of the run's items.
func (s *Store) addFailedCondition(ctx context.Context, where *db.Conditions, state *fold.State, isPacked bool) error {
	if !isPacked {
		where.Add("items.status = 'ERROR' and items.last_seq <= ?", state.Run.Seq)
		return s.Projector.projectRun(ctx, state.Run.ID, state.Run.Seq)
	}
	firstSeqs := []int{}
	for _, item := range state.Items() {
		if item.Status == fold.ItemError {
			firstSeqs = append(firstSeqs, item.FirstSeq)
		}
	}
	where.Add("items.first_seq = any(?)", firstSeqs)
	return nil
}
