package ui

import (
	"context"
	"slices"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// BuildPath is the route that returns the server's Boot.Build.
const BuildPath = "/static/build"

// minRefreshInterval is the minimum interval between two reloads of the lists.
const minRefreshInterval = time.Second

// runActivity is the shell's list of sessions and active runs.
type runActivity struct {
	recentSessions []api.Session
	// activeRuns holds the runs that have not ended, by id.
	activeRuns map[string]runChange
	// needsRefresh is set when the lists must be reloaded, and isThrottled during minRefreshInterval.
	needsRefresh, isThrottled bool
}

type runChange struct {
	ID, SessionID string
	Status        event.RunStatus
	Summary       struct{ PendingApprovals int }
}

// LoadRecentSessions reads the sessions that the sidebar lists.
func LoadRecentSessions(ctx context.Context, source api.Source) ([]api.Session, error) {
	found, err := api.RunQuery[struct{ Sessions api.List[api.Session] }](ctx, source,
		`query Recent { sessions(first: 30) { nodes { `+api.SessionFields+` } } }`, nil)
	return found.Sessions.Nodes, err
}

// watchConnection reloads the page when its login has ended, or when the server it finds is another build.
func (r *Root) watchConnection(ctx app.Context) {
	client.WatchState(func(state client.State) {
		ctx.Dispatch(func(app.Context) { r.connection = state })
		switch state {
		case client.SignedOut:
			ctx.Reload()
		case client.Live:
			ctx.Async(func() {
				if build, err := client.Fetch(ctx, client.Request{Path: BuildPath}); err == nil && string(build) != r.build {
					ctx.Reload()
				}
			})
		case client.Connecting, client.Reconnecting:
		}
	})
}

func (r *Root) watchRuns(ctx app.Context) {
	r.activeRuns = map[string]runChange{}
	api.WatchRuns(api.RunFilter{Chat: true}, `id sessionId status summary { pendingApprovals }`, func(batch api.RunChanges[runChange]) {
		ctx.Dispatch(func(ctx app.Context) { r.applyRunChanges(ctx, batch.Runs, batch.DeletedRunIDs) })
	}, func(err error) { app.Log("run changes ended:", err) })
	ctx.Handle(api.ListsChangedAction, func(ctx app.Context, _ app.Action) { r.refreshLists(ctx) })
	components.AddEventListener(ctx, components.Document(), "visibilitychange", func(app.Event) { ctx.Dispatch(r.refreshLists) })
}

func (r *Root) applyRunChanges(ctx app.Context, changed []runChange, deleted []string) {
	for _, run := range changed {
		r.activeRuns[run.ID] = run
		if run.Status.Ended() {
			delete(r.activeRuns, run.ID)
			if run.ID == r.env.Route.Run {
				r.cacheRun()
			}
		}
	}
	for _, id := range deleted {
		delete(r.activeRuns, id)
		components.GetHostAPI().Call("deleteSavedRun", id)
	}
	if slices.Contains(deleted, r.env.Route.Run) {
		r.view = View{Missing: true}
	}
	// The squad page shows neither list, and leaving it refreshes them.
	if r.view.Run == nil {
		r.refreshLists(ctx)
	}
}

// refreshLists reloads the sidebar's sessions and the history, now or as soon as minRefreshInterval allows.
func (r *Root) refreshLists(ctx app.Context) {
	if r.needsRefresh = true; r.isThrottled || components.IsTabHidden() {
		return
	}
	r.needsRefresh, r.isThrottled = false, true
	env, currentHome := r.env, r.view.Home
	ctx.Async(func() {
		recent, err := LoadRecentSessions(ctx, api.QueryRemote)
		var view View
		if currentHome != nil {
			view = Load(ctx, api.QueryRemote, env)
		}
		ctx.Dispatch(func(app.Context) {
			if err == nil {
				r.recentSessions = recent
			}
			if view.Home != nil && r.view.Home == currentHome {
				r.view = view
			}
		})
		ctx.After(minRefreshInterval, func(ctx app.Context) {
			if r.isThrottled = false; r.needsRefresh || client.IsTemporary(err) {
				r.refreshLists(ctx)
			}
		})
	})
}
