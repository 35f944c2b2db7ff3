// Package home is the first page: the box that starts a run, above the history
// of runs and conversations. Its filters live in the address, so the page is a
// function of its Data, which the shell reloads as runs change.
package home

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"squadwatch/shared/event"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// The parameters in the page's address.
const (
	viewParam   = "view"
	searchParam = "q"
	statusParam = "status"
	squadParam  = "squad"
	roleParam   = "role"
	// withinParam is a duration before now, and dayParam the start of a day in the reader's time zone.
	withinParam = "within"
	dayParam    = "day"
	afterParam  = "after"

	sessionsView = "conversations"
)

var (
	filterParams = []string{searchParam, statusParam, squadParam, roleParam, withinParam, dayParam}
	statuses     = []event.RunStatus{event.Running, event.Queued, event.Interrupted, event.Succeeded, event.Failed, event.Cancelled}
)

// Data is one page of runs or of conversations.
type Data struct {
	Runs     api.List[Run]         `json:"runs"`
	Sessions api.List[api.Session] `json:"sessions"`
	Squads   []api.Squad           `json:"squads"`
}

// A Run is a row of the history.
type Run struct {
	ID        string          `json:"id"`
	SessionID string          `json:"sessionId"`
	Path      string          `json:"path"`
	Title     string          `json:"title"`
	Squad     string          `json:"squad"`
	Status    event.RunStatus `json:"status"`
	CreatedAt time.Time       `json:"createdAt"`
	StartedAt time.Time       `json:"startedAt"`
	UpdatedAt time.Time       `json:"updatedAt"`
	Members   []struct {
		Role string `json:"role"`
	} `json:"members"`
	Summary struct {
		PendingApprovals int `json:"pendingApprovals"`
	} `json:"summary"`
	Usage struct {
		InputTokens  int      `json:"inputTokens"`
		OutputTokens int      `json:"outputTokens"`
		CostUSD      *float64 `json:"costUsd"`
	} `json:"usage"`
}

const (
	runsQuery = `query HistoryOfRuns($after: String, $search: String, $status: RunStatus, $squad: String, $role: String, $since: Time, $until: Time) {
		runs(after: $after, search: $search, status: $status, squad: $squad, role: $role, since: $since, until: $until) {
			nodes {
				id sessionId path title squad status createdAt startedAt updatedAt
				members { role } summary { pendingApprovals } usage { inputTokens outputTokens costUsd }
			}
			pageInfo { hasNextPage endCursor }
		}
		` + api.SquadsField + `
	}`
	sessionsQuery = `query HistoryOfSessions($after: String) {
		sessions(after: $after) { nodes { ` + api.SessionFields + ` } pageInfo { hasNextPage endCursor } }
		` + api.SquadsField + `
	}`
)

// Load reads the page of history that the address asks for.
func Load(ctx context.Context, source api.Source, env components.Env) (*Data, error) {
	param := func(name string) string { return strings.TrimSpace(env.Query.Get(name)) }
	vars := client.Variables{"after": api.NilIfEmpty(param(afterParam))}
	showSessions := param(viewParam) == sessionsView
	if showSessions && !hasFilters(env) {
		return api.RunQuery[*Data](ctx, source, sessionsQuery, vars)
	}
	vars["search"] = api.NilIfEmpty(param(searchParam))
	vars["squad"], vars["role"] = api.NilIfEmpty(param(squadParam)), api.NilIfEmpty(param(roleParam))
	if status := event.RunStatus(strings.ToUpper(param(statusParam))); slices.Contains(statuses, status) {
		vars["status"] = status
	}
	if within, err := time.ParseDuration(param(withinParam)); err == nil {
		vars["since"] = time.Now().Add(-within)
	}
	if day, err := time.Parse(time.RFC3339, param(dayParam)); err == nil {
		vars["since"], vars["until"] = day, day.AddDate(0, 0, 1)
	}
	data, err := api.RunQuery[*Data](ctx, source, runsQuery, vars)
	if err == nil && showSessions {
		data.Sessions, err = loadSessionsOfRuns(ctx, source, data.Runs)
	}
	return data, err
}

func hasFilters(env components.Env) bool { return slices.ContainsFunc(filterParams, env.Query.Has) }

// loadSessionsOfRuns reads the conversations that hold a page of runs, in the order of the runs and with their cursor.
func loadSessionsOfRuns(ctx context.Context, source api.Source, runs api.List[Run]) (api.List[api.Session], error) {
	list := api.List[api.Session]{PageInfo: runs.PageInfo}
	var names, params, fields []string
	vars := client.Variables{}
	for i, run := range runs.Nodes {
		if !slices.ContainsFunc(runs.Nodes[:i], func(newer Run) bool { return newer.SessionID == run.SessionID }) {
			name := "s" + strconv.Itoa(i)
			names, params, vars[name] = append(names, name), append(params, "$"+name+": ID!"), run.SessionID
			fields = append(fields, name+": session(id: $"+name+") { "+api.SessionFields+" }")
		}
	}
	if len(names) == 0 {
		return list, nil
	}
	found, err := api.RunQuery[map[string]*api.Session](ctx, source,
		"query SessionsOfRuns("+strings.Join(params, " ")+") { "+strings.Join(fields, " ")+" }", vars)
	for _, name := range names {
		if session := found[name]; session != nil {
			list.Nodes = append(list.Nodes, *session)
		}
	}
	return list, err
}
