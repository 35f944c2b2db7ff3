package feed

import (
	"slices"
	"sync"
	"sync/atomic"

	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// An Update is one message of a subscription. Subscribers at the topic's head share
// one Update, so it must not be modified, and it is not filtered by the subscriber's
// scope: Request's methods do that.
type Update struct {
	// Cursor is the cursor from which to resume after this update.
	Cursor    string
	Runs      []RunUpdate
	Deletions []Deletion
	// IsInitial marks the last page of the initial state, which is sent even if it is empty after filtering.
	IsInitial bool

	renderCache   sync.Map
	renderedBytes atomic.Int64
}

// A RunUpdate holds one run's changes in the seq range (AfterSeq, Run.Seq].
type RunUpdate struct {
	Run      *store.Run
	AfterSeq int
	// Events and Changes are both set in a live update. A catch-up sets only the one that its view sends.
	Events  []event.Event
	Changes []fold.Change
}

// A Deletion identifies a deleted run.
type Deletion struct{ RunID, Project string }

// Render returns the result of render, which it calls once for all callers with the same key.
// Errors are not cached.
func (u *Update) Render(key any, render func() ([]byte, error)) ([]byte, error) {
	value, ok := u.renderCache.Load(key)
	if !ok {
		value, _ = u.renderCache.LoadOrStore(key, new(renderCacheEntry))
	}
	entry := value.(*renderCacheEntry)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if !entry.isCached {
		rendered, err := render()
		if err != nil {
			return nil, err
		}
		entry.content, entry.isCached = rendered, true
		u.renderedBytes.Add(int64(len(rendered)))
	}
	return entry.content, nil
}

type renderCacheEntry struct {
	mu       sync.Mutex
	isCached bool
	content  []byte
}

// hasOnlyTextDeltas reports whether every event only appends text to an existing item.
func (u *RunUpdate) hasOnlyTextDeltas() bool {
	return len(u.Events) > 0 && !slices.ContainsFunc(u.Events, func(e event.Event) bool {
		detail := e.Detail
		return detail == nil || detail.FirstSeq == e.Seq || detail.Tool != nil || detail.EndsItem()
	})
}
