package ui

import (
	"context"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// Root is the component that stays mounted for the life of the tab. Its fields are
// unexported, since go-app copies exported ones from a new Root at each navigation.
type Root struct {
	app.Compo

	build string
	env   components.Env
	view  View
	// requestURI is the browser's current request URI. While loading, env and view are still the previous page's.
	requestURI string
	loading    bool
	cancelLoad context.CancelFunc
	// focusSelector is the selector of the element to focus once the page has loaded.
	focusSelector string

	connection client.State
	runActivity
}

// New returns the app as of a page's Boot.
func New(boot Boot) *Root {
	return &Root{build: boot.Build, env: boot.Env, view: boot.View, cancelLoad: func() {}, runActivity: runActivity{recentSessions: boot.Recent}}
}

// OnMount implements app.Mounter.
func (r *Root) OnMount(ctx app.Context) {
	r.requestURI = app.Window().URL().RequestURI()
	components.OnKey(ctx, func(key string, _ app.Event) bool { return r.onKey(ctx, key) })
	ctx.Defer(func(app.Context) { components.GetHostAPI().Call("signalReady") })
	if r.env.IsOfflineCopy {
		ctx.Async(reloadWhenOnline)
		return
	}
	r.watchConnection(ctx)
	if r.env.Viewer.Role == "" {
		r.watchRuns(ctx)
		r.startOfflineCaching(ctx)
	}
}

// OnNav implements app.Navigator. The old page stays until the new one's data is here.
func (r *Root) OnNav(ctx app.Context) {
	address := app.Window().URL()
	next := ApplyURL(r.env, address)
	sameRun := r.view.Run != nil && next.Route.Page == route.Run && next.Route.Run == r.env.Route.Run
	if address.RequestURI() == r.requestURI && !sameRun {
		return
	}
	r.requestURI, r.loading = address.RequestURI(), false
	r.cancelLoad()
	switch {
	case sameRun:
		r.env = next
	case r.env.IsOfflineCopy:
		ctx.Reload()
	default:
		r.recacheActiveRun()
		r.loading = true
		r.loadPage(ctx, next, func(view View) { r.showPage(ctx, next, view) })
	}
}

// loadPage loads the page of env and calls onLoad, unless another navigation cancels it.
func (r *Root) loadPage(ctx app.Context, env components.Env, onLoad func(View)) {
	var loadCtx context.Context
	loadCtx, r.cancelLoad = context.WithCancel(ctx)
	ctx.Async(func() {
		view := Load(loadCtx, api.QueryRemote, env)
		ctx.Dispatch(func(app.Context) {
			if loadCtx.Err() == nil {
				onLoad(view)
			}
		})
	})
}

func (r *Root) showPage(ctx app.Context, env components.Env, view View) {
	if failure := view.Failure; failure != nil &&
		(failure.Code == errorcode.Unauthenticated || failure.Code == client.Offline && components.GetHostAPI().Call("hasServiceWorker").Bool()) {
		ctx.Reload() // The server answers with the login page, or the service worker with a saved copy.
		return
	}
	routeChanged := env.Route != r.env.Route
	if view.Chat != nil && components.QuerySelector(composerSelector+":focus").Truthy() {
		r.focusSelector = ".chat textarea" // Focus moves to the new conversation's composer.
	}
	r.env, r.view, r.loading = env, view, false
	// Runs may have changed while the page was loading, or while the squad page was open.
	if routeChanged || len(r.activeRuns) > 0 || r.isThrottled {
		r.refreshLists(ctx)
	}
	components.SetTitle(view.Title(env))
	r.cacheRun()
	if selector := r.focusSelector; selector != "" {
		r.focusSelector = ""
		ctx.Defer(func(app.Context) { focusElement(selector) })
	}
}

func focusElement(selector string) bool {
	element := components.QuerySelector(selector)
	if element.Truthy() {
		element.Call("focus")
	}
	return element.Truthy()
}

// focusOrNavigateHome focuses an element of this page, or else of the home page.
func (r *Root) focusOrNavigateHome(ctx app.Context, selector string) {
	if !focusElement(selector) {
		r.focusSelector = selector
		ctx.Navigate("/")
	}
}

const (
	searchSelector   = "[data-search]"
	composerSelector = ".home .composer textarea"
)

func (r *Root) onKey(ctx app.Context, key string) bool {
	switch {
	case r.view.Wall:
		return false
	case key == "?":
		showHelp()
	case key == "/":
		ctx.Dispatch(func(ctx app.Context) { r.focusOrNavigateHome(ctx, searchSelector) })
	default:
		return false
	}
	return true
}

// Render implements app.Composer.
func (r *Root) Render() app.UI {
	l := r.env.Lang
	if r.view.Wall {
		return app.Div().Class("shell no-sidebar").Body(app.Main().Body(r.view.render(r.env)))
	}
	shell := app.Div().Class("shell")
	if r.view.Run != nil {
		shell.Class("sidebar-collapsed")
	}
	return shell.Body(
		r.renderSidebar(),
		app.Main().Aria("busy", r.loading).Body(
			app.If(r.env.IsOfflineCopy && r.view.Run != nil, func() app.UI {
				return components.Notice(components.ToneWarning, components.IconOffline, app.Text(l.T("Offline. This is a copy saved on this device; it updates when the server is back."))).
					Class("banner").Role("status")
			}),
			r.view.render(r.env),
		),
		&helpDialog{Lang: l},
	)
}
