package runpage

import (
	"context"
	"net/url"
	"slices"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// Data is the page's initial state. The server embeds it in the prerendered HTML, so the client mounts without a request.
type Data struct {
	// LiveSnapshot is the run at its latest seq.
	LiveSnapshot *fold.Snapshot `json:"present"`
	// VisibleSnapshot is the run at VisibleSeq, filtered by Filter. It is nil if the URL sets neither.
	VisibleSnapshot *fold.Snapshot   `json:"shown,omitzero"`
	VisibleSeq      int              `json:"at,omitzero"`
	Filter          viewmodel.Filter `json:"filter,omitzero"`
	// ReferencedItems are the item and the task output that the URL references, at the visible seq.
	ReferencedItems []*fold.Item `json:"named,omitempty"`
}

// A SnapshotSource returns snapshots of one run.
type SnapshotSource = func(context.Context, fold.Window) (*fold.Snapshot, error)

// Load reads the initial state for r and query. Its cost is independent of the run's length.
func Load(ctx context.Context, source SnapshotSource, r route.Route, query url.Values) (*Data, error) {
	target := location.FromRoute(r, query)
	liveSnapshot, err := source(ctx, fold.Window{})
	if err != nil {
		return nil, err
	}
	data := &Data{LiveSnapshot: liveSnapshot, VisibleSeq: min(target.Seq, liveSnapshot.Run.Seq), Filter: target.Filter}
	window := target.Filter.Window(target.ItemLimit())
	window.AtSeq = liveSnapshot.Run.Seq
	if data.VisibleSeq > 0 {
		window.AtSeq = data.VisibleSeq
	}
	window.Members = target.ListMembersToLoad(liveSnapshot.Run)
	visibleSnapshot, err := source(ctx, window)
	if err != nil {
		return nil, err
	}
	if data.VisibleSeq == 0 && target.Filter == (viewmodel.Filter{}) {
		data.LiveSnapshot = visibleSnapshot
	} else {
		data.VisibleSnapshot = visibleSnapshot
	}

	keys := slices.DeleteFunc(target.ListReferencedKeys(visibleSnapshot.Run), func(key string) bool { return slices.ContainsFunc(visibleSnapshot.Items, newKeyPredicate(key)) })
	if len(keys) > 0 {
		referenced, err := source(ctx, fold.Window{AtSeq: window.AtSeq, Keys: keys})
		if err != nil {
			return nil, err
		}
		data.ReferencedItems = referenced.Items
	}
	return data, nil
}

func newKeyPredicate(key string) func(*fold.Item) bool {
	return func(item *fold.Item) bool { return item.Key == key }
}

// newServerSource returns a SnapshotSource that queries the GraphQL API.
func newServerSource(runID string) SnapshotSource {
	return func(ctx context.Context, window fold.Window) (*fold.Snapshot, error) {
		run, err := queryRun[struct{ Snapshot *fold.Snapshot }](ctx,
			`query($run: ID!, $window: WindowInput) { run(id: $run) { snapshot(window: $window) } }`,
			client.Variables{"run": runID, "window": window})
		return run.Snapshot, err
	}
}

// queryRun executes query and returns the "run" field of the response.
func queryRun[T any](ctx context.Context, query string, vars client.Variables) (run T, err error) {
	data, err := client.Do[struct{ Run *T }](ctx, query, vars)
	switch {
	case err != nil:
		return run, err
	case data.Run == nil:
		return run, &client.Error{Code: errorcode.NotFound, Message: "run not found"}
	default:
		return *data.Run, nil
	}
}

// Title returns the tab's title.
func (d *Data) Title(l components.Lang) string { return formatTabTitle(l, d.LiveSnapshot.Run) }

// formatTabTitle prefixes run.Title with the pending approval count or the run status.
func formatTabTitle(l components.Lang, run *fold.Run) string {
	statusPrefix, statusLabel := "", l.RunStatus(run.Status).Label
	switch pendingCount := len(run.PendingApprovals()); {
	case pendingCount > 0:
		statusPrefix = l.F("(%d) Needs approval", pendingCount)
	case run.Status == event.Succeeded:
		statusPrefix = "✓ " + statusLabel
	case run.Status.Ended():
		statusPrefix = "✕ " + statusLabel
	case run.Status == event.Interrupted:
		statusPrefix = statusLabel
	}
	return components.JoinLabels(statusPrefix, run.Title)
}
