package ui

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/route"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

func (r *Root) renderSidebar() app.UI {
	l, page := r.env.Lang, r.env.Route.Page
	return app.Nav().Class("sidebar").Aria("label", "Squadwatch").Body(
		app.A().Class("brand").Href("/").Aria("label", "Squadwatch").Body(renderLogo(), app.Span().Class("nav-label").Text("Squadwatch")),
		app.If(r.env.HasAccess(components.Operate), func() app.UI {
			return renderNavButton(components.IconPlus, l.T("New task"), "").OnClick(func(ctx app.Context, _ app.Event) { r.focusOrNavigateHome(ctx, composerSelector) })
		}),
		app.If(!r.env.IsOfflineCopy || r.view.Run != nil, func() app.UI {
			return renderNavButton(components.IconSearch, l.T("Search"), "/").OnClick(func(ctx app.Context, _ app.Event) { r.focusOrNavigateHome(ctx, searchSelector) })
		}),
		renderNavLink(components.IconClock.UI(), l.T("History"), "/", page == route.Home),
		app.Div().Class("recent-sessions").Body(
			app.If(len(r.recentSessions) > 0, func() app.UI { return app.P().Class("recent-sessions-title").Text(l.T("Conversations")) }),
			app.Range(r.recentSessions).Slice(func(i int) app.UI {
				session := r.recentSessions[i]
				return renderNavLink(r.renderSessionIcon(session), session.Name(l), route.SessionPath(session.ID), session.ID == r.env.Route.Session)
			}),
		),
		renderNavLink(components.IconSettings.UI(), l.T("Settings"), "/settings", page == route.Settings),
		renderNavLink(components.IconCode.UI(), l.T("API explorer"), "/graphiql", false).Class("desktop-only").Target("_blank"),
		renderNavButton(components.IconHelp, l.T("Shortcuts"), "?").Class("desktop-only").OnClick(func(app.Context, app.Event) { showHelp() }),
		app.Div().Class("sidebar-status").Body(app.If(r.env.IsOfflineCopy, func() app.UI {
			return components.Status{Icon: components.IconOffline, Tone: components.ToneWarning, Label: l.T("offline")}.Badge()
		}).Else(func() app.UI { return components.ConnectionBadge(l, r.connection) })),
	)
}

func renderLogo() app.UI { return app.Span().Class("logo").Body(components.IconLogo.UI()) }

// renderSessionIcon shows whether any of session's runs is running or waits for approval.
func (r *Root) renderSessionIcon(session api.Session) app.UI {
	var selectedRun *runChange
	for _, run := range r.activeRuns {
		if run.SessionID == session.ID && (selectedRun == nil || run.Summary.PendingApprovals > selectedRun.Summary.PendingApprovals) {
			selectedRun = &run
		}
	}
	if selectedRun == nil {
		return components.IconChat.UI()
	}
	return r.env.Lang.RunState(selectedRun.Status, selectedRun.Summary.PendingApprovals).IconBadge()
}

func renderNavLink(icon app.UI, label, path string, current bool) app.HTMLA {
	link := app.A().Class("nav").Href(path).Attr("title", label).Body(icon, app.Span().Class("nav-label truncate").Text(label))
	if current {
		link.Aria("current", "page")
	}
	return link
}

func renderNavButton(icon components.Icon, label, key string) app.HTMLButton {
	return app.Button().Type("button").Class("nav").Attr("title", label).Body(
		icon.UI(),
		app.Span().Class("nav-label truncate").Text(label),
		app.If(key != "", func() app.UI { return app.Kbd().Aria("hidden", true).Text(key) }),
	)
}
