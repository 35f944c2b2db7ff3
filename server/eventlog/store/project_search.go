package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/eventlog/search"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/searchtext"
)

// indexChanges updates the search index after a projection from base to state, whose rows tx has written.
// A text is indexed once, when it is complete or its run is no longer running. Until then it is pending.
func indexChanges(ctx context.Context, tx pgx.Tx, base *fold.Run, state *fold.State, isPacked bool) error {
	run := state.Run
	update, err := search.StartUpdate(ctx, tx, run.ID)
	if err != nil {
		return err
	}
	isIdle := run.Status != event.Running
	var documents []int
	if !slices.Equal(searchtext.ListRunTexts(base), searchtext.ListRunTexts(run)) {
		if isIdle || run.Output == "" {
			documents = append(documents, search.RunDocument)
		} else {
			update.MarkPending(search.RunDocument)
		}
	}
	// completeItems have their whole text in memory. Other items were loaded without it.
	completeItems := map[int]*fold.Item{}
	for _, item := range state.Items() {
		if isPacked || item.FirstSeq > base.Seq {
			completeItems[item.FirstSeq] = item
		}
		switch {
		case item.LastSeq <= base.Seq:
		case item.Status == fold.ItemStreaming:
			update.MarkPending(item.FirstSeq)
		default:
			documents = append(documents, item.FirstSeq)
		}
	}
	if isIdle {
		documents = append(documents, update.ListPending()...)
		slices.Sort(documents)
	}
	for _, document := range slices.Compact(documents) {
		texts, err := readDocumentTexts(ctx, tx, run, document, completeItems[document])
		if err != nil {
			return err
		}
		update.AddDocument(document, texts)
	}
	var batch pgx.Batch
	if update.QueueWrites(&batch, isIdle); batch.Len() == 0 {
		return nil
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// readDocumentTexts returns the texts of a search document. If item is nil, it is read from the projection.
func readDocumentTexts(ctx context.Context, tx pgx.Tx, run *fold.Run, document int, item *fold.Item) ([]string, error) {
	if document == search.RunDocument {
		return searchtext.ListRunTexts(run), nil
	}
	if item == nil {
		items, err := readStoredItems(ctx, tx, run, []int{document}, true)
		if err != nil || len(items) == 0 {
			return nil, err
		}
		item = items[0]
	}
	return readItemTexts(ctx, tx, run.ID, item)
}
