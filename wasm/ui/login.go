package ui

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
)

// Login is the form that asks for a token. It is only ever prerendered, and works without the WASM.
type Login struct {
	app.Compo
	Lang components.Lang
	// Next is the path to redirect to after login.
	Next string
	// LinkCode, if set, is a login link that replaces the current login after confirmation.
	LinkCode string
	// IsTokenInvalid and IsLinkInvalid give the cause of the last login failure.
	IsTokenInvalid, IsLinkInvalid bool
}

// Title returns the page's title.
func (p *Login) Title() string { return p.Lang.T("Log in") }

// Render implements app.Composer.
func (p *Login) Render() app.UI {
	l, errorMessage := p.Lang, ""
	switch {
	case p.LinkCode != "":
		return app.Main().Class("login").Body(app.Form().Method("post").Action("/login").Body(
			renderLogo(),
			app.H1().Text(l.T("Replace this browser's login?")),
			app.Input().Type("hidden").Name("code").Value(p.LinkCode),
			app.Input().Type("hidden").Name("next").Value(p.Next),
			app.Button().Class("button primary").Text(l.T("Log in with this link")),
			app.A().Class("button").Href("/").Text(l.T("Keep the current login")),
		))
	case p.IsTokenInvalid:
		errorMessage = l.T("That token is wrong, has expired or was revoked.")
	case p.IsLinkInvalid:
		errorMessage = l.T("That link has been used or has expired.")
	}
	return app.Main().Class("login").Body(app.Form().Method("post").Action("/login").Body(
		renderLogo(),
		app.H1().Text(l.T("Log in to Squadwatch")),
		components.ErrorNotice(errorMessage),
		app.Input().Class("input").Type("password").Name("token").Required(true).AutoFocus(true).
			Attr("autocomplete", "current-password").Aria("label", l.T("Token")).Placeholder(l.T("Paste a token")),
		app.Input().Type("hidden").Name("next").Value(p.Next),
		app.Button().Class("button primary").Text(l.T("Log in")),
		app.P().Class("muted").Body(app.Text(l.T("Or get a one-time link, on the server's machine, from")+" "), app.Code().Text("squadwatch login")),
	))
}
