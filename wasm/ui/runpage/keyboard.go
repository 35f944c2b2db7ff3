package runpage

import (
	"context"
	"slices"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// keyboardHandler implements the keyboard shortcuts.
type keyboardHandler struct {
	state     *pageState
	navigator locationSetter
	playback  interface {
		exitReplay()
		togglePlayback()
	}
}

func (h *keyboardHandler) handleKeyDown(key string, e app.Event) bool {
	if h.state.isRunDeleted {
		return false
	}
	switch key {
	case "j":
		focusBlock(1)
	case "k":
		focusBlock(-1)
	case "c":
		h.copyBlock()
	case "]":
		h.state.dispatchUpdate(func() { h.selectAdjacentMember(1) })
	case "[":
		h.state.dispatchUpdate(func() { h.selectAdjacentMember(-1) })
	case "v":
		h.state.dispatchUpdate(h.toggleView)
	case "e":
		h.state.dispatchUpdate(h.navigateToNextError)
	case "End":
		h.state.dispatchUpdate(h.playback.exitReplay)
	case " ":
		if e.Get("target").Call("matches", "button").Bool() {
			return false
		}
		h.state.dispatchUpdate(h.playback.togglePlayback)
	default:
		return false
	}
	return true
}

// focusBlock moves focus by offset blocks. If no block has focus, a positive offset selects the first visible block, and
// a negative one the last block.
func focusBlock(offset int) {
	var summaries []app.Value
	forEachElement("[data-item-key] > summary", func(summary app.Value) { summaries = append(summaries, summary) })
	if len(summaries) == 0 {
		return
	}
	focused := components.QuerySelector("[data-item-key]:focus-within > summary")
	nextIndex := len(summaries) - 1
	if i := slices.IndexFunc(summaries, focused.Equal); i >= 0 {
		nextIndex = min(max(i+offset, 0), nextIndex)
	} else if offset > 0 {
		top := getViewportTop(summaries[0].Call("closest", ".pane"))
		nextIndex = max(0, slices.IndexFunc(summaries, func(summary app.Value) bool { return getViewportTop(summary) >= top }))
	}
	summaries[nextIndex].Call("focus", map[string]any{"preventScroll": true})
	scrollIntoViewNearest(summaries[nextIndex])
}

func (h *keyboardHandler) copyBlock() {
	if details := components.QuerySelector(".block:focus-within"); details.Truthy() {
		if key, _ := h.state.getItemKey(details); h.state.visibleModel.Item(key) != nil {
			components.GetHostAPI().Call("copy", getCopyText(h.state.visibleModel.Item(key)))
		}
	}
}

func (h *keyboardHandler) selectAdjacentMember(offset int) {
	run := h.state.visibleModel.Run()
	tree, current := run.BuildTree(), h.state.location.SelectMember(run)
	if len(tree) == 0 {
		return
	}
	i := slices.IndexFunc(tree, func(b fold.TreeNode) bool { return b.Member == current })
	target := h.state.location.WithMember(tree[(max(i, 0)+offset+len(tree))%len(tree)].ID)
	target.Filter = viewmodel.Filter{Category: target.Filter.Category}
	if target.View != location.SquadView {
		target.View = location.MemberView
	}
	h.navigator.pushLocation(target)
}

func (h *keyboardHandler) toggleView() {
	if h.state.location.View == location.SquadView {
		h.navigator.setView(location.MemberView)
	} else {
		h.navigator.setView(location.SquadView)
	}
}

// navigateToNextError navigates to the run's next failed item, or to a failed member if there is none.
func (h *keyboardHandler) navigateToNextError() {
	errorFilter := viewmodel.Filter{Failed: true}
	navigateToError := func(items []*fold.Item) {
		target := h.state.location
		target.Filter, target.View = viewmodel.Filter{}, location.MemberView
		members := h.state.visibleModel.Run().Members
		if item := h.state.findNextItem(items); item != nil {
			h.navigator.pushLocation(target.WithItem(item.Key))
		} else if i := slices.IndexFunc(members, func(m *fold.Member) bool { return m.Status == event.MemberFailed }); i >= 0 {
			h.navigator.pushLocation(target.WithMember(members[i].ID))
		}
	}
	if h.state.env.IsOfflineCopy {
		navigateToError(h.state.liveModel.ApplyFilter(errorFilter).ListItems())
		return
	}
	window, source := errorFilter.Window(maxWindowItems), newServerSource(h.state.location.RunID)
	window.AtSeq = h.state.visibleModel.Run().Seq
	h.state.executeRequest(func(ctx context.Context) (*fold.Snapshot, error) { return source(ctx, window) },
		func(snapshot *fold.Snapshot) { navigateToError(snapshot.Items) })
}

// maxWindowItems is the server's limit on items per member in a snapshot.
const maxWindowItems = 500
