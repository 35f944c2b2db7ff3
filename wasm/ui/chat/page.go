package chat

import (
	"context"
	"slices"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// Page shows one conversation, live.
type Page struct {
	app.Compo
	Env  components.Env
	Data *Data

	session       api.Session
	entries       []Entry
	earlierCursor string
	errorMessage  string
	// followedRunIDs holds the ids of the turns that are folded here, from their events.
	followedRunIDs map[string]bool
	mountContext   context.Context
	cancelMount    context.CancelFunc
}

// CompoID makes another session, or a link to another message, a new page.
func (p *Page) CompoID() string { return p.Data.Session.ID + "/" + p.Env.Query.Get(messageParam) }

// OnInit implements app.Initializer.
func (p *Page) OnInit() {
	p.session, p.entries, p.earlierCursor = p.Data.Session, slices.Clone(p.Data.Entries), p.Data.EarlierCursor
	p.followedRunIDs = map[string]bool{}
}

// OnMount implements app.Mounter.
func (p *Page) OnMount(ctx app.Context) {
	p.mountContext, p.cancelMount = context.WithCancel(ctx)
	components.StartTicker(p.mountContext, time.Second, ctx.Update)
	for _, entry := range p.entries {
		p.followTurn(ctx, entry)
	}
	p.watchRuns(ctx)
	ctx.Defer(func(app.Context) {
		if linked := components.QuerySelector(".entry.link-target"); linked.Truthy() {
			linked.Call("scrollIntoView")
		}
	})
}

// OnDismount implements app.Dismounter.
func (p *Page) OnDismount() {
	if p.cancelMount != nil {
		p.cancelMount()
	}
}

func (p *Page) watchRuns(ctx app.Context) {
	context.AfterFunc(p.mountContext, api.WatchRuns(api.RunFilter{SessionID: p.session.ID}, entryFields, func(batch api.RunChanges[Entry]) {
		if batch.IsInitial {
			// The stream opens without the runs that ended since the page was loaded.
			p.loadEntries(ctx, "")
		}
		ctx.Dispatch(func(ctx app.Context) {
			p.mergeEntries(ctx, batch.Runs)
			p.entries = slices.DeleteFunc(p.entries, func(e Entry) bool { return slices.Contains(batch.DeletedRunIDs, e.getRunID()) })
		})
	}, func(err error) { p.showError(ctx, err) }))
}

func (p *Page) showError(ctx app.Context, err error) {
	ctx.Dispatch(func(app.Context) { p.errorMessage = api.GetErrorMessage(err) })
}

// loadEntries merges the page of entries after a cursor, or else the newest.
func (p *Page) loadEntries(ctx app.Context, after string) {
	ctx.Async(func() {
		data, err := loadPage(p.mountContext, api.QueryRemote, p.session.ID, after)
		p.showError(ctx, err)
		if err != nil {
			return
		}
		ctx.Dispatch(func(ctx app.Context) {
			p.mergeEntries(ctx, data.Entries)
			if after != "" {
				p.earlierCursor = data.EarlierCursor
			}
		})
	})
}

func (p *Page) mergeEntries(ctx app.Context, changed []Entry) {
	for _, entry := range changed {
		switch i := findEntryIndex(p.entries, entry.getRunID()); {
		case i < 0:
			p.entries = append(p.entries, entry)
			p.followTurn(ctx, entry)
		case !p.followedRunIDs[entry.getRunID()] && entry.Snapshot.Run.Seq > p.entries[i].Snapshot.Run.Seq:
			p.entries[i] = entry
		}
	}
	slices.SortStableFunc(p.entries, func(a, b Entry) int { return a.Snapshot.Run.StartedAt.Compare(b.Snapshot.Run.StartedAt) })
	if p.session.Title == "" && len(p.entries) > 0 {
		p.session.Title = p.entries[0].Snapshot.Run.Title
		components.SetTitle(p.session.Title)
	}
}

// followTurn streams a reply that is still being written, with the fold that the squad page uses.
func (p *Page) followTurn(ctx app.Context, turn Entry) {
	run := turn.Snapshot.Run
	if !turn.isTurn() || run.Status.Ended() {
		return
	}
	p.followedRunIDs[run.ID] = true
	state := fold.Resume(run, turn.Snapshot.Items...)
	apply := func(events []event.Event) {
		ctx.Dispatch(func(app.Context) {
			state.Fold(events...)
			if i := findEntryIndex(p.entries, run.ID); i >= 0 {
				p.entries[i].Snapshot = fold.Snapshot{Run: state.Run, Items: state.Items()}
			}
		})
	}
	context.AfterFunc(p.mountContext, client.FollowRun(run.ID, run.Seq, apply, func(err error) { p.showError(ctx, err) }))
}

// Render implements app.Composer.
func (p *Page) Render() app.UI {
	l := p.Env.Lang
	return app.Div().Class("chat").Body(
		app.Header().Class("topbar").Body(
			components.IconChat.UI(),
			app.H1().Class("truncate grow").Text(p.session.Name(l)),
			app.If(p.Env.HasAccess(components.Operate), func() app.UI {
				return &components.ConfirmButton{
					ID: p.session.ID, Icon: components.IconTrash, Compact: true, OnConfirm: p.deleteConversation,
					Label: l.T("Delete conversation"), ConfirmLabel: l.T("Delete with its runs and files"),
				}
			}),
		),
		app.Div().Class("chat-scroll").TabIndex(0).Role("region").Aria("label", l.T("Conversation")).Body(p.renderEntries()),
		app.Div().Class("chat-footer").Body(
			app.Div().Body(components.ErrorNotice(p.errorMessage)),
			app.If(p.Env.HasAccess(components.Operate), func() app.UI {
				return &Composer{Env: p.Env, Session: p.session.ID, Squads: p.Data.Squads, Files: p.Data.Files}
			}),
		),
	)
}

func (p *Page) renderEntries() app.UI {
	l, now, linked := p.Env.Lang, time.Now(), p.Env.Query.Get(messageParam)
	if len(p.entries) == 0 {
		return components.EmptyState(components.IconChat, l.T("Nothing said yet"), l.T("Ask the advisor, or give a squad a task."))
	}
	return app.Div().Class("chat-entries").Body(
		app.Div().Class("chat-load-earlier").Body(app.If(p.earlierCursor != "", func() app.UI {
			return components.Button(components.IconUp, l.T("Earlier messages")).OnClick(func(ctx app.Context, _ app.Event) { p.loadEntries(ctx, p.earlierCursor) })
		})),
		app.Range(p.entries).Slice(func(i int) app.UI {
			entry := p.entries[i]
			run := entry.Snapshot.Run
			return &entryView{
				Env: p.Env, Entry: entry, IsLinkTarget: entry.getRunID() == linked,
				Elapsed: run.Elapsed(components.GetDisplayTime(run.Status, run.UpdatedAt, now)).Truncate(time.Second), Age: l.FormatRelativeTime(run.StartedAt, now),
			}
		}),
	)
}

func (p *Page) deleteConversation(ctx app.Context) {
	DeleteSession(ctx, p.session.ID, func(ctx app.Context, err error) {
		if p.errorMessage = api.GetErrorMessage(err); err == nil {
			ctx.Navigate("/")
		}
	})
}

// DeleteSession deletes a conversation with its runs and files.
func DeleteSession(ctx app.Context, id string, done func(app.Context, error)) {
	api.SendAsync(ctx, `mutation DeleteSession($id: ID!) { deleteSession(sessionId: $id) }`, client.Variables{"id": id},
		func(ctx app.Context, _ struct{}, err error) {
			ctx.NewAction(api.ListsChangedAction)
			done(ctx, err)
		})
}
