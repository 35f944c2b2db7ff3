package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// An ItemFilter selects items of a run. An empty field matches all.
type ItemFilter struct {
	Role, Member string
	Categories   []event.Category
	Search       string
}

// Matches reports whether the item has the filter's role, member and category.
func (f ItemFilter) Matches(item *fold.Item) bool {
	return (f.Role == "" || f.Role == item.Role) && (f.Member == "" || f.Member == item.Member) &&
		(len(f.Categories) == 0 || slices.Contains(f.Categories, item.Category))
}

// buildItemConditions returns the conditions that select the rows of items within scope and filter, as of run.Seq.
func (s *Store) buildItemConditions(ctx context.Context, scope Scope, run *fold.Run, filter ItemFilter) (*db.Conditions, error) {
	where := new(db.Conditions)
	where.Add("items.run_id = ?", run.ID)
	where.Add("items.first_seq <= ?", run.Seq)
	where.AddEqual("items.role", scope.Role)
	where.AddEqual("items.role", filter.Role)
	where.AddEqual("items.member", filter.Member)
	if len(filter.Categories) > 0 {
		where.Add("items.category = any(?)", filter.Categories)
	}
	if filter.Search == "" {
		return where, nil
	}
	return where, s.addSearchCondition(ctx, where, run.ID, filter.Search)
}

// These bound the text size of one page of items. maxCatchUpBytes is small because a stalled subscriber retains its page in
// memory.
const (
	maxListBytes    = 64 << 20
	maxCatchUpBytes = 512 << 10
)

// ListItems lists a run's items as of run.Seq, ordered by first seq.
func (s *Store) ListItems(ctx context.Context, scope Scope, run *fold.Run, filter ItemFilter, page pagination.Page) (pagination.List[*fold.Item], error) {
	return s.listItems(ctx, scope, run, filter, 0, page, maxListBytes)
}

// ListChangedItems is ListItems restricted to the items that changed after afterSeq. A page other than the last may be
// empty.
func (s *Store) ListChangedItems(ctx context.Context, scope Scope, run *fold.Run, filter ItemFilter, afterSeq int, page pagination.Page) (pagination.List[*fold.Item], error) {
	return s.listItems(ctx, scope, run, filter, afterSeq, page, maxCatchUpBytes)
}

func (s *Store) listItems(ctx context.Context, scope Scope, run *fold.Run, filter ItemFilter, afterSeq int, page pagination.Page, remainingBytes int) (pagination.List[*fold.Item], error) {
	var emptyList pagination.List[*fold.Item]
	after, err := strconv.ParseUint(cmp.Or(page.After, "0"), 10, 31)
	if err != nil {
		return emptyList, pagination.ErrInvalidCursor
	}
	where, err := s.buildItemConditions(ctx, scope, run, filter)
	if err != nil {
		return emptyList, err
	}
	snapshot, err := s.loadRunSnapshot(ctx, run.ID, run.Seq)
	if err != nil {
		return emptyList, err
	}
	where.Add("items.first_seq > ?", after)
	if afterSeq > 0 {
		snapshot.addChangedCondition(where, afterSeq)
	}
	sql := `select first_seq, (select coalesce(sum(octet_length(chunk)), 0) from item_versions
			where run_id = items.run_id and first_seq = items.first_seq)
		from all_items as items where ` + where.String() + ` order by first_seq limit ` + where.AddParameter(page.First+1)
	rows, err := s.pool.Query(ctx, sql, where.Args...)
	if err != nil {
		return emptyList, err
	}
	var firstSeqs []int
	var seq, size int
	unprojectedBytes := snapshot.countAddedBytes()
	if _, err := pgx.ForEachRow(rows, []any{&seq, &size}, func() error {
		if remainingBytes <= 0 {
			page.First = min(page.First, len(firstSeqs))
		}
		firstSeqs, remainingBytes = append(firstSeqs, seq), remainingBytes-size-unprojectedBytes[seq]
		return nil
	}); err != nil {
		return emptyList, err
	}
	seqPage := pagination.NewList(firstSeqs, page, strconv.Itoa)
	items, err := snapshot.readItems(ctx, s.pool, seqPage.Nodes)
	items = slices.DeleteFunc(items, func(item *fold.Item) bool { return item.LastSeq <= afterSeq })
	return pagination.List[*fold.Item]{Nodes: items, HasNextPage: seqPage.HasNextPage, EndCursor: seqPage.EndCursor}, err
}

// countAddedBytes returns the bytes that the unprojected events add to each item, by its first seq.
func (s runSnapshot) countAddedBytes() map[int]int {
	added := map[int]int{}
	for _, e := range s.unprojectedEvents {
		if e.Detail != nil {
			added[e.Detail.FirstSeq] += len(e.Detail.Delta)
		}
	}
	return added
}

// addChangedCondition restricts where to a superset of the items that changed after afterSeq.
func (s runSnapshot) addChangedCondition(where *db.Conditions, afterSeq int) {
	changedFirstSeqs, newerEvents := []int{}, s.unprojectedEvents[min(max(0, afterSeq-s.base.Seq), len(s.unprojectedEvents)):]
	for i := range newerEvents {
		if d := newerEvents[i].Detail; d != nil {
			changedFirstSeqs = append(changedFirstSeqs, d.FirstSeq)
		}
	}
	where.Add("(items.last_seq > ? or items.first_seq = any(?) or ? and items.status = 'STREAMING')", afterSeq, changedFirstSeqs, fold.AnyEndsItems(newerEvents))
}

// GetItem returns one of a run's items as of run.Seq, or nil.
func (s *Store) GetItem(ctx context.Context, scope Scope, run *fold.Run, key string) (*fold.Item, error) {
	items, err := s.GetItemsByKey(ctx, scope, run, []string{key})
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return items[0], nil
}

// GetItemsByKey returns those of the named items that the run has as of run.Seq, ordered by first seq.
func (s *Store) GetItemsByKey(ctx context.Context, scope Scope, run *fold.Run, keys []string) ([]*fold.Item, error) {
	firstSeqs, err := s.findFirstSeqs(ctx, scope, run.ID, keys)
	if err != nil || len(firstSeqs) == 0 {
		return nil, err
	}
	snapshot, err := s.loadRunSnapshot(ctx, run.ID, run.Seq)
	if err != nil {
		return nil, err
	}
	return snapshot.readItems(ctx, s.pool, firstSeqs)
}

// findFirstSeqs returns the first seq of each item that has one of the keys.
func (s *Store) findFirstSeqs(ctx context.Context, scope Scope, runID string, keys []string) ([]int, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	sanitizedKeys := make([]string, len(keys))
	for i, key := range keys {
		sanitizedKeys[i] = db.SanitizeText(key)
	}
	return db.Collect(ctx, s.pool, pgx.RowTo[int],
		`select distinct first_seq from unnest($2::text[]) as requested (key), lateral `+buildItemLookup("$1", "requested.key")+`
		where item.matches and $3 in ('', role)
		union select first_seq from packed_items where run_id = $1 and key = any($2) and $3 in ('', role)`, runID, sanitizedKeys, scope.Role)
}

// buildItemLookup returns a subquery, aliased item, for the run's first item at or after key; runID
// and key are SQL expressions. Its column matches says whether the keys are equal. An equality
// condition could use any index that starts with run_id, and scan the whole run for each key
// if the statistics date from short runs. Only the index on (run_id, key) has this order.
func buildItemLookup(runID, key string) string {
	return `(select run_id, key, first_seq, role, items.key = ` + key + ` as matches from items
		where items.run_id = ` + runID + ` and items.key >= ` + key + ` order by items.key limit 1) as item`
}

// GetNewestItemsCursor returns the Page.After that selects the run's last count items, and the number that it selects.
func (s *Store) GetNewestItemsCursor(ctx context.Context, scope Scope, run *fold.Run, filter ItemFilter, count int) (after string, itemCount int, err error) {
	where, err := s.buildItemConditions(ctx, scope, run, filter)
	if err != nil {
		return "", 0, err
	}
	var cursorSeq int
	sql := `select coalesce(min(first_seq) - 1, 0), count(*) from (
		select first_seq from all_items as items where ` + where.String() + ` order by first_seq desc limit ` + where.AddParameter(count) + `) as newest`
	err = s.pool.QueryRow(ctx, sql, where.Args...).Scan(&cursorSeq, &itemCount)
	return strconv.Itoa(cursorSeq), itemCount, err
}
