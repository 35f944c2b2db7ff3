// Package ui is the app's shell: it turns an address into a page, and draws the
// sidebar around it. The server prerenders it, and the browser then takes over.
package ui

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/url"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/chat"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/home"
	"squadwatch/wasm/ui/runpage"
	"squadwatch/wasm/ui/settings"
	"squadwatch/wasm/ui/wall"
)

// Boot is the data from which the server rendered a page. It is embedded in the page, so that
// the browser renders the same content without a request.
type Boot struct {
	// Build identifies the server's static files. When it changes, the page reloads.
	Build  string         `json:"build"`
	Env    components.Env `json:"env"`
	View   View           `json:"view"`
	Recent []api.Session  `json:"recent,omitempty"`
}

// A View is the data of one page, or the error from loading it.
type View struct {
	Home     *home.Data     `json:"home,omitzero"`
	Chat     *chat.Data     `json:"chat,omitzero"`
	Run      *runpage.Data  `json:"run,omitzero"`
	Settings *settings.Data `json:"settings,omitzero"`
	Wall     bool           `json:"wall,omitzero"`

	Missing bool          `json:"missing,omitzero"`
	Failure *client.Error `json:"failure,omitzero"`
}

// ApplyURL returns env with the route and query of address.
func ApplyURL(env components.Env, address *url.URL) components.Env {
	env.Route, env.Query = route.Parse(address.EscapedPath()), address.Query()
	return env
}

// Load reads the data of the page that env names.
func Load(ctx context.Context, source api.Source, env components.Env) View {
	var view View
	var err error
	switch env.Route.Page {
	case route.Home:
		view.Home, err = home.Load(ctx, source, env)
	case route.Session:
		view.Chat, err = chat.Load(ctx, source, env)
	case route.Run:
		view.Run, err = runpage.Load(ctx, newSnapshotLoader(source, env), env.Route, env.Query)
	case route.Settings:
		view.Settings, err = settings.Load(ctx, source, env)
	case route.Wall:
		view.Wall = true
	case route.NotFound:
		err = api.ErrNotFound
	}
	if err != nil {
		return NewErrorView(err)
	}
	return view
}

// NewErrorView returns the view that shows err.
func NewErrorView(err error) View {
	if errors.Is(err, api.ErrNotFound) || client.GetErrorCode(err) == errorcode.NotFound {
		return View{Missing: true}
	}
	return View{Failure: &client.Error{Code: client.GetErrorCode(err), Message: err.Error()}}
}

// maxOfflineItems is how many of each member's newest items a copy for reading offline holds.
const maxOfflineItems = 500

func newSnapshotLoader(source api.Source, env components.Env) func(context.Context, fold.Window) (*fold.Snapshot, error) {
	return func(ctx context.Context, window fold.Window) (*fold.Snapshot, error) {
		if env.IsOfflineCopy && window.Last > 0 {
			window.Last, window.Members = maxOfflineItems, nil
		}
		found, err := api.RunQuery[struct {
			Run *struct{ Snapshot *fold.Snapshot }
		}](ctx, source, `query RunPage($id: ID!, $window: WindowInput) { run(id: $id) { snapshot(window: $window) } }`,
			client.Variables{"id": env.Route.Run, "window": window})
		switch {
		case err != nil:
			return nil, err
		case found.Run == nil:
			return nil, api.ErrNotFound
		default:
			return found.Run.Snapshot, nil
		}
	}
}

// Title returns the page's title.
func (v View) Title(env components.Env) string {
	switch l := env.Lang; {
	case v.Chat != nil:
		return v.Chat.Session.Name(l)
	case v.Run != nil:
		return v.Run.Title(l)
	case v.Settings != nil:
		return l.T("Settings")
	case v.Wall:
		return env.Route.Role
	case v.Missing:
		return l.T("Not found")
	default:
		return ""
	}
}

func (v View) render(env components.Env) app.UI {
	switch l := env.Lang; {
	case v.Home != nil:
		return &home.Page{Env: env, Data: v.Home}
	case v.Chat != nil:
		return &chat.Page{Env: env, Data: v.Chat}
	case v.Run != nil:
		return &runpage.Page{Env: env, Data: v.Run}
	case v.Settings != nil:
		return &settings.Page{Env: env, Data: v.Settings}
	case v.Wall:
		return &wall.Page{Lang: l, Role: env.Route.Role}
	case v.Missing:
		return renderMessagePage(components.IconSearch, l.T("Not found"), l.T("There is nothing at this address. It may have been deleted, or belong to another project."),
			app.A().Class("button").Href("/").Text(l.T("Back to runs")))
	case v.Failure != nil:
		return renderMessagePage(components.IconWarning, l.T("This page could not be loaded"), v.Failure.Message,
			components.Button(components.IconRetry, l.T("Try again")).OnClick(func(ctx app.Context, _ app.Event) { ctx.Reload() }),
			app.A().Class("button").Href("/").Text(l.T("Back to runs")))
	default:
		return &offlinePage{Lang: l}
	}
}

// renderMessagePage renders a page that has only a message and actions.
func renderMessagePage(icon components.Icon, title, hint string, actions ...app.UI) app.UI {
	return app.Div().Class("scroll").Body(app.H1().Class("sr-only").Text(title), components.EmptyState(icon, title, hint, actions...))
}

// BootID is the id of the element that holds a page's Boot, as JSON.
const BootID = "boot"

// ReadBoot returns the Boot of the page in the browser.
func ReadBoot() (Boot, error) {
	var boot Boot
	err := json.Unmarshal([]byte(app.Window().GetElementByID(BootID).Get("textContent").String()), &boot, jsonutil.Lenient)
	boot.Env = ApplyURL(boot.Env, app.Window().URL())
	return boot, err
}
