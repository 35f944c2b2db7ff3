// Package wall is the display for a shared screen: one role's current and recent
// work in all runs, in large type. It is an ordinary dashboard, built on
// processItems and runChanges, and asks only for what a role's token may read.
package wall

import (
	"context"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// Page is a role's wall.
type Page struct {
	app.Compo
	Lang components.Lang
	Role string

	wallState
	connection   client.State
	loaded       bool
	errorMessage string
	cancelMount  context.CancelFunc
}

// CompoID makes another role a new page.
func (p *Page) CompoID() string { return p.Role }

// OnMount implements app.Mounter.
func (p *Page) OnMount(ctx app.Context) {
	var mountContext context.Context
	mountContext, p.cancelMount = context.WithCancel(ctx)
	components.StartTicker(mountContext, time.Second, ctx.Update)
	context.AfterFunc(mountContext, client.WatchState(func(state client.State) { ctx.Dispatch(func(app.Context) { p.connection = state }) }))
	context.AfterFunc(mountContext, p.watchItems(ctx))
	context.AfterFunc(mountContext, p.watchRuns(ctx))
}

// OnDismount implements app.Dismounter.
func (p *Page) OnDismount() {
	if p.cancelMount != nil {
		p.cancelMount()
	}
}

type itemChanges struct {
	ProcessItems struct {
		Cursor  string
		Changes []itemChange
	}
}

func (p *Page) watchItems(ctx app.Context) (stop func()) {
	cursor := ""
	return client.Subscribe(client.Subscription[itemChanges]{
		Query: `subscription WallItems($role: String, $after: String) {
			processItems(role: $role, recent: 40, after: $after) {
				cursor
				changes { delta replace item { key category status firstSeq updatedAt tool { name input } run { id title status } } }
			}
		}`,
		Vars: func() client.Variables { return client.Variables{"role": p.Role, "after": api.NilIfEmpty(cursor)} },
		OnMessage: func(message itemChanges) {
			cursor = message.ProcessItems.Cursor
			ctx.Dispatch(func(app.Context) {
				p.loaded = true
				for _, c := range message.ProcessItems.Changes {
					p.applyItemChange(c)
				}
			})
		},
		OnDone: func(err error) { p.showError(ctx, err) },
	})
}

func (p *Page) watchRuns(ctx app.Context) (stop func()) {
	return api.WatchRuns(api.RunFilter{}, `id title status`, func(batch api.RunChanges[run]) {
		ctx.Dispatch(func(app.Context) {
			for _, changed := range batch.Runs {
				p.applyRunChange(changed)
			}
			for _, id := range batch.DeletedRunIDs {
				p.applyDeletion(id)
			}
		})
	}, func(err error) { p.showError(ctx, err) })
}

func (p *Page) showError(ctx app.Context, err error) {
	ctx.Dispatch(func(app.Context) { p.errorMessage = api.GetErrorMessage(err) })
}

// Render implements app.Composer.
func (p *Page) Render() app.UI {
	l, now := p.Lang, time.Now()
	panels, overflowCount := p.listVisiblePanels(now)
	var body app.UI
	switch {
	case !p.loaded:
		body = components.LoadingState(l)
	case len(panels) == 0:
		body = components.EmptyState(components.IconScreen, l.T("Nothing yet"), l.T("This role's work appears here as soon as a run gives it some."))
	default:
		body = app.Div().Class("wall-panels").Body(app.Range(panels).Slice(func(i int) app.UI { return panels[i].render(l, now) }))
	}
	return app.Div().Class("wall").Body(
		app.Header().Body(
			app.H1().Class("truncate grow").Text(p.Role),
			app.Span().Class("muted tabular-nums").Text(components.JoinLabels(p.formatOverflowCount(overflowCount), p.formatIdleTime(now))),
			components.ConnectionBadge(l, p.connection),
		),
		app.Div().Body(components.ErrorNotice(p.errorMessage)),
		body,
	)
}

func (p *Page) formatOverflowCount(overflowCount int) string {
	if overflowCount == 0 {
		return ""
	}
	return p.Lang.F("%d more at work", overflowCount)
}

func (p *Page) formatIdleTime(now time.Time) string {
	if last := p.getLastOutputTime(); !last.IsZero() {
		return p.Lang.F("last output %s ago", components.FormatElapsed(now.Sub(last)))
	}
	return ""
}

func (p *panel) render(l components.Lang, now time.Time) app.UI {
	return app.Section().Class("wall-panel card").DataSet("status", string(p.Status)).Body(
		app.Div().Class("wall-run").Body(
			app.H2().Class("truncate grow").Text(p.Title),
			app.If(now.Sub(p.lastOutputAt) >= activityTimeout, func() app.UI {
				return app.Span().Class("muted tabular-nums").Text(l.FormatRelativeTime(p.lastOutputAt, now))
			}),
			l.RunStatus(p.Status).Badge(),
		),
		app.Div().Class("wall-items").Body(app.Range(p.items).Slice(func(i int) app.UI { return p.items[i].render(l) })),
	)
}

// maxLogBytes is how much of the end of a log is shown.
const maxLogBytes = 400

func (it item) render(l components.Lang) app.UI {
	status := components.Status{Icon: components.IconOutput, Tone: components.ToneMuted, Label: l.T("Output")}
	var text app.UI = &markdown.View{Text: it.text, Streaming: it.Status == fold.ItemStreaming}
	switch {
	case it.Tool != nil:
		status.Icon, status.Label, text = components.IconTool, l.T("Tool call"), app.P().Text(it.Tool.Name+" "+fold.GetMainArgument(it.Tool.Input))
	case it.Category == event.Log:
		status.Icon, status.Label, text = components.IconLog, l.T("Log"), app.P().Text(event.TruncateStart(it.text, maxLogBytes))
	case it.Category == event.Thought:
		status.Icon, status.Label = components.IconThought, l.T("Thinking")
	}
	switch it.Status {
	case fold.ItemStreaming:
		status.Tone = components.ToneAccent
	case fold.ItemError:
		status = l.MemberStatus(event.MemberFailed)
	case fold.ItemDone, fold.ItemDiscarded:
	}
	return app.Div().Class("wall-item").DataSet("item-key", it.Key).DataSet("category", string(it.Category)).DataSet("status", string(it.Status)).
		Body(status.IconBadge(), app.Div().Class("wall-text").Body(text))
}
