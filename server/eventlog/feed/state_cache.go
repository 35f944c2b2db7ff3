package feed

import (
	"context"
	"errors"
	"maps"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A cachedRun is evicted after maxCacheIdleTime without events, or above maxCachedItems open items. It is reloaded on demand.
const (
	maxCacheIdleTime = time.Minute
	maxCachedItems   = 1000
)

// A stateCache folds log rows for a topic. It caches only active runs and their open items.
type stateCache struct {
	store            *store.Store
	runs             map[string]*cachedRun
	lastEvictionTime time.Time
}

type cachedRun struct {
	run         *store.Run
	state       *fold.State
	lastUseTime time.Time
	// hasAllOpenItems is true if state contains every open item of the run. It stays true, since no item reopens.
	hasAllOpenItems bool
}

func newStateCache(s *store.Store, initialRun *store.Run) *stateCache {
	cache := &stateCache{store: s, runs: map[string]*cachedRun{}, lastEvictionTime: time.Now()}
	if initialRun != nil {
		cache.runs[initialRun.ID] = &cachedRun{run: initialRun, state: fold.Resume(initialRun.Run)}
	}
	return cache
}

// foldRows folds rows into one Update. After an error the stateCache must be discarded.
func (c *stateCache) foldRows(ctx context.Context, rows []store.LogRow) (*Update, error) {
	update := new(Update)
	var runIDs []string
	events := map[string][]event.Event{}
	for _, row := range rows {
		if row.IsDeletion() {
			update.Deletions = append(update.Deletions, Deletion{row.RunID, row.Project})
			delete(c.runs, row.RunID)
			continue
		}
		if events[row.RunID] == nil {
			runIDs = append(runIDs, row.RunID)
		}
		var err error
		if events[row.RunID], err = row.AppendEvents(events[row.RunID]); err != nil {
			return nil, err
		}
	}
	for _, runID := range runIDs {
		runUpdate, err := c.foldRun(ctx, runID, events[runID])
		if errors.Is(err, store.ErrNoRun) {
			continue // The run's deletion is a later row of the log.
		}
		if err != nil {
			return nil, err
		}
		update.Runs = append(update.Runs, runUpdate)
	}
	if time.Since(c.lastEvictionTime) > maxCacheIdleTime {
		maps.DeleteFunc(c.runs, func(_ string, cached *cachedRun) bool { return cached.lastUseTime.Before(c.lastEvictionTime) })
		c.lastEvictionTime = time.Now()
	}
	return update, nil
}

func (c *stateCache) foldRun(ctx context.Context, runID string, events []event.Event) (RunUpdate, error) {
	afterSeq := events[0].Seq - 1
	cached := c.runs[runID]
	if cached == nil {
		run, err := c.store.GetRunAt(ctx, runID, afterSeq)
		if err != nil {
			return RunUpdate{}, err
		}
		cached = &cachedRun{run: run, state: fold.Resume(run.Run)}
		c.runs[runID] = cached
	}
	needsOpenItems := !cached.hasAllOpenItems && fold.AnyEndsItems(events)
	if err := c.store.LoadItems(ctx, cached.state, events, needsOpenItems); err != nil {
		return RunUpdate{}, err
	}
	cached.hasAllOpenItems = cached.hasAllOpenItems || needsOpenItems
	changes := cached.state.Fold(events...)
	for _, change := range changes {
		if change.Item.Status != fold.ItemStreaming {
			cached.state.UnloadItem(change.Item.Key)
		}
	}
	cached.run, cached.lastUseTime = cached.run.WithState(cached.state.Run), time.Now()
	if cached.run.Status.Ended() || cached.state.ItemCount() > maxCachedItems {
		delete(c.runs, runID)
	}
	return RunUpdate{Run: cached.run, AfterSeq: afterSeq, Events: events, Changes: changes}, nil
}
