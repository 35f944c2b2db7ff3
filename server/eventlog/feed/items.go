package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/fold"
)

// SubscribeItems sends folded items. Read its updates with Request.FilterChanges. A new subscription
// to all runs starts with up to recentItemCount items of runs that have ended.
func (f *Feed) SubscribeItems(ctx context.Context, request *Request, recentItemCount int, send SendFunc) error {
	itemsView := &itemView{Request: request, store: f.store, send: send}
	sub, head, err := f.subscribe(ctx, request, itemsView, send)
	if err != nil {
		return err
	}
	defer f.releaseTopic(sub.topic)
	from, needsSnapshot, err := sub.resolveStartCursor(ctx, &head)
	if err != nil {
		return err
	}
	if !needsSnapshot {
		itemsView.resumeSeqs = map[string]int{}
	}
	addPrefix := func(pages *pageWriter) error { return itemsView.addRecentItems(ctx, from, recentItemCount, pages) }
	err = sub.sendInitialUpdates(ctx, from, needsSnapshot, head, addPrefix)
	if err != nil {
		return err
	}
	return sub.streamUpdates(ctx, head)
}

type itemView struct {
	*Request
	store *store.Store
	send  SendFunc
	// resumeSeqs maps each active run's id to its seq at the resume cursor. An item that has
	// not changed after that seq has not been sent. It is nil if the subscription sent a snapshot.
	resumeSeqs map[string]int
}

// trackResumeSeq returns the seq after which every change of run has been sent. The first call for a run records afterSeq.
func (v *itemView) trackResumeSeq(run *store.Run, afterSeq int) int {
	if v.resumeSeqs == nil {
		return 0
	}
	if resumeSeq, ok := v.resumeSeqs[run.ID]; ok {
		afterSeq = resumeSeq
	}
	if v.resumeSeqs[run.ID] = afterSeq; run.Status.Ended() {
		delete(v.resumeSeqs, run.ID)
	}
	return afterSeq
}

// sendLive sends the shared update. If update contains an item's first change for this
// subscriber, it sends a copy in which that change replaces the item's text.
func (v *itemView) sendLive(update *Update) error {
	if v.resumeSeqs == nil {
		return v.send(update)
	}
	outgoingUpdate := update
	for i, run := range update.Runs {
		afterSeq := v.trackResumeSeq(run.Run, run.AfterSeq)
		isUnsent := func(change fold.Change) bool { return change.Previous != nil && change.Previous.LastSeq <= afterSeq }
		if !slices.ContainsFunc(run.Changes, isUnsent) {
			continue
		}
		if outgoingUpdate == update {
			outgoingUpdate = &Update{Cursor: update.Cursor, Runs: slices.Clone(update.Runs)}
		}
		outgoingUpdate.Runs[i].Changes = slices.Clone(run.Changes)
		for j, change := range run.Changes {
			if isUnsent(change) {
				outgoingUpdate.Runs[i].Changes[j].Previous = nil
			}
		}
	}
	for _, deletion := range update.Deletions {
		delete(v.resumeSeqs, deletion.RunID)
	}
	return v.send(outgoingUpdate)
}

func (v *itemView) catchUp(ctx context.Context, run *store.Run, afterSeq int, pages *pageWriter) error {
	v.trackResumeSeq(run, afterSeq)
	return v.addItems(ctx, run, afterSeq, "", pages)
}

func (v *itemView) addItems(ctx context.Context, run *store.Run, afterSeq int, pageCursor string, pages *pageWriter) error {
	for {
		items, err := v.store.ListChangedItems(ctx, v.Scope, run.Run, v.Filter, afterSeq, pagination.Page{First: maxPageEntries, After: pageCursor})
		if err != nil {
			return err
		}
		for _, item := range items.Nodes {
			if err := pages.addEntry(RunUpdate{Run: run, Changes: []fold.Change{{Item: item}}}, len(item.Text)); err != nil {
				return err
			}
		}
		if pageCursor = items.EndCursor; !items.HasNextPage {
			return nil
		}
	}
}

// addRecentItems adds to pages the newest count items of the runs that had ended at cursor, oldest first.
func (v *itemView) addRecentItems(ctx context.Context, cursor store.Cursor, count int, pages *pageWriter) error {
	if count == 0 || v.RunID != allRuns {
		return nil
	}
	endedRuns, err := v.store.Log.ListEndedRuns(ctx, v.Scope, cursor.Position, cmp.Or(v.Scope.Role, v.Filter.Role), count)
	if err != nil {
		return err
	}
	type itemRange struct {
		run        *store.Run
		pageCursor string
	}
	var itemRanges []itemRange
	for i := 0; i < len(endedRuns) && count > 0; i++ {
		run, err := v.store.GetRunAt(ctx, endedRuns[i].RunID, endedRuns[i].LastSeq)
		if errors.Is(err, store.ErrNoRun) {
			continue
		}
		if err != nil {
			return err
		}
		pageCursor, itemCount, err := v.store.GetNewestItemsCursor(ctx, v.Scope, run.Run, v.Filter, count)
		if err != nil {
			return err
		}
		itemRanges, count = append(itemRanges, itemRange{run, pageCursor}), count-itemCount
	}
	for _, selected := range slices.Backward(itemRanges) {
		if err := v.addItems(ctx, selected.run, 0, selected.pageCursor, pages); err != nil && !errors.Is(err, store.ErrNoRun) {
			return err
		}
	}
	return nil
}
