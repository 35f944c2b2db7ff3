package home

import (
	"net/url"
	"slices"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
)

// searchDelay is the pause in typing after which a search is made.
const searchDelay = 200 * time.Millisecond

// dayOption is the period option that shows the date input.
const dayOption = "day"

func (p *Page) renderFilters() app.UI {
	l := p.Env.Lang
	byStatus := []components.Option{{Label: l.T("Any status")}}
	for _, status := range statuses {
		byStatus = append(byStatus, components.Option{Value: string(status), Label: l.RunStatus(status).Label})
	}
	// The squad and role names of external runs appear only in those runs.
	squads, roles := []string{p.Env.Query.Get(squadParam)}, []string{p.Env.Query.Get(roleParam)}
	for _, squad := range p.Data.Squads {
		squads, roles = append(squads, squad.Name), append(roles, squad.Roles...)
	}
	for _, run := range p.Data.Runs.Nodes {
		squads = append(squads, run.Squad)
		for _, member := range run.Members {
			roles = append(roles, member.Role)
		}
	}
	return app.Div().Class("filters").Role("search").Body(
		app.Label().Class("search").Body(
			components.IconSearch.UI(),
			app.Input().Class("input").Type("search").DataSet("search", "runs").Value(p.initialSearch).
				Aria("label", l.T("Search all runs")).Placeholder(l.T("Search all runs")).OnInput(p.onSearch),
			app.Kbd().Aria("hidden", true).Text("/"),
		),
		p.renderFilter(statusParam, l.T("Status"), byStatus),
		p.renderFilter(squadParam, l.T("Squad"), buildOptions(l.T("Any squad"), squads)),
		p.renderFilter(roleParam, l.T("Role"), buildOptions(l.T("Any role"), roles)),
		p.renderFilter(withinParam, l.T("Date"), []components.Option{
			{Label: l.T("Any time")},
			{Value: "1h", Label: l.T("Last hour")},
			{Value: "24h", Label: l.T("Last 24 hours")},
			{Value: "168h", Label: l.T("Last 7 days")},
			{Value: "720h", Label: l.T("Last 30 days")},
			{Value: dayOption, Label: l.T("On a day…")},
		}),
		app.If(p.Env.Query.Get(withinParam) == dayOption, p.renderDay),
	)
}

func buildOptions(all string, names []string) []components.Option {
	slices.Sort(names)
	list := []components.Option{{Label: all}}
	for _, name := range slices.Compact(names) {
		if name != "" {
			list = append(list, components.Option{Value: name, Label: name})
		}
	}
	return list
}

func (p *Page) renderFilter(param, label string, choices []components.Option) app.UI {
	selectedValue := p.Env.Query.Get(param)
	list := components.Select(label, selectedValue, choices).Name(param).OnChange(func(ctx app.Context, _ app.Event) {
		changes := url.Values{param: {components.GetSelectedValue(ctx.JSSrc())}}
		if param == withinParam {
			changes.Set(dayParam, "")
		}
		applyFilters(changes)
	})
	if selectedValue != "" {
		list.Class("has-value")
	}
	return list
}

func (p *Page) renderDay() app.UI {
	input := app.Input().Class("input").Type("date").Aria("label", p.Env.Lang.T("Date"))
	if day, err := time.Parse(time.RFC3339, p.Env.Query.Get(dayParam)); err == nil {
		input.Value(day.Format(time.DateOnly))
	}
	return input.OnChange(func(ctx app.Context, _ app.Event) {
		start := ""
		if day, err := time.ParseInLocation(time.DateOnly, ctx.JSSrc().Get("value").String(), time.Local); err == nil {
			start = day.Format(time.RFC3339)
		}
		applyFilters(url.Values{dayParam: {start}})
	})
}

func (p *Page) onSearch(ctx app.Context, _ app.Event) {
	p.keystrokeCount++
	keystroke, text := p.keystrokeCount, ctx.JSSrc().Get("value").String()
	ctx.After(searchDelay, func(app.Context) {
		if keystroke == p.keystrokeCount {
			applyFilters(url.Values{searchParam: {text}})
		}
	})
}

// applyFilters changes filters and returns to the first page. It starts from the
// browser's address, which may be ahead of the data that is shown.
func applyFilters(changes url.Values) {
	if app.Window().URL().Path != "/" {
		return // The reader has left for a page that is still loading.
	}
	changes.Set(afterParam, "")
	components.ReplaceURL(buildURL(app.Window().URL().Query(), changes))
}
