package home

import (
	"context"
	"maps"
	"net/url"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/chat"
	"squadwatch/wasm/ui/components"
)

// Page is the home page.
type Page struct {
	app.Compo
	Env  components.Env
	Data *Data

	// initialSearch fills the search box once. Later renders do not overwrite the user's input.
	initialSearch  string
	keystrokeCount int
	errorMessage   string
	cancelMount    context.CancelFunc
}

// OnInit implements app.Initializer.
func (p *Page) OnInit() {
	p.initialSearch = p.Env.Query.Get(searchParam)
	// Keep what was typed in the prerendered page, which this one is about to replace.
	if box := components.QuerySelector("html:not([data-ready]) [data-search]"); box.Truthy() {
		p.initialSearch = box.Get("value").String()
	}
}

// OnMount implements app.Mounter.
func (p *Page) OnMount(ctx app.Context) {
	var mountContext context.Context
	mountContext, p.cancelMount = context.WithCancel(ctx)
	components.StartTicker(mountContext, time.Second, ctx.Update)
	if p.initialSearch != p.Env.Query.Get(searchParam) {
		applyFilters(url.Values{searchParam: {p.initialSearch}})
	}
}

// OnUpdate puts the address's search in the box after Back, or after the filters are cleared.
func (p *Page) OnUpdate(app.Context) {
	if box := components.QuerySelector("[data-search]:not(:focus)"); box.Truthy() {
		box.Set("value", app.Window().URL().Query().Get(searchParam))
	}
}

// OnDismount implements app.Dismounter.
func (p *Page) OnDismount() {
	if p.cancelMount != nil {
		p.cancelMount()
	}
}

// Render implements app.Composer.
func (p *Page) Render() app.UI {
	l, showSessions := p.Env.Lang, p.Env.Query.Get(viewParam) == sessionsView
	list, next := p.renderRuns, p.Data.Runs.NextCursor()
	if showSessions {
		list, next = p.renderSessions, p.Data.Sessions.NextCursor()
	}
	if hasFilters(p.Env) && len(p.Data.Runs.Nodes) == 0 {
		list = p.renderNoMatch
	}
	return app.Div().Class("scroll").Body(app.Div().Class("home").Body(
		app.If(p.Env.HasAccess(components.Operate), func() app.UI {
			return app.Div().Class("home-composer").Body(
				app.H1().Text(l.T("What should the squad work on?")),
				&chat.Composer{Env: p.Env, Squads: p.Data.Squads},
			)
		}).Else(func() app.UI { return app.H1().Text(l.T("History")) }),
		app.Section().Class("history").Aria("label", l.T("History")).Body(
			app.Div().Class("history-bar").Body(
				app.Div().Class("tabs").Body(
					p.renderTab(l.T("Runs"), "", !showSessions),
					p.renderTab(l.T("Conversations"), sessionsView, showSessions),
				),
				p.renderFilters(),
			),
			app.Div().Body(components.ErrorNotice(p.errorMessage)),
			list(),
			p.renderPager(next),
		),
	))
}

// renderTab links to the first page of a view, with the same filters.
func (p *Page) renderTab(label, view string, current bool) app.UI {
	link := app.A().Class("tab").Href(buildURL(p.Env.Query, url.Values{viewParam: {view}, afterParam: {""}})).Text(label)
	if current {
		link.Aria("current", "page")
	}
	return link
}

func (p *Page) renderPager(next string) app.UI {
	l := p.Env.Lang
	return app.Div().Class("row pager").Body(
		app.If(p.Env.Query.Has(afterParam), func() app.UI {
			return app.A().Class("button").Href(buildURL(p.Env.Query, url.Values{afterParam: {""}})).Text(l.T("Newest"))
		}),
		app.If(next != "", func() app.UI {
			return app.A().Class("button").Href(buildURL(p.Env.Query, url.Values{afterParam: {next}})).Text(l.T("Older"))
		}),
	)
}

// buildURL returns the page's address with some parameters changed. An empty value removes one.
func buildURL(query, changes url.Values) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(name string, _ []string) bool { return changed.Get(name) == "" })
	return (&url.URL{Path: "/", RawQuery: changed.Encode()}).String()
}
