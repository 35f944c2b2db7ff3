package terminal

import (
	"context"
	"io"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// streamQuery selects only what a token confined to a role may see.
const streamQuery = `subscription($runId: ID, $role: String, $categories: [Category!], $recent: Int, $after: String) {
	processItems(runId: $runId, role: $role, categories: $categories, recent: $recent, after: $after) {
		cursor
		changes { delta replace item { key role stepId category status title tool { name status input output } run { id title } } }
	}
}`

// A Filter selects the items of a stream. The zero value is every item of running and future runs.
type Filter struct {
	RunID      string
	Role       string
	Categories []string
	Recent     int
	After      string
}

type itemChange struct {
	// Cursor is set on the last change of a message, since resuming from it skips the whole message.
	Cursor  string `json:"cursor,omitempty"`
	Delta   string `json:"delta"`
	Replace bool   `json:"replace"`
	Item    item   `json:"item"`
}

type item struct {
	Key      string          `json:"key"`
	Role     string          `json:"role"`
	StepID   string          `json:"stepId"`
	Category event.Category  `json:"category"`
	Status   fold.ItemStatus `json:"status"`
	Title    string          `json:"title,omitempty"`
	Tool     *event.Tool     `json:"tool,omitzero"`
	Run      struct {
		ID    string `json:"id"`
		Title string `json:"title"`
	} `json:"run"`
}

type streamMessage struct {
	ProcessItems struct {
		Cursor  string
		Changes []itemChange
	}
}

func (f Filter) subscribe(ctx context.Context, c *client.Client, onChanges func([]itemChange), onDisconnect func(error)) error {
	return client.Subscription[streamMessage]{
		Query: streamQuery,
		Vars: func() client.Variables {
			vars := client.Variables{"categories": f.Categories, "recent": f.Recent}
			for name, value := range map[string]string{"runId": f.RunID, "role": f.Role, "after": f.After} {
				if value != "" {
					vars[name] = value
				}
			}
			return vars
		},
		OnMessage: func(b streamMessage) error {
			changes := b.ProcessItems.Changes
			if f.After = b.ProcessItems.Cursor; len(changes) > 0 {
				changes[len(changes)-1].Cursor = f.After
			}
			onChanges(changes)
			return nil
		},
		OnDisconnect: onDisconnect,
	}.Follow(ctx, c)
}

// StreamJSON prints each change to the items as a line of JSON, until the context or the filter's run ends.
func StreamJSON(ctx context.Context, c *client.Client, filter Filter, out io.Writer) error {
	return filter.subscribe(ctx, c, func(changes []itemChange) {
		for _, change := range changes {
			safetext.PrintJSON(out, change)
		}
	}, nil)
}

// Stream prints the items' text as it grows, until the context or the filter's run ends.
func Stream(ctx context.Context, c *client.Client, filter Filter, out io.Writer) error {
	t := &multiplexer{screen: newScreen(out), openBlocks: map[string]*block{}}
	defer t.flushBlocks("")
	return filter.subscribe(ctx, c, t.applyChanges, func(error) { t.flushBlocks(t.applyStyle(yellow, disconnectNotice)) })
}
