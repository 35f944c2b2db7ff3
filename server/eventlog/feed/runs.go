package feed

import (
	"context"

	"squadwatch/server/eventlog/store"
)

// SubscribeRuns sends run states. Read its updates with Request.FilterRuns, FilterMembers and ListDeletedRunIDs.
func (f *Feed) SubscribeRuns(ctx context.Context, request *Request, send SendFunc) error {
	sub, head, err := f.subscribe(ctx, request, runView{send}, send)
	if err != nil {
		return err
	}
	defer f.releaseTopic(sub.topic)
	from, needsSnapshot, err := sub.resolveStartCursor(ctx, &head)
	if err == nil {
		err = sub.sendInitialUpdates(ctx, from, needsSnapshot, head, nil)
	}
	if err != nil {
		return err
	}
	return sub.streamUpdates(ctx, head)
}

type runView struct{ send SendFunc }

func (v runView) sendLive(update *Update) error { return v.send(update) }

func (runView) catchUp(_ context.Context, run *store.Run, afterSeq int, pages *pageWriter) error {
	return pages.addEntry(RunUpdate{Run: run, AfterSeq: afterSeq}, len(run.Output))
}
