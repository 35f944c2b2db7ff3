package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
)

// Render implements app.Composer.
func (p *Page) Render() app.UI {
	p.state.renderCount++
	if p.state.mountContext != nil {
		p.state.ctx.Defer(p.handleRendered)
	}
	l := p.Env.Lang
	if p.state.isRunDeleted {
		return app.Div().Class("run").Body(
			app.H1().Class("sr-only").Text(l.T("This run is not here")),
			components.EmptyState(components.IconWarning, l.T("This run is not here"), l.T("It has been deleted, or this login cannot read it."),
				app.A().Class("button").Href("/").Text(l.T("All runs"))),
		)
	}
	p.loader.trimLanes()
	p.state.refreshRenderCache()
	return app.Div().Class("run").DataSet("seq", p.state.visibleModel.Run().Seq).DataSet("paused", p.state.isPaused()).Body(
		p.state.newStaticRegion("header", p.header.renderHeader),
		p.state.newStaticRegion("notices", p.notices.renderNotices),
		app.Div().Class("run-body").Body(
			p.state.newStaticRegion("sidebar", p.renderSidebar),
			app.Div().Class("run-main").Body(p.state.newStaticRegion("toolbar", p.toolbar.renderToolbar), p.renderMainView(), p.tasks.renderDock()),
		),
		p.state.newStaticRegion("timeline", p.timeline.renderTimelinePanel),
	)
}

func (p *Page) handleRendered(app.Context) {
	if p.state.isRunDeleted {
		return
	}
	if p.loader.reconcileData(); !p.loader.isBusy() && p.state.loadError != "" {
		p.state.dispatchUpdate(func() { p.state.loadError = "" }) // The location no longer requires the failed request.
	}
	p.navigator.updateDocumentTitle()
	p.navigator.writeLocation()
	p.results.highlightMatches(p.state.visibleModel.Filter.Search)
	p.scroller.updateScroll()
}

func (p *Page) renderMainView() app.UI {
	switch {
	case p.state.location.ShowsResults():
		return p.state.newStreamingRegion("results", p.results.renderSearchResults)
	case p.state.location.View == location.SquadView:
		return p.state.newStreamingRegion("squad", p.squad.renderSquad)
	case p.state.location.View == location.FilesView:
		return p.state.newStaticRegion("files", p.files.renderFiles)
	case p.state.location.View == location.ChangesView:
		return p.state.newStaticRegion("changes", p.changes.renderChanges)
	default:
		return p.member.renderMemberPane()
	}
}
