// Package settings is the page for appearance, the login, wall displays, and tokens with their projects.
package settings

import (
	"cmp"
	"context"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// Data is what the page shows. Only an admin gets tokens.
type Data struct {
	Tokens api.List[Token] `json:"tokens"`
	Squads []api.Squad     `json:"squads"`
}

// Load reads the page's data.
func Load(ctx context.Context, source api.Source, env components.Env) (*Data, error) {
	return api.RunQuery[*Data](ctx, source, `query Settings($admin: Boolean!) {
		tokens @include(if: $admin) { `+tokenListFields+` }
		`+api.SquadsField+`
	}`, client.Variables{"admin": env.HasAccess(components.Admin)})
}

// Page is the settings page.
type Page struct {
	app.Compo
	Env  components.Env
	Data *Data
}

// Render implements app.Composer.
func (p *Page) Render() app.UI {
	l, viewer := p.Env.Lang, p.Env.Viewer
	return app.Div().Class("scroll").Body(app.Div().Class("settings").Body(
		app.H1().Text(l.T("Settings")),
		renderSection(l.T("Appearance"), app.Div().Class("card").Body(
			renderSetting(l.T("Theme"), "", renderPreference(l.T("Theme"), components.ThemeCookie, p.Env.Preferences.Theme,
				components.Option{Label: l.T("System")}, components.Option{Value: "light", Label: l.T("Light")}, components.Option{Value: "dark", Label: l.T("Dark")})),
			renderSetting(l.T("Language"), "", renderPreference(l.T("Language"), components.LangCookie, string(p.Env.Preferences.Lang),
				components.Option{Label: l.T("System")}, components.Option{Value: string(components.English), Label: "English"}, components.Option{Value: string(components.Chinese), Label: "简体中文"})),
		)),
		renderSection(l.T("This login"), app.Div().Class("card").Body(
			renderSetting(viewer.Name, components.JoinLabels(string(viewer.Access), cmp.Or(viewer.Project, l.T("all projects"))),
				app.Form().Method("post").Action("/logout").Body(components.Button(components.IconLogout, l.T("Log out")).Type("submit"))),
			renderSetting(l.T("Server"), components.JoinLabels("Squadwatch "+p.Env.Server.Version, p.Env.Server.Model),
				app.A().Class("button").Href("/graphiql").Target("_blank").Body(components.IconCode.UI(), app.Text(l.T("API explorer")))),
			renderSetting(l.T("Wall display"), l.T("One role's work in all runs, in large type."), p.renderWallForm()),
		)),
		app.If(p.Env.HasAccess(components.Admin), func() app.UI {
			return renderSection(l.T("Tokens and projects"), &tokenManager{Env: p.Env, InitialPage: p.Data.Tokens})
		}),
		renderDatalist("roles", p.listRoles()),
	))
}

func renderSection(title string, body app.UI) app.UI {
	return app.Section().Body(app.H2().Text(title), body)
}

func renderSetting(name, detail string, control app.UI) app.UI {
	return app.Div().Class("setting").Body(
		app.Div().Class("grow").Body(app.P().Text(name), app.P().Class("muted").Text(detail)),
		control,
	)
}

// renderPreference stores a choice in its cookie, and has the server draw the page again.
func renderPreference(label, cookie, selectedValue string, choices ...components.Option) app.UI {
	return app.Div().Class("segmented-control").Role("group").Aria("label", label).Body(app.Range(choices).Slice(func(i int) app.UI {
		choice := choices[i]
		return components.Button("", choice.Label).Aria("pressed", choice.Value == selectedValue).OnClick(func(ctx app.Context, _ app.Event) {
			components.Document().Set("cookie", cookie+"="+choice.Value+"; path=/; max-age=34560000; samesite=lax")
			ctx.Reload()
		})
	}))
}

func (p *Page) renderWallForm() app.UI {
	l := p.Env.Lang
	return app.Form().Class("row").Body(
		app.Input().Class("input").Name("wall").Required(true).List("roles").Aria("label", l.T("Role")).Placeholder(l.T("Role")),
		components.Button(components.IconScreen, l.T("Open")).Type("submit"),
	).OnSubmit(func(ctx app.Context, e app.Event) {
		e.PreventDefault()
		ctx.Navigate(route.WallPath(getFieldValue(ctx.JSSrc(), "wall")))
	})
}

func (p *Page) listRoles() []string {
	var roles []string
	for _, squad := range p.Data.Squads {
		roles = append(roles, squad.Roles...)
	}
	return roles
}
