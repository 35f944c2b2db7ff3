package runpage

import (
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// A navigator changes the location, and synchronizes it with the browser's URL and document title.
type navigator struct {
	state    *pageState
	scroller interface {
		resumeAllPanes()
		scrollToTarget()
	}

	writtenLocation  location.Location
	writtenAt        time.Time
	isWriteScheduled bool
	documentTitle    string
}

// A locationSetter changes the page's location.
type locationSetter interface {
	setLocation(target location.Location)
	pushLocation(target location.Location)
	setView(view location.ViewKind)
}

// historyWriteInterval keeps URL updates during scrubbing within browsers' History API rate limits.
const historyWriteInterval = 350 * time.Millisecond

// pushLocation calls setLocation and adds a history entry if target differs from the current location.
func (n *navigator) pushLocation(target location.Location) {
	if target != n.state.location {
		n.writeHistoryEntry("replaceState", n.state.location)
		n.writeHistoryEntry("pushState", target)
	}
	n.setLocation(target)
}

func (n *navigator) setLocation(target location.Location) {
	if target.Seq != n.state.location.Seq {
		n.state.player.ResetPlayback()
	}
	if target.Filter.Search != n.state.location.Filter.Search {
		if input := components.QuerySelector(searchInputSelector); input.Truthy() {
			input.Set("value", target.Filter.Search)
		}
	}
	n.state.location, n.state.actionError = target, ""
	n.scroller.resumeAllPanes()
	n.state.selectLocalModel()
	n.scroller.scrollToTarget()
}

// readLocation applies an external URL change, such as Back navigation.
func (n *navigator) readLocation() {
	if target, ok := location.ParseURL(app.Window().Get("location").Get("href").String()); ok && target.RunID == n.state.location.RunID && target != n.writtenLocation {
		n.writtenLocation = target
		n.setLocation(target)
	}
}

func (n *navigator) writeLocation() {
	if n.state.location == n.writtenLocation || n.isWriteScheduled || n.state.player.IsPlaying() {
		return
	}
	if delay := historyWriteInterval - time.Since(n.writtenAt); delay > 0 && n.state.location.Seq != n.writtenLocation.Seq {
		n.isWriteScheduled = true
		time.AfterFunc(delay, func() { n.state.dispatchUpdate(func() { n.isWriteScheduled = false }) })
		return
	}
	n.writeHistoryEntry("replaceState", n.state.location)
}

func (n *navigator) writeHistoryEntry(method string, target location.Location) {
	app.Window().Get("history").Call(method, nil, "", target.URL())
	n.writtenLocation, n.writtenAt = target, time.Now()
}

func (n *navigator) updateDocumentTitle() {
	if title := formatTabTitle(n.state.env.Lang, n.state.liveModel.Run()); title != n.documentTitle {
		n.documentTitle = title
		components.SetTitle(title)
	}
}

func (n *navigator) setView(view location.ViewKind) {
	target := n.state.location
	target.View, target.ItemKey, target.Filter = view, "", viewmodel.Filter{Category: target.Filter.Category}
	n.pushLocation(target)
}
