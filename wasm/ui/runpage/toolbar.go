package runpage

import (
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// toolbarView renders the view tabs, filter buttons and search input.
type toolbarView struct {
	state     *pageState
	navigator locationSetter
}

const (
	searchInputSelector = ".run [data-search]"
	// searchDebounceDelay is the delay between the last input event and the search.
	searchDebounceDelay = 180 * time.Millisecond
)

func (v *toolbarView) renderToolbar() app.UI {
	l := v.state.env.Lang
	renderTab := func(view location.ViewKind, icon components.Icon, label string) app.UI {
		return components.Button(icon, label).Aria("pressed", v.state.location.View == view && !v.state.location.ShowsResults()).
			OnClick(v.state.newEventHandler(string(view), func() { v.navigator.setView(view) }))
	}
	renderFilterButton := func(filter viewmodel.Filter, icon components.Icon, label string) app.UI {
		isSelected := v.state.location.Filter.Category == filter.Category && v.state.location.Filter.Failed == filter.Failed
		return components.Button(icon, label).Class("ghost").Attr("title", label).Aria("pressed", isSelected).
			OnClick(v.state.newEventHandler(label, func() { v.toggleFilter(filter) }))
	}
	return app.Div().Class("run-toolbar").Body(
		app.Div().Class("segmented-control").Role("group").Aria("label", l.T("View")).Body(
			renderTab(location.MemberView, components.IconMember, l.T("Member")),
			renderTab(location.SquadView, components.IconColumns, l.T("Squad")),
			renderIf(!v.state.env.IsOfflineCopy && v.state.isHostedRun(), func() app.UI { return renderTab(location.FilesView, components.IconFolder, l.T("Files")) }),
			renderIf(!v.state.env.IsOfflineCopy && v.state.liveModel.Run().Repository, func() app.UI { return renderTab(location.ChangesView, components.IconCode, l.T("Changes")) }),
		),
		app.Div().Class("run-filters").Role("group").Aria("label", l.T("Show only")).Body(
			renderFilterButton(viewmodel.Filter{Category: event.Thought}, components.IconThought, l.T("Thinking")),
			renderFilterButton(viewmodel.Filter{Category: event.ToolCall}, components.IconTool, l.T("Tools")),
			renderFilterButton(viewmodel.Filter{Category: event.StepOutput}, components.IconOutput, l.T("Output")),
			renderFilterButton(viewmodel.Filter{Category: event.Log}, components.IconLog, l.T("Log")),
			renderFilterButton(viewmodel.Filter{Failed: true}, components.IconWarning, l.T("Errors")),
		),
		app.Label().Class("run-search").Body(
			components.IconSearch.UI(),
			app.Input().Class("input").Type("search").DataSet("search", true).Value(v.state.initialSearch).MaxLength(200).
				Placeholder(l.T("Search this run")).Aria("label", l.T("Search this run")).
				OnInput(v.handleSearchInput).OnKeyDown(v.handleSearchKey),
		),
	)
}

func (v *toolbarView) toggleFilter(filter viewmodel.Filter) {
	target := v.state.location
	if filter.Search = target.Filter.Search; filter == target.Filter {
		filter = viewmodel.Filter{Search: filter.Search}
	}
	if target.Filter, target.ItemKey = filter, ""; target.View != location.SquadView {
		target.View = location.MemberView
	}
	v.navigator.setLocation(target)
}

func (v *toolbarView) handleSearchInput(ctx app.Context, _ app.Event) {
	input := ctx.JSSrc()
	text := input.Get("value").String()
	ctx.After(searchDebounceDelay, func(app.Context) {
		if input.Get("value").String() == text {
			v.applySearch(text)
		}
	})
}

func (v *toolbarView) applySearch(text string) {
	if text = strings.TrimSpace(text); text != v.state.location.Filter.Search {
		v.state.location.Filter.Search, v.state.location.ItemKey = text, ""
		v.state.selectLocalModel()
		v.state.version++
	}
}

// handleSearchKey selects the next match on Enter, and clears and blurs the input on Escape.
func (v *toolbarView) handleSearchKey(ctx app.Context, e app.Event) {
	switch input := ctx.JSSrc(); {
	case e.Get("key").String() == "Escape":
		input.Set("value", "")
		input.Call("blur")
		v.applySearch("")
	case components.IsSubmitKey(e):
		if v.applySearch(input.Get("value").String()); v.state.location.ShowsResults() && v.state.visibleModel.Filter == v.state.location.Filter {
			v.navigator.setLocation(v.state.findNextMatch())
			v.state.version++
		}
	}
}
