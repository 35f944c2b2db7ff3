package runpage

import (
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/runpage/location"
)

// pointerHandler handles the click and toggle events delegated to the document.
type pointerHandler struct {
	state     *pageState
	navigator locationSetter
	scroller  interface{ pauseAutoScrollAt(element app.Value) }
}

func (h *pointerHandler) handleToggle(e app.Event) {
	details := e.Get("target")
	isExpanded := details.Get("open").Truthy()
	if details.Call("matches", "details.answer").Bool() {
		h.state.dispatchUpdate(func() { h.state.isAnswerCollapsed = !isExpanded })
	}
	key, ok := h.state.getItemKey(details)
	if !ok || h.state.expandedKeys[key] == isExpanded {
		return
	}
	if isExpanded && getDataAttribute(details, "status") != string(fold.ItemStreaming) {
		h.scroller.pauseAutoScrollAt(details)
	}
	h.state.dispatchUpdate(func() {
		h.state.setExpanded(key, isExpanded)
		switch {
		case isExpanded:
			h.state.location = h.state.location.WithItem(key)
		case key == h.state.location.ItemKey:
			h.state.location.ItemKey = ""
		}
	})
}

// handleClick navigates to links within the run, preserving Seq, TaskID and Filter.Category.
func (h *pointerHandler) handleClick(e app.Event) {
	target := e.Get("target")
	if !target.Get("closest").Truthy() || e.Get("ctrlKey").Truthy() || e.Get("metaKey").Truthy() || e.Get("shiftKey").Truthy() {
		return
	}
	href := h.getElementURL(target)
	destination, ok := location.ParseURL(href)
	if !ok {
		return
	}
	e.PreventDefault()
	e.Call("stopPropagation")
	h.state.dispatchUpdate(func() {
		if destination.Seq == 0 {
			destination.Seq = h.state.location.Seq
		}
		if destination.TaskID == "" {
			destination.TaskID = h.state.location.TaskID
		}
		if destination.ItemKey == "" {
			destination.Filter.Category = h.state.location.Filter.Category
		}
		h.navigator.pushLocation(destination)
	})
}

// getElementURL returns the URL within the run that element links to, or "".
func (h *pointerHandler) getElementURL(element app.Value) string {
	if anchor := element.Call("closest", "a[data-run-link]"); anchor.Truthy() {
		return anchor.Get("href").String()
	}
	// A summary element cannot contain a link, so a sub-agent's card stores its URL in data-href.
	if card := element.Call("closest", "[data-href]"); card.Truthy() {
		return getDataAttribute(card, "href")
	}
	if citationLink := element.Call("closest", ".answer .md-ref"); citationLink.Truthy() {
		path, _, _ := strings.Cut(citationLink.Get("title").String(), "#")
		return h.state.location.Root().WithFile(path).URL()
	}
	return ""
}
