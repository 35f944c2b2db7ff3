package chat

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/route"
	"squadwatch/shared/textutil"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// An entryView draws a turn or a run's card. Time reaches it as Elapsed and
// Age, so that an entry that has ended is not drawn again each second.
type entryView struct {
	app.Compo
	Env          components.Env
	Entry        Entry
	IsLinkTarget bool
	Elapsed      time.Duration
	Age          string

	errorMessage string
}

func (v *entryView) CompoID() string { return v.Entry.getRunID() }

func (v *entryView) Render() app.UI {
	article := app.Article().Class("entry").DataSet("run", v.Entry.getRunID())
	if v.IsLinkTarget {
		article.Class("link-target")
	}
	if v.Entry.isTurn() {
		return article.Body(v.renderTurn()...)
	}
	return article.Body(v.renderRunCard(), v.renderActions(v.Entry.Snapshot.Run.Output))
}

func (v *entryView) renderTurn() []app.UI {
	l, run := v.Env.Lang, v.Entry.Snapshot.Run
	var thoughts []app.UI
	var parts []string
	for _, item := range v.Entry.Snapshot.Items {
		switch {
		case item.Status == fold.ItemDiscarded || item.Text == "":
		case item.Category == event.Thought:
			thoughts = append(thoughts, v.renderThought(item))
		case item.Category == event.StepOutput:
			parts = append(parts, item.Text)
		}
	}
	reply, streaming := cmp.Or(strings.Join(parts, "\n\n"), run.Output), !run.Status.Ended()
	return []app.UI{
		app.P().Class("user-message").Text(run.Task),
		app.Div().Class("thoughts").Body(thoughts...),
		app.Div().Class("reply").Aria("busy", streaming).Body(&markdown.View{Text: reply, Streaming: streaming}),
		app.Div().Body(
			components.ErrorNotice(run.Error),
			app.If(streaming && reply == "" && len(thoughts) == 0, func() app.UI {
				return components.Status{Icon: components.IconSpinner, Tone: components.ToneMuted, Label: l.T("Waiting for the advisor")}.Badge()
			}),
			app.If(run.Status == event.Cancelled, func() app.UI { return l.RunStatus(run.Status).Badge() }),
		),
		v.renderActions(reply),
	}
}

func (v *entryView) renderThought(item *fold.Item) app.UI {
	const previewBytes = 160
	l, streaming := v.Env.Lang, item.Status == fold.ItemStreaming
	label := app.Span().Class("truncate").Text(l.F("Thought for %s", components.FormatDuration(item.EndedAt.Sub(item.StartedAt))))
	if streaming {
		label = app.Span().Class("truncate pulse-subtle").Text(components.JoinLabels(l.T("Thinking"), textutil.FormatPreview(event.TruncateStart(item.Text, previewBytes/2), previewBytes)))
	}
	return app.Details().Class("thought").DataSet("item-key", v.Entry.getRunID()+"/"+item.Key).Body(
		app.Summary().Body(components.IconChevron.UI(), label),
		&markdown.View{Text: item.Text, Streaming: streaming},
	)
}

func (v *entryView) renderActions(text string) app.UI {
	l, run := v.Env.Lang, v.Entry.Snapshot.Run
	link := route.SessionPath(v.Env.Route.Session) + "?" + url.Values{messageParam: {run.ID}}.Encode()
	return app.Div().Class("entry-actions").Body(
		app.A().Class("muted").Href(link).Text(v.Age),
		&components.CopyButton{Lang: l, Text: components.ResolveURL(link), Icon: components.IconLink, Label: l.T("Copy link")},
		app.If(text != "" && run.Status.Ended(), func() app.UI { return &components.CopyButton{Lang: l, Text: text} }),
		app.If(!run.Status.Ended() && v.Env.HasAccess(components.Operate), func() app.UI {
			return &components.ConfirmButton{ID: run.ID, Icon: components.IconStop, Label: l.T("Stop"), ConfirmLabel: l.T("Stop now"), OnConfirm: v.cancelRun}
		}),
		components.ErrorNotice(v.errorMessage),
	)
}

func (v *entryView) cancelRun(ctx app.Context) {
	api.SendAsync(ctx, `mutation StopEntry($id: ID!) { cancelRun(runId: $id) { id } }`, client.Variables{"id": v.Entry.getRunID()},
		func(_ app.Context, _ struct{}, err error) { v.errorMessage = api.GetErrorMessage(err) })
}
