package runpage

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/replay"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// pageState is the state that the page's controllers and views share. It is accessed only on the UI goroutine.
type pageState struct {
	// env points to Page.Env, which go-app updates in place.
	env *components.Env
	// ctx and mountContext are set by Page.OnMount. mountContext is cancelled on dismount.
	ctx          app.Context
	mountContext context.Context

	location location.Location
	// liveModel is the unfiltered live run. visibleModel equals it unless location has a Filter or Seq.
	liveModel, visibleModel *viewmodel.Model
	// visibleSeq is the location.Seq that visibleModel represents.
	visibleSeq int
	player     replay.Player

	connection client.State
	// actionError and loadError are the messages of the last failed user action and data request.
	actionError, loadError string
	isRunDeleted           bool

	// expandedKeys holds the item keys of the expanded blocks.
	expandedKeys      map[string]bool
	isAnswerCollapsed bool
	// initialSearch is the search input's value at mount.
	initialSearch string

	// version counts state changes other than text deltas. renderCount counts all renders.
	version, renderCount int
	renderCache          renderCache
}

func newPageState(env *components.Env) *pageState {
	initial := location.FromRoute(env.Route, env.Query)
	return &pageState{env: env, location: initial, initialSearch: initial.Filter.Search, expandedKeys: map[string]bool{}}
}

// dispatchUpdate calls update on the UI goroutine and re-renders the whole page.
func (s *pageState) dispatchUpdate(update func()) {
	s.ctx.Dispatch(func(app.Context) {
		update()
		s.version++
	})
}

// newEventHandler returns a handler that calls update and increments version. go-app replaces an element's handler only
// if its scope differs, so scope must identify the values that update captures.
func (s *pageState) newEventHandler(scope string, update func()) (app.EventHandler, app.EventOption) {
	return func(app.Context, app.Event) {
		update()
		s.version++
	}, app.EventScope(scope)
}

// getDisplayTime returns the time for elapsed-time displays. In a replay it is the time of the event at visibleSeq.
func (s *pageState) getDisplayTime() time.Time {
	if s.visibleSeq > 0 {
		return s.visibleModel.Run().UpdatedAt
	}
	return s.getLiveTime()
}

// getLiveTime returns the live run's current time. In an offline copy or during a backfill it is the latest event time.
func (s *pageState) getLiveTime() time.Time {
	run := s.liveModel.Run()
	if s.env.IsOfflineCopy || run.IsBackfilling() {
		return run.UpdatedAt
	}
	return components.GetDisplayTime(run.Status, run.UpdatedAt, time.Now())
}

// isPaused reports whether the displayed state is static, which disables spinners.
func (s *pageState) isPaused() bool {
	return s.env.IsOfflineCopy || s.visibleModel.Run().Status == event.Interrupted || s.isReplaying() && !s.player.IsPlaying()
}

// canOperate reports whether to render the controls that modify the run.
func (s *pageState) canOperate() bool {
	return s.env.HasAccess(components.Operate) && s.visibleSeq == 0
}

func (s *pageState) isReplaying() bool { return s.location.Seq > 0 || !s.player.Cursor.IsZero() }

// canRerun reports whether the user may rerun the run: it is hosted, and failed or was cancelled.
func (s *pageState) canRerun() bool {
	run := s.liveModel.Run()
	return s.canOperate() && (run.Status == event.Failed || run.Status == event.Cancelled) && s.isHostedRun()
}

// isHostedRun reports whether this server executes the run, that is, it is not an external run.
func (s *pageState) isHostedRun() bool {
	members := s.liveModel.Run().Members
	return len(members) > 0 && members[0].Source != event.SourceExternal
}

// canControlMember reports whether the user can stop or steer m.
func (s *pageState) canControlMember(m *fold.Member) bool {
	return s.canOperate() && m.Status == event.MemberWorking && m.Source != event.SourceExternal
}

func (s *pageState) canKillTask(task *fold.Task) bool {
	return s.canOperate() && task.Status == event.TaskRunning
}

// selectLocalModel sets visibleModel for the location if that requires no request.
func (s *pageState) selectLocalModel() {
	switch {
	case s.location.Seq == 0 && s.location.Filter == viewmodel.Filter{}:
		s.visibleModel, s.visibleSeq = s.liveModel, 0
	case s.env.IsOfflineCopy && s.visibleModel.Filter != s.location.Filter:
		s.visibleModel = s.liveModel.ApplyFilter(s.location.Filter)
	}
}

func (s *pageState) describeError(err error) string {
	if client.GetErrorCode(err) == client.Offline {
		return s.env.Lang.T("The server cannot be reached.")
	}
	return err.Error()
}

func (s *pageState) buildAPIPath(route string) string {
	return "/api/runs/" + url.PathEscape(s.location.RunID) + "/" + route
}

// getItemKey returns the data-item-key of details without its run ID prefix. ok is false if the prefix is missing.
func (s *pageState) getItemKey(details app.Value) (key string, ok bool) {
	return strings.CutPrefix(getDataAttribute(details, "itemKey"), s.location.RunID+"/")
}

func (s *pageState) setExpanded(key string, isExpanded bool) {
	if isExpanded {
		s.expandedKeys[key] = true
	} else {
		delete(s.expandedKeys, key)
	}
}

// findNextItem returns the first of items after location.ItemKey, wrapping around, or nil if items is empty.
func (s *pageState) findNextItem(items []*fold.Item) *fold.Item {
	if len(items) == 0 {
		return nil
	}
	seq := 0
	if current := s.visibleModel.Item(s.location.ItemKey); current != nil {
		seq = current.FirstSeq
	}
	return items[max(0, slices.IndexFunc(items, func(item *fold.Item) bool { return item.FirstSeq > seq }))]
}

// findNextMatch returns the location of the next block in the results.
func (s *pageState) findNextMatch() location.Location {
	if item := s.findNextItem(s.visibleModel.ListItems()); item != nil {
		return s.location.WithItem(item.Key)
	}
	return s.location
}

// executeRequest calls fetch in a new goroutine, then dispatches onResult or sets actionError.
func (s *pageState) executeRequest[T any](fetch func(context.Context) (T, error), onResult func(T)) {
	go func() {
		value, err := fetch(s.mountContext)
		s.dispatchUpdate(func() {
			if err != nil {
				s.actionError = s.describeError(err)
				return
			}
			s.actionError = ""
			onResult(value)
		})
	}()
}
