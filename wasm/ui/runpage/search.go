package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
)

// searchResultsView renders the items that match the search or error filter.
type searchResultsView struct {
	state    *pageState
	scroller paneRenderer
	stream   streamRenderer

	// highlightedText is the text that the browser highlights in expanded blocks.
	highlightedText string
}

// renderSearchResults renders the whole run's matching blocks, grouped by member.
func (v *searchResultsView) renderSearchResults() app.UI {
	l := v.state.env.Lang
	if v.state.visibleModel.Filter != v.state.location.Filter && !(location.Location{Filter: v.state.visibleModel.Filter}).ShowsResults() {
		return components.LoadingState(l)
	}
	var sections []app.UI
	matchCount, hasMore := 0, false
	for _, c := range v.state.renderCache.cards {
		lane := v.state.visibleModel.Lane(c.ID)
		if matchCount, hasMore = matchCount+len(lane.Items), hasMore || lane.HasEarlier; len(lane.Items) > 0 {
			sections = append(sections, app.Section().Class("result").Body(renderMemberTitle(v.state, c.ID), v.stream.renderStream(v.state.visibleModel.Run().FindMember(c.ID))))
		}
	}
	summary := l.N(matchCount, "%d matching block in the whole run", "%d matching blocks in the whole run")
	switch {
	case matchCount == 0 && v.state.location.Filter.Search == "":
		return components.EmptyState(components.IconDone, l.T("No errors"), l.T("No block in this run has failed."))
	case matchCount == 0:
		return components.EmptyState(components.IconSearch, l.T("No matches"), l.T("No thinking, tool call or output in this run has this text."))
	case hasMore:
		summary = l.F("More than %d matching blocks in the whole run", matchCount)
	}
	return v.scroller.renderPane("results", "results", false, app.P().Class("run-note").Role("status").Text(summary), app.Div().Body(sections...))
}

func (v *searchResultsView) highlightMatches(text string) {
	if text != v.highlightedText {
		v.highlightedText = text
		components.GetHostAPI().Call("mark", ".block[open] > .block-body", text)
	}
}
