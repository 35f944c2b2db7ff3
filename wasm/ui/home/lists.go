package home

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/chat"
	"squadwatch/wasm/ui/components"
)

func (p *Page) renderNoMatch() app.UI {
	l := p.Env.Lang
	return components.EmptyState(components.IconSearch, l.T("No runs match"), l.T("Search covers titles, thinking, tool calls and output."),
		app.A().Class("button").Href(buildURL(nil, url.Values{viewParam: {p.Env.Query.Get(viewParam)}})).Text(l.T("Clear filters")))
}

func (p *Page) renderRuns() app.UI {
	l, runs, now := p.Env.Lang, p.Data.Runs.Nodes, time.Now()
	if len(runs) == 0 {
		return components.EmptyState(components.IconSquad, l.T("No runs yet"), l.T("Start one here, or watch an agent that you already run:"),
			app.Code().Class("command").Text(`squadwatch exec -- claude -p "…" --output-format stream-json --verbose`))
	}
	return components.Table([]components.Column{
		{Label: l.T("Run"), Class: "column-primary"},
		{Label: l.T("Status"), Class: "column-status hide-on-mobile"},
		{Label: l.T("Squad"), Class: "column-name hide-on-tablet"},
		{Label: l.T("Members"), Class: "column-numeric hide-on-tablet"},
		{Label: l.T("Duration"), Class: "column-numeric"},
		{Label: l.T("Tokens"), Class: "column-numeric hide-on-mobile"},
		{Label: l.T("Cost"), Class: "column-numeric hide-on-mobile"},
		{Label: l.T("Started"), Class: "column-time"},
		{Label: l.T("Actions"), Class: "actions", IsLabelHidden: true},
	}, len(runs), func(i int) []app.UI { return p.renderRunCells(runs[i], now) }).Class("runs")
}

func (p *Page) renderRunCells(run Run, now time.Time) []app.UI {
	l, link := p.Env.Lang, run.Path
	if search := strings.TrimSpace(p.Env.Query.Get(searchParam)); search != "" {
		link += "?" + url.Values{searchParam: {search}}.Encode()
	}
	status, tokens := l.RunState(run.Status, run.Summary.PendingApprovals), run.Usage.InputTokens+run.Usage.OutputTokens
	tokenText, cost := "–", "–"
	if tokens > 0 {
		tokenText, cost = components.FormatCount(tokens), l.FormatCost(run.Usage.CostUSD)
	}
	return []app.UI{
		app.A().Class("row").Href(link).Body(status.IconBadge(), app.Span().Class("truncate").Text(run.Title)),
		app.Span().Class("badge", string(status.Tone)).Text(status.Label),
		app.Text(run.Squad),
		app.Text(strconv.Itoa(len(run.Members))),
		app.Text(components.FormatElapsed(components.GetDisplayTime(run.Status, run.UpdatedAt, now).Sub(run.StartedAt))),
		app.Text(tokenText),
		app.Text(cost),
		components.RelativeTime(l, run.CreatedAt, now),
		p.renderDeleteButton(run.ID, l.T("Delete run"), func(ctx app.Context) {
			api.SendAsync(ctx, `mutation DeleteRun($id: ID!) { deleteRun(runId: $id) }`, client.Variables{"id": run.ID},
				func(ctx app.Context, _ struct{}, err error) { p.handleDeletion(ctx, err) })
		}),
	}
}

func (p *Page) renderSessions() app.UI {
	l, sessions, now := p.Env.Lang, p.Data.Sessions.Nodes, time.Now()
	if len(sessions) == 0 {
		return components.EmptyState(components.IconChat, l.T("No conversations yet"), l.T("Ask the advisor, or give a squad a task."))
	}
	return components.Table([]components.Column{
		{Label: l.T("Conversation"), Class: "column-primary"},
		{Label: l.T("Project"), Class: "column-name hide-on-mobile"},
		{Label: l.T("Last used"), Class: "column-time"},
		{Label: l.T("Actions"), Class: "actions", IsLabelHidden: true},
	}, len(sessions), func(i int) []app.UI {
		session := sessions[i]
		return []app.UI{
			app.A().Class("row").Href(route.SessionPath(session.ID)).Body(components.IconChat.UI(), app.Span().Class("truncate").Text(session.Name(l))),
			app.Text(session.Project),
			components.RelativeTime(l, session.UpdatedAt, now),
			p.renderDeleteButton(session.ID, l.T("Delete conversation"), func(ctx app.Context) { chat.DeleteSession(ctx, session.ID, p.handleDeletion) }),
		}
	}).Class("sessions")
}

func (p *Page) renderDeleteButton(id, label string, onConfirm func(app.Context)) app.UI {
	return app.If(p.Env.HasAccess(components.Operate), func() app.UI {
		return &components.ConfirmButton{ID: id, Icon: components.IconTrash, Label: label, ConfirmLabel: p.Env.Lang.T("Delete"), Compact: true, OnConfirm: onConfirm}
	})
}

func (p *Page) handleDeletion(_ app.Context, err error) { p.errorMessage = api.GetErrorMessage(err) }
