package feed

import (
	"context"

	"squadwatch/server/eventlog/store"
)

// SubscribeEvents sends the events of one run that follow afterSeq. Read its updates with Request.FilterEvents.
func (f *Feed) SubscribeEvents(ctx context.Context, request *Request, afterSeq int, send SendFunc) error {
	if request.RunID == allRuns {
		return store.ErrNoRun
	}
	eventsView := &eventView{store: f.store, send: send, lastSentSeq: afterSeq}
	sub, head, err := f.subscribe(ctx, request, eventsView, send)
	if err != nil {
		return err
	}
	defer f.releaseTopic(sub.topic)
	if err := eventsView.catchUp(ctx, head.run, 0, nil); err != nil {
		return err
	}
	return sub.streamUpdates(ctx, head)
}

// An eventView tracks its position by seq, not by cursor, so it sends its pages without a pageWriter.
type eventView struct {
	store       *store.Store
	send        SendFunc
	lastSentSeq int
}

func (v *eventView) sendLive(update *Update) error {
	if len(update.Runs) == 0 || update.Runs[0].Run.Seq <= v.lastSentSeq {
		return nil
	}
	run := update.Runs[0]
	// The subscriber received the events up to lastSentSeq from a node that was ahead of this one.
	if run.AfterSeq < v.lastSentSeq {
		update = &Update{Runs: []RunUpdate{{Run: run.Run, Events: run.Events[v.lastSentSeq-run.AfterSeq:]}}}
	}
	v.lastSentSeq = run.Run.Seq
	return v.send(update)
}

func (v *eventView) catchUp(ctx context.Context, run *store.Run, _ int, _ *pageWriter) error {
	for v.lastSentSeq < run.Seq {
		events, err := v.store.Log.ReadEvents(ctx, run.ID, v.lastSentSeq, min(maxPageEntries, run.Seq-v.lastSentSeq))
		if err != nil {
			return err
		}
		if len(events) == 0 {
			return store.ErrNoRun
		}
		v.lastSentSeq += len(events)
		if err := v.send(&Update{Runs: []RunUpdate{{Run: run, Events: events}}}); err != nil {
			return err
		}
	}
	return nil
}
