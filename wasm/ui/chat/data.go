// Package chat is a session's page: a conversation with the advisor, in which
// runs appear as cards, and the box in which messages and tasks are written.
package chat

import (
	"context"
	"slices"

	"squadwatch/shared/fold"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// Data is what the page shows before it goes live.
type Data struct {
	Session api.Session `json:"session"`
	// Entries are oldest first, and Earlier is the cursor of those before them.
	Entries       []Entry     `json:"entries"`
	EarlierCursor string      `json:"earlier,omitempty"`
	Files         []File      `json:"files"`
	Squads        []api.Squad `json:"squads"`
}

// An Entry is a chat turn or a run. Only a turn has items.
type Entry struct {
	Kind     string        `json:"kind"`
	Snapshot fold.Snapshot `json:"snapshot"`
}

func (e Entry) getRunID() string { return e.Snapshot.Run.ID }
func (e Entry) isTurn() bool     { return e.Kind == "CHAT" }

func findEntryIndex(entries []Entry, id string) int {
	return slices.IndexFunc(entries, func(e Entry) bool { return e.getRunID() == id })
}

// A File is attached to a session.
type File struct {
	Path string `json:"path"`
	Size int    `json:"size"`
	URL  string `json:"url"`
}

const (
	// messageParam names the entry that a deep link points at.
	messageParam = "m"
	// maxPages bounds how far back a deep link is looked for.
	maxPages = 40

	entryFields = `kind snapshot(window: {last: 30, members: ["advisor"], categories: [AGENT_THOUGHT, STEP_OUTPUT]})`
	filesField  = `files(first: 500) { nodes { path size url } }`
	pageQuery   = `query Conversation($id: ID!, $after: String) {
		session(id: $id) {
			` + api.SessionFields + ` ` + filesField + `
			runs(first: 25, after: $after) { nodes { ` + entryFields + ` } pageInfo { hasNextPage endCursor } }
		}
		` + api.SquadsField + `
	}`
)

// Load reads a session's newest entries, and goes back as far as the one that the address links to.
func Load(ctx context.Context, source api.Source, env components.Env) (*Data, error) {
	data, err := loadPage(ctx, source, env.Route.Session, "")
	if err != nil {
		return nil, err
	}
	linked := env.Query.Get(messageParam)
	for pages := 1; linked != "" && findEntryIndex(data.Entries, linked) < 0 && data.EarlierCursor != "" && pages < maxPages; pages++ {
		older, err := loadPage(ctx, source, env.Route.Session, data.EarlierCursor)
		if err != nil {
			return nil, err
		}
		data.Entries, data.EarlierCursor = append(older.Entries, data.Entries...), older.EarlierCursor
	}
	return data, nil
}

func loadPage(ctx context.Context, source api.Source, session, after string) (*Data, error) {
	found, err := api.RunQuery[struct {
		Session *struct {
			api.Session
			Files api.List[File]
			Runs  api.List[Entry]
		}
		Squads []api.Squad
	}](ctx, source, pageQuery, client.Variables{"id": session, "after": api.NilIfEmpty(after)})
	if err != nil {
		return nil, err
	}
	s := found.Session
	if s == nil {
		return nil, api.ErrNotFound
	}
	slices.Reverse(s.Runs.Nodes)
	return &Data{Session: s.Session, Entries: s.Runs.Nodes, EarlierCursor: s.Runs.NextCursor(), Files: s.Files.Nodes, Squads: found.Squads}, nil
}
