package settings

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// A Token is a row of the list. Its secret is never read back.
type Token struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Access    components.Access `json:"access"`
	Project   string            `json:"project"`
	Role      string            `json:"role"`
	ExpiresAt time.Time         `json:"expiresAt,omitzero"`
}

const tokenListFields = `nodes { id name access project role expiresAt } pageInfo { hasNextPage endCursor }`

// tokenManager lists, makes and revokes tokens.
type tokenManager struct {
	app.Compo
	Env         components.Env
	InitialPage api.List[Token]

	list         api.List[Token]
	access       components.Access
	isSending    bool
	newToken     createdToken
	errorMessage string
}

type createdToken struct{ ID, Secret, PairingPath string }

func (t *tokenManager) OnInit() { t.list, t.access = t.InitialPage, components.Read }

func (t *tokenManager) Render() app.UI {
	l := t.Env.Lang
	return app.Div().Class("tokens").Body(
		t.renderForm(),
		app.Div().Body(components.ErrorNotice(t.errorMessage), app.If(t.newToken.Secret != "", t.renderSecret)),
		t.renderList(),
		app.If(t.list.NextCursor() != "", func() app.UI {
			return app.Div().Class("row pager").Body(components.Button("", l.T("Older")).OnClick(func(ctx app.Context, _ app.Event) { t.loadTokens(ctx, t.list.NextCursor()) }))
		}),
	)
}

func (t *tokenManager) renderForm() app.UI {
	l, viewerProject := t.Env.Lang, t.Env.Viewer.Project
	var levels []components.Option
	for _, level := range components.AccessLevels {
		levels = append(levels, components.Option{Value: string(level), Label: string(level)})
	}
	projects := []string{"default"}
	for _, token := range t.list.Nodes {
		projects = append(projects, token.Project)
	}
	accessDescriptions := map[components.Access]string{
		components.Read:    l.T("Sees runs, or with a role, only that role's wall. Comes with a pairing link for a screen."),
		components.Report:  l.T("Sees runs, and reports runs of outside agents."),
		components.Operate: l.T("Also starts, cancels, steers, approves and deletes."),
		components.Admin:   l.T("Does everything in its project, and manages its tokens."),
	}
	return app.Form().Class("card token-form").OnSubmit(t.createToken).Body(
		renderLabeledInput(l.T("Name"), app.Input().Class("input").Name("name").Required(true).Attr("autocomplete", "off").Placeholder(l.T("Who holds it"))),
		renderLabeledInput(l.T("Access"), components.Select(l.T("Access"), string(t.access), levels).Name("access").
			OnChange(func(ctx app.Context, _ app.Event) {
				t.access = components.Access(components.GetSelectedValue(ctx.JSSrc()))
			})),
		renderLabeledInput(l.T("Project"), app.Input().Class("input").Name("project").List("projects").Disabled(viewerProject != "").Placeholder(cmp.Or(viewerProject, "default"))),
		renderLabeledInput(l.T("Role"), app.Input().Class("input").Name("role").List("roles").Disabled(t.access != components.Read).Placeholder(l.T("Any role"))),
		renderLabeledInput(l.T("Expires"), components.Select(l.T("Expires"), "", []components.Option{
			{Label: l.T("never")},
			{Value: "1", Label: l.N(1, "in %d day", "in %d days")},
			{Value: "30", Label: l.N(30, "in %d day", "in %d days")},
			{Value: "365", Label: l.N(365, "in %d day", "in %d days")},
		}).Name("days")),
		app.Div().Class("row").Body(
			app.P().Class("muted grow").Text(accessDescriptions[t.access]+" "+l.T("A project is made when it is first named.")),
			components.Button(components.IconPlus, l.T("Create token")).Type("submit").Class("primary").Disabled(t.isSending),
		),
		renderDatalist("projects", projects),
	)
}

func (t *tokenManager) renderSecret() app.UI {
	l := t.Env.Lang
	line := func(label, class, text string) app.UI {
		return app.Div().Class("row").Body(app.Span().Text(label), app.Code().Class("grow", class).Text(text), &components.CopyButton{Lang: l, Text: text})
	}
	return components.Notice(components.ToneSuccess, components.IconKey,
		app.P().Text(l.T("Copy it now. It is stored hashed, and is never shown again.")),
		line(l.T("Token"), "secret", t.newToken.Secret),
		app.If(t.newToken.PairingPath != "", func() app.UI {
			return line(l.T("Pairing link"), "pairing", components.ResolveURL(t.newToken.PairingPath))
		}),
	).Class("created-token").Role("status")
}

func (t *tokenManager) renderList() app.UI {
	l, list := t.Env.Lang, t.list.Nodes
	if len(list) == 0 {
		return components.EmptyState(components.IconKey, l.T("No tokens yet"), l.T("Make one for each person, program and screen, so that each can be revoked alone."))
	}
	return components.Table([]components.Column{
		{Label: l.T("Name"), Class: "column-primary"},
		{Label: l.T("Access"), Class: "column-name"},
		{Label: l.T("Project"), Class: "column-name hide-on-mobile"},
		{Label: l.T("Role"), Class: "column-name hide-on-mobile"},
		{Label: l.T("Expires"), Class: "column-time hide-on-mobile"},
		{Label: l.T("Actions"), Class: "actions", IsLabelHidden: true},
	}, len(list), func(i int) []app.UI {
		token, expires := list[i], l.T("never")
		if !token.ExpiresAt.IsZero() {
			expires = l.FormatDate(token.ExpiresAt)
		}
		return []app.UI{
			app.Span().Class("row").Body(components.IconKey.UI(), app.Span().Class("truncate").Text(token.Name)),
			app.Span().Class("chip").Text(string(token.Access)),
			app.Text(token.Project),
			app.Text(cmp.Or(token.Role, "–")),
			app.Text(expires),
			&components.ConfirmButton{
				ID: token.ID, Icon: components.IconTrash, Label: l.T("Revoke token"), ConfirmLabel: l.T("Revoke"), Compact: true,
				OnConfirm: func(ctx app.Context) { t.revokeToken(ctx, token.ID) },
			},
		}
	})
}

func (t *tokenManager) createToken(ctx app.Context, e app.Event) {
	e.PreventDefault()
	form := ctx.JSSrc()
	input := client.Variables{"name": getFieldValue(form, "name"), "access": t.access, "project": api.NilIfEmpty(getFieldValue(form, "project"))}
	if t.access == components.Read {
		input["role"] = api.NilIfEmpty(getFieldValue(form, "role"))
	}
	if days, err := strconv.Atoi(components.GetSelectedValue(getFormControl(form, "days"))); err == nil {
		input["expiresAt"] = time.Now().AddDate(0, 0, days)
	}
	t.isSending = true
	api.SendAsync(ctx, `mutation MakeToken($input: CreateTokenInput!) { createToken(input: $input) { id secret pairingPath } }`, client.Variables{"input": input},
		func(ctx app.Context, result struct{ CreateToken createdToken }, err error) {
			if t.isSending, t.errorMessage = false, api.GetErrorMessage(err); err == nil {
				t.newToken = result.CreateToken
				getFormControl(form, "name").Set("value", "")
				t.loadTokens(ctx, "")
			}
		})
}

func (t *tokenManager) revokeToken(ctx app.Context, id string) {
	api.SendAsync(ctx, `mutation Revoke($id: ID!) { revokeToken(id: $id) }`, client.Variables{"id": id}, func(_ app.Context, _ struct{}, err error) {
		if t.errorMessage = api.GetErrorMessage(err); err != nil {
			return
		}
		t.list.Nodes = slices.DeleteFunc(slices.Clone(t.list.Nodes), func(token Token) bool { return token.ID == id })
		if t.newToken.ID == id {
			t.newToken = createdToken{}
		}
	})
}

// loadTokens adds the page of tokens after a cursor, or else starts again from the newest.
func (t *tokenManager) loadTokens(ctx app.Context, after string) {
	api.SendAsync(ctx, `query Tokens($after: String) { tokens(after: $after) { `+tokenListFields+` } }`, client.Variables{"after": api.NilIfEmpty(after)},
		func(_ app.Context, page Data, err error) {
			if t.errorMessage = api.GetErrorMessage(err); err != nil {
				return
			}
			if after != "" {
				page.Tokens.Nodes = slices.Concat(t.list.Nodes, page.Tokens.Nodes)
			}
			t.list = page.Tokens
		})
}
