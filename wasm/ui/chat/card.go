package chat

import (
	"cmp"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/fold"
	"squadwatch/shared/route"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// maxRows is how many of a run's newest steps or phases its card lists.
const maxRows = 12

// renderRunCard draws a run: its timeline while it works, then its answer. Details stay on the squad page.
func (v *entryView) renderRunCard() app.UI {
	l, run := v.Env.Lang, v.Entry.Snapshot.Run
	body, link := renderTimeline(l, run), l.T("View squad process")
	if run.Status.Ended() {
		body = app.Div().Class("run-card-answer").Body(
			components.ErrorNotice(run.Error),
			app.If(run.Output != "", func() app.UI { return &markdown.View{Text: run.Output} }),
			renderCitationWarning(l, run),
		)
		link = components.JoinLabels(
			l.N(len(run.Members), "%d member", "%d members"),
			l.N(run.ToolCalls, "%d tool call", "%d tool calls"),
			l.N(run.Thoughts, "%d thought", "%d thoughts"),
		)
	}
	return app.Div().Class("card run-card").Body(
		app.Div().Class("run-card-header").Body(
			components.IconSquad.UI(),
			app.H2().Class("truncate").Attr("title", run.Task).Text(run.Title),
			app.If(run.Squad != "", func() app.UI { return app.Span().Class("chip").Text(run.Squad) }),
			app.Span().Class("grow"),
			app.Span().Class("muted tabular-nums").Text(components.FormatElapsed(v.Elapsed)),
			l.RunState(run.Status, len(run.PendingApprovals())).Badge(),
		),
		body,
		app.A().Class("run-card-link").Href(route.RunPath(v.Env.Route.Session, run.ID)).Text(link+" →"),
	)
}

// renderCitationWarning warns about citations that no tool opened, because the user may read only the card.
func renderCitationWarning(l components.Lang, run *fold.Run) app.UI {
	var sources []string
	for _, citation := range run.Citations {
		if citation.OpenedBy == "" {
			sources = append(sources, citation.Source)
		}
	}
	return app.If(len(sources) > 0, func() app.UI {
		return components.Notice(components.ToneWarning, components.IconWarning, app.Text(l.F("Cited, but never opened: %s", components.JoinLabels(sources...))))
	})
}

// renderTimeline lists a run's steps with their status, or the phases of a run that has no steps.
func renderTimeline(l components.Lang, run *fold.Run) app.UI {
	var rows []app.UI
	add := func(status components.Status, memberID, text, durationText string) {
		name := memberID
		if member := run.FindMember(memberID); member != nil {
			name = member.Name
		}
		rows = append(rows, app.Li().Body(
			status.IconBadge(),
			app.Span().Class("run-card-member truncate").Text(name),
			app.Span().Class("truncate grow").Text(text),
			app.Span().Class("muted tabular-nums").Text(durationText),
		))
	}
	for _, step := range getNewestRows(run.Steps) {
		status := l.MemberStatus(step.Status)
		durationText := status.Label
		if step.Ended() && !step.StartedAt.IsZero() {
			durationText = components.FormatDuration(step.EndedAt.Sub(step.StartedAt))
		}
		add(status, step.Member, cmp.Or(step.Title, step.ID), durationText)
	}
	if len(rows) == 0 {
		for _, phase := range getNewestRows(run.Phases) {
			add(components.Status{Icon: components.IconDot, Tone: components.ToneMuted, Label: phase.Name}, phase.MemberID(), cmp.Or(phase.Message, phase.Name), "")
		}
	}
	return app.Ol().Class("run-card-steps").Body(rows...)
}

func getNewestRows[T any](list []T) []T { return list[max(0, len(list)-maxRows):] }
