package ui

import (
	"context"
	"encoding/json/v2"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/jsonutil"
	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
)

// startOfflineCaching saves the open run now, and again whenever its tab is hidden.
func (r *Root) startOfflineCaching(ctx app.Context) {
	r.cacheRun()
	components.AddEventListener(ctx, components.Document(), "visibilitychange", func(app.Event) {
		if components.IsTabHidden() {
			r.recacheActiveRun()
		}
	})
}

// recacheActiveRun saves the open run again if it has not ended.
func (r *Root) recacheActiveRun() {
	if _, isActive := r.activeRuns[r.env.Route.Run]; isActive {
		r.cacheRun()
	}
}

// cacheRun asks the service worker to keep the open run, if there is one, for reading offline.
func (r *Root) cacheRun() {
	if r.view.Run != nil {
		components.GetHostAPI().Call("saveRun", route.RunPath(r.env.Route.Session, r.env.Route.Run))
	}
}

func reloadWhenOnline() {
	for failureCount := 3; ; failureCount++ {
		time.Sleep(client.GetBackoffDelay(failureCount))
		if _, err := client.Fetch(context.Background(), client.Request{Path: BuildPath}); err == nil {
			app.Window().Get("location").Call("reload")
			return
		}
	}
}

// offlinePage is the offline fallback page, which lists the cached runs.
type offlinePage struct {
	app.Compo
	Lang components.Lang

	loaded bool
	runs   []struct {
		Path, Title string
		SavedAt     time.Time
	}
}

func (s *offlinePage) OnMount(ctx app.Context) {
	components.GetHostAPI().Call("listSavedRuns").Then(func(list app.Value) {
		ctx.Dispatch(func(app.Context) { s.loaded = json.Unmarshal([]byte(list.String()), &s.runs, jsonutil.Lenient) == nil })
	})
}

func (s *offlinePage) Render() app.UI {
	l, now := s.Lang, time.Now()
	var list app.UI
	switch {
	case !s.loaded:
		list = components.LoadingState(l)
	case len(s.runs) == 0:
		list = components.EmptyState(components.IconOffline, l.T("Nothing is saved on this device"), l.T("Runs that you open are kept for reading offline."))
	default:
		list = components.Table([]components.Column{{Label: l.T("Run"), Class: "column-primary"}, {Label: l.T("Saved"), Class: "column-time"}}, len(s.runs), func(i int) []app.UI {
			run := s.runs[i]
			return []app.UI{
				app.A().Class("row").Href(run.Path).Body(components.IconSquad.UI(), app.Span().Class("truncate").Text(run.Title)),
				components.RelativeTime(l, run.SavedAt, now),
			}
		})
	}
	return app.Div().Class("scroll").Body(app.Div().Class("home offline").Body(
		app.H1().Text(l.T("Offline")),
		components.Notice(components.ToneWarning, components.IconOffline, app.Text(l.T("The server cannot be reached. This page returns by itself when it can."))),
		list,
	))
}
