package runpage

import (
	"context"
	"slices"
	"time"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/runpage/loading"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// A loader tracks snapshot requests. One runs at a time, so only the latest location is loaded.
type loader struct {
	state    *pageState
	scroller laneScroller
	// loadViewData starts the requests of the selected view that are not for snapshots.
	loadViewData func()

	requester loading.Requester
	// pagingMemberID is the member passed to requestEarlierItems, until the request starts.
	pagingMemberID string
	// lastMissingItem is the last requested item that the server did not return. It is not requested again.
	lastMissingItem missingItem
}

// A laneScroller preserves a lane's scroll position while its items change.
type laneScroller interface {
	isPanePaused(id string) bool
	pausePane(id string)
	setScrollAnchor(memberID string)
}

func newLoader(state *pageState, scroller laneScroller, loadViewData func()) *loader {
	requester := loading.Requester{Dispatch: state.dispatchUpdate, Backoff: client.GetBackoffDelay}
	return &loader{state: state, scroller: scroller, loadViewData: loadViewData, requester: requester}
}

func (l *loader) isBusy() bool { return l.requester.IsBusy() }

// requestEarlierItems makes reconcileData load the previous page of memberID's lane.
func (l *loader) requestEarlierItems(memberID string) {
	l.pagingMemberID = memberID
	l.scroller.pausePane(formatMemberPaneID(memberID))
}

type missingItem struct {
	model *viewmodel.Model
	key   string
}

// reconcileData starts the highest-priority request that the location requires.
func (l *loader) reconcileData() {
	if l.requester.IsBusy() || l.state.env.IsOfflineCopy {
		return
	}
	l.loadViewData()
	if !l.state.player.SeekTarget.IsZero() || l.state.visibleSeq != l.state.location.Seq || l.state.visibleModel.Filter != l.state.location.Filter {
		l.loadModel()
		return
	}
	if keys := l.listMissingItems(); len(keys) > 0 {
		model := l.state.visibleModel
		l.fetchSnapshot(fold.Window{Keys: keys[:1]}, func(snapshot *fold.Snapshot, laterEvents []event.Event) {
			if model.RetainItems(snapshot, laterEvents); len(snapshot.Items) == 0 {
				l.lastMissingItem = missingItem{model, keys[0]}
			}
		})
		return
	}
	if model := l.state.visibleModel; len(model.PendingKeys()) > 0 && l.pagingMemberID == "" {
		keys := slices.Clone(model.PendingKeys()[:min(len(model.PendingKeys()), maxWindowItems)])
		l.fetchSnapshot(fold.Window{Keys: keys}, func(snapshot *fold.Snapshot, laterEvents []event.Event) {
			model.ResolvePendingItems(len(keys), snapshot, laterEvents)
		})
		return
	}
	l.loadLanes()
}

// loadModel replaces the visible model with one for the location's replay position and filter.
func (l *loader) loadModel() {
	requested, generation := l.state.location, l.state.player.Generation()
	window := requested.Filter.Window(requested.ItemLimit())
	window.AtSeq, window.AtTime, l.state.player.SeekTarget = requested.Seq, l.state.player.SeekTarget, time.Time{}
	isReplay := requested.Seq > 0 || !window.AtTime.IsZero()
	if !window.AtTime.IsZero() {
		window.AtSeq = 0
	}
	window.Members = requested.ListMembersToLoad(l.state.liveModel.Run())
	l.fetchSnapshotFor(l.state.liveModel, window, func(snapshot *fold.Snapshot, laterEvents []event.Event) {
		if l.state.player.Generation() != generation || l.state.location.Seq != requested.Seq {
			return
		}
		l.state.visibleModel, l.state.visibleSeq, l.state.player.Queue = viewmodel.New(snapshot, requested.Filter), 0, nil
		if isReplay {
			l.state.visibleSeq, l.state.location.Seq = snapshot.Run.Seq, snapshot.Run.Seq
		} else {
			l.state.visibleModel.ApplyEvents(laterEvents)
		}
		l.state.selectLocalModel()
	})
}

func (l *loader) listMissingItems() []string {
	run := l.state.visibleModel.Run()
	task := run.FindTask(l.state.location.TaskID)
	return slices.DeleteFunc(l.state.location.ListReferencedKeys(run), func(key string) bool {
		isEmptyOutput := task != nil && task.OutputBytes == 0 && key == task.OutputKey()
		return isEmptyOutput || l.state.visibleModel.Item(key) != nil || l.lastMissingItem == missingItem{l.state.visibleModel, key}
	})
}

// loadLanes loads the visible lanes. With at most location.MaxColumns members it also prefetches the others.
func (l *loader) loadLanes() {
	window, run := l.state.location.Filter.Window(l.state.location.ItemLimit()), l.state.visibleModel.Run()
	pagingMemberID := l.pagingMemberID
	l.pagingMemberID = ""
	if lane := l.state.visibleModel.Lane(pagingMemberID); lane.HasEarlier && len(lane.Items) > 0 {
		window.Members, window.Before, window.Last = []string{pagingMemberID}, lane.Items[0].FirstSeq, location.MemberItemLimit
		model := l.state.visibleModel
		l.fetchSnapshot(window, func(snapshot *fold.Snapshot, laterEvents []event.Event) {
			l.scroller.setScrollAnchor(pagingMemberID)
			model.ExtendLanes(snapshot, laterEvents)
		})
		return
	}
	members := l.state.location.ListVisibleMembers(run)
	if len(run.Members) <= location.MaxColumns && l.state.visibleModel == l.state.liveModel {
		members = run.Members
	}
	for _, m := range members {
		if lane := l.state.visibleModel.Lane(m.ID); lane.HasEarlier && len(lane.Items) < window.Last {
			window.Members = append(window.Members, m.ID)
		}
	}
	if model := l.state.visibleModel; len(window.Members) > 0 {
		l.fetchSnapshot(window, func(snapshot *fold.Snapshot, laterEvents []event.Event) {
			for _, memberID := range window.Members {
				model.Lane(memberID).HasEarlier = false
			}
			model.ExtendLanes(snapshot, laterEvents)
		})
	}
}

// trimLanes limits each lane to location.ItemLimit, so that render cost is independent of the run's length.
func (l *loader) trimLanes() {
	l.state.visibleModel.PinItems(l.state.location.ListReferencedKeys(l.state.visibleModel.Run())...)
	if l.state.env.IsOfflineCopy {
		return
	}
	for _, model := range []*viewmodel.Model{l.state.liveModel, l.state.visibleModel} {
		for _, m := range model.Run().Members {
			model.TrimLane(m.ID, func(oldest *fold.Item, itemCount int) bool {
				return itemCount > maxLaneItems || itemCount > l.state.location.ItemLimit() && !l.state.expandedKeys[oldest.Key] && !l.scroller.isPanePaused(formatMemberPaneID(m.ID))
			})
		}
	}
}

func (l *loader) fetchSnapshot(window fold.Window, onResult func(*fold.Snapshot, []event.Event)) {
	l.fetchSnapshotFor(l.state.visibleModel, window, onResult)
}

// fetchSnapshotFor requests window, by default at model's seq. It passes onResult the snapshot and the events that model
// received during the request.
func (l *loader) fetchSnapshotFor(model *viewmodel.Model, window fold.Window, onResult func(*fold.Snapshot, []event.Event)) {
	if seq := model.StartBuffering(); window.AtSeq == 0 && window.AtTime.IsZero() {
		window.AtSeq = seq
	}
	source := newServerSource(l.state.location.RunID)
	l.startRequest(func(ctx context.Context) (*fold.Snapshot, error) {
		snapshot, err := source(ctx, window)
		if err != nil {
			l.state.dispatchUpdate(func() { model.StopBuffering() })
		}
		return snapshot, err
	}, func(snapshot *fold.Snapshot) { onResult(snapshot, model.StopBuffering()) })
}

// startRequest calls fetch, then onResult. After a failure, reconcileData retries with backoff.
func (l *loader) startRequest[T any](fetch func(context.Context) (T, error), onResult func(T)) {
	l.requester.StartRequest(l.state.mountContext, fetch, func(value T) {
		l.state.loadError = ""
		onResult(value)
	}, func(err error) {
		l.state.isRunDeleted, l.state.loadError = client.GetErrorCode(err) == errorcode.NotFound, l.state.describeError(err)
		if !l.state.player.IsPlaying() {
			l.state.player.SeekTarget = l.state.player.Cursor
		}
	})
}

// maxLaneItems limits a lane whose oldest item is expanded or whose pane is paused.
const maxLaneItems = 3000

func (l *loader) loadPlaybackQueue() {
	type eventsResponse struct {
		Events []struct{ Payload event.Event }
	}
	model, vars := l.state.visibleModel, client.Variables{"run": l.state.location.RunID, "after": l.state.visibleSeq}
	l.startRequest(func(ctx context.Context) (eventsResponse, error) {
		return queryRun[eventsResponse](ctx, `query($run: ID!, $after: Int) { run(id: $run) { events(afterSeq: $after) { payload } } }`, vars)
	}, func(run eventsResponse) {
		for _, e := range run.Events {
			if l.state.visibleModel == model {
				l.state.player.Queue = append(l.state.player.Queue, e.Payload)
			}
		}
	})
}
