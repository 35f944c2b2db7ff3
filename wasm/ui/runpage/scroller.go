package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
)

// A scroller auto-scrolls panes to the bottom until the user scrolls up, and scrolls the location's target into view.
type scroller struct {
	state *pageState

	// pausedPanes holds the IDs of the panes whose auto-scroll is paused.
	pausedPanes  map[string]bool
	scrollTarget scrollTarget
	// prerenderedOffsets holds each prerendered pane's scrollTop until restoreScroll applies it.
	prerenderedOffsets map[string]float64
	// anchorKey is the key of the block to keep at viewport offset anchorTop while earlier blocks are prepended.
	anchorKey string
	anchorTop float64
	// scrolledMemberID is the member whose card and lane were last scrolled into view.
	scrolledMemberID string
}

type scrollTarget int

const (
	scrollTargetNone scrollTarget = iota
	scrollTargetTop
	scrollTargetMember
	scrollTargetItem
)

const (
	// bottomTolerancePixels is the maximum distance from the bottom at which isAtBottom is true.
	bottomTolerancePixels = 12
	// autoScrollTopProperty is the element property that stores the scrollTop of a pane's last auto-scroll.
	autoScrollTopProperty = "autoScrollTop"
)

// A paneRenderer renders scrollable containers.
type paneRenderer interface {
	renderPane(id, class string, autoScrolls bool, body ...app.UI) app.HTMLDiv
}

func newScroller(state *pageState) *scroller {
	return &scroller{state: state, pausedPanes: map[string]bool{}}
}

func (s *scroller) isPanePaused(id string) bool { return s.pausedPanes[id] }
func (s *scroller) hasPausedPane() bool         { return len(s.pausedPanes) > 0 }
func (s *scroller) pausePane(id string)         { s.pausedPanes[id] = true }
func (s *scroller) resumePane(id string)        { delete(s.pausedPanes, id) }
func (s *scroller) resumeAllPanes()             { clear(s.pausedPanes) }
func (s *scroller) scrollToTop()                { s.scrollTarget = scrollTargetTop }

func formatMemberPaneID(id string) string { return "member:" + id }

// renderPane returns a scroll container. If autoScrolls is true, it has a resume button while it is paused.
func (s *scroller) renderPane(id, class string, autoScrolls bool, body ...app.UI) app.HTMLDiv {
	mode := "off"
	if autoScrolls {
		mode = "on"
		if s.pausedPanes[id] {
			mode = "paused"
		}
	}
	resumeButton := renderIf(mode == "paused", func() app.UI {
		return app.Div().Class("pane-resume").Body(
			components.Button(components.IconDown, s.state.env.Lang.T("Latest")).OnClick(s.state.newEventHandler(id, func() { delete(s.pausedPanes, id) })))
	})
	return app.Div().Class("pane", class).DataSet("pane", id).DataSet("auto-scroll", mode).TabIndex(0).Body(append(body, resumeButton)...)
}

func (s *scroller) findBlock(key string) app.Value {
	return findByAttribute("data-item-key", s.state.location.RunID+"/"+key)
}

func isAtBottom(pane app.Value) bool {
	return pane.Get("scrollHeight").Float()-pane.Get("scrollTop").Float()-pane.Get("clientHeight").Float() <= bottomTolerancePixels
}

// isScrolledUp reports whether the user has scrolled pane up since its last auto-scroll.
func isScrolledUp(pane app.Value) bool {
	autoScrollTop := pane.Get(autoScrollTopProperty)
	return autoScrollTop.Truthy() && pane.Get("scrollTop").Float() < autoScrollTop.Float()-1 && !isAtBottom(pane)
}

// captureScrollOffsets records the scrollTop of each prerendered pane, and pauses those that are not at the bottom.
func (s *scroller) captureScrollOffsets() {
	s.prerenderedOffsets = map[string]float64{}
	forEachElement("[data-pane]", func(pane app.Value) {
		id, top := getDataAttribute(pane, "pane"), pane.Get("scrollTop").Float()
		hasExpandedBlock := pane.Call("querySelector", "[data-item-key][open]").Truthy() && s.state.location.ItemKey == ""
		if top > 0 || hasExpandedBlock {
			s.prerenderedOffsets[id], s.scrollTarget = top, scrollTargetNone
			if !isAtBottom(pane) {
				s.pausedPanes[id] = true
			}
		}
	})
}

func (s *scroller) restoreScroll() {
	for id, top := range s.prerenderedOffsets {
		if pane := findByAttribute("data-pane", id); pane.Truthy() {
			pane.Set("scrollTop", top)
		}
	}
	s.prerenderedOffsets = nil
}

// handleScroll pauses or resumes a pane's auto-scroll, and loads earlier items when scrollTop reaches 0.
func (s *scroller) handleScroll(e app.Event) {
	pane := e.Get("target")
	if !pane.Get("dataset").Truthy() || !pane.Get("dataset").Get("pane").Truthy() {
		return
	}
	id, mode := getDataAttribute(pane, "pane"), getDataAttribute(pane, "autoScroll")
	switch {
	case mode == "on" && isScrolledUp(pane):
		s.pauseAutoScroll(pane)
	case mode == "paused" && isAtBottom(pane):
		s.state.dispatchUpdate(func() { delete(s.pausedPanes, id) })
	case mode == "paused" && pane.Get("scrollTop").Float() == 0:
		if loadEarlierButton := pane.Call("querySelector", ".load-earlier:first-child button"); loadEarlierButton.Truthy() {
			loadEarlierButton.Call("click")
		}
	}
}

// pauseAutoScroll pauses pane. If it is the automatically selected member's pane, it sets location.MemberID to keep that
// selection.
func (s *scroller) pauseAutoScroll(pane app.Value) {
	id := getDataAttribute(pane, "pane")
	pane.Delete(autoScrollTopProperty)
	s.pausedPanes[id] = true
	s.state.dispatchUpdate(func() {
		if m := s.state.location.SelectMember(s.state.visibleModel.Run()); m != nil && id == formatMemberPaneID(m.ID) {
			s.state.location.MemberID = m.ID
		}
	})
}

// setScrollAnchor preserves the viewport offset of memberID's first block across the next render.
func (s *scroller) setScrollAnchor(memberID string) {
	if items := s.state.visibleModel.Lane(memberID).Items; len(items) > 0 {
		if block := s.findBlock(items[0].Key); block.Truthy() {
			s.anchorKey, s.anchorTop = items[0].Key, getViewportTop(block)
		}
	}
}

// updateScroll runs after each render, before the browser paints it.
func (s *scroller) updateScroll() {
	if s.anchorKey != "" {
		if block := s.findBlock(s.anchorKey); block.Truthy() {
			block.Call("closest", ".pane").Call("scrollBy", 0, getViewportTop(block)-s.anchorTop)
		}
		s.anchorKey = ""
	}
	s.applyScrollTarget()
	s.scrollToSelectedMember()
	forEachElement(`.pane[data-auto-scroll="on"]`, func(pane app.Value) {
		switch {
		case s.pausedPanes[getDataAttribute(pane, "pane")]:
		case isScrolledUp(pane):
			s.pauseAutoScroll(pane)
		default:
			pane.Set("scrollTop", pane.Get("scrollHeight"))
			pane.Set(autoScrollTopProperty, pane.Get("scrollTop"))
		}
	})
}

// applyScrollTarget scrolls to scrollTarget and clears it, unless the target block is not rendered yet.
func (s *scroller) applyScrollTarget() {
	switch s.scrollTarget {
	case scrollTargetItem:
		block := s.findBlock(s.state.location.ItemKey)
		if !block.Truthy() {
			return
		}
		block.Call("scrollIntoView")
		if !components.QuerySelector(searchInputSelector + ":focus").Truthy() {
			block.Get("firstElementChild").Call("focus", map[string]any{"preventScroll": true})
		}
		s.pauseAutoScrollAt(block)
	case scrollTargetMember:
		forEachElement(".column.current", scrollIntoViewNearest)
		if section := components.QuerySelector(".answer ~ .member"); section.Truthy() {
			section.Call("scrollIntoView")
		}
	case scrollTargetTop:
		forEachElement(`.member-pane[data-auto-scroll="off"]`, func(pane app.Value) {
			pane.Delete(autoScrollTopProperty)
			pane.Set("scrollTop", 0)
		})
	case scrollTargetNone:
	}
	s.scrollTarget = scrollTargetNone
}

// scrollToSelectedMember scrolls a newly selected member's card and lane into view, unless their container is hovered.
func (s *scroller) scrollToSelectedMember() {
	if m := s.state.location.SelectMember(s.state.visibleModel.Run()); m != nil && m.ID != s.scrolledMemberID {
		s.scrolledMemberID = m.ID
		forEachElement(`.member-cards:not(:hover) > [aria-current="true"], .waterfall:not(:hover) .lane[data-current="true"]`, scrollIntoViewNearest)
	}
}

// pauseAutoScrollAt pauses the pane that contains element, unless that pane is at the bottom.
func (s *scroller) pauseAutoScrollAt(element app.Value) {
	if pane := element.Call("closest", `.pane[data-auto-scroll="on"]`); pane.Truthy() && !isAtBottom(pane) {
		s.pauseAutoScroll(pane)
	}
}

// scrollToTarget sets scrollTarget from the location, and expands the block of location.ItemKey.
func (s *scroller) scrollToTarget() {
	switch {
	case s.state.location.ItemKey != "":
		s.state.expandedKeys[s.state.location.ItemKey], s.scrollTarget = true, scrollTargetItem
	case s.state.location.MemberID != "":
		s.scrollTarget = scrollTargetMember
	default:
		s.scrollTarget = scrollTargetTop
	}
}
