package worker

import (
	"context"
	"errors"
	"slices"

	"squadwatch/server/engine/citation"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// listToolCalls returns the successful calls of the named tools in this run and in request.PreviousRunID.
func (a *attempt) listToolCalls(ctx context.Context, names ...string) (currentCalls, previousCalls []*fold.Item, err error) {
	err = a.runQuery(ctx, func() (err error) {
		if currentCalls, err = a.worker.Store.ListToolCalls(ctx, a.RunID, names...); err != nil || a.request.PreviousRunID == "" {
			return err
		}
		if previousCalls, err = a.worker.Store.ListToolCalls(ctx, a.request.PreviousRunID, names...); errors.Is(err, store.ErrNoRun) {
			return nil // It has been deleted.
		}
		return err
	})
	return currentCalls, previousCalls, err
}

// checkCitations returns the citation events of answer. A call of the previous run that opened a cited source is copied to
// this step, so that citations refer only to this run's items.
func (a *attempt) checkCitations(ctx context.Context, answer string) ([]event.Event, error) {
	calls, previousCalls, err := a.listToolCalls(ctx, citation.ToolNames...)
	if err != nil {
		return nil, err
	}
	copiedCalls := map[string]*event.Detail{}
	for _, call := range previousCalls {
		copied := state.CopyToolCall(a.step, call)
		copied.Title = "From the earlier run"
		key := copied.ItemKey()
		// A rerun may already contain the call.
		if !slices.ContainsFunc(calls, func(existing *fold.Item) bool { return existing.Key == key }) {
			copiedCalls[key], calls = copied, append(calls, &fold.Item{Key: key, Tool: call.Tool})
		}
	}
	var events []event.Event
	for _, citation := range citation.CheckAnswer(a.worker.Recorder.Redact(answer), calls) {
		if call := copiedCalls[citation.OpenedBy]; call != nil {
			delete(copiedCalls, citation.OpenedBy)
			events = append(events, event.Event{Detail: call})
		}
		events = append(events, event.Event{Citation: &citation})
	}
	return events, nil
}
