package runpage

import (
	"context"
	"time"
)

// A remoteResource caches a server response, which is refetched when the run's seq changes.
type remoteResource[T any] struct {
	key                string
	value              T
	loadError          string
	isReady, isLoading bool
	seq                int
	fetchedAt          time.Time
}

const refreshInterval = 2 * time.Second

// ensureLoaded calls fetch unless a request is in progress or the cached value for key is up to date.
func (r *remoteResource[T]) ensureLoaded(state *pageState, key string, fetch func(context.Context) (T, error)) {
	run := state.liveModel.Run()
	isUpToDate := r.key == key && r.isReady && (r.seq == run.Seq || !run.Status.Ended() && time.Since(r.fetchedAt) < refreshInterval)
	if isUpToDate || r.isLoading {
		return
	}
	r.isLoading = true
	go func() {
		value, err := fetch(state.mountContext)
		state.dispatchUpdate(func() {
			if *r = (remoteResource[T]{key: key, value: value, isReady: true, seq: run.Seq, fetchedAt: time.Now()}); err != nil {
				r.loadError = state.describeError(err)
			}
		})
	}()
}

// invalidate makes the next ensureLoaded call fetch again.
func (r *remoteResource[T]) invalidate() { r.seq, r.fetchedAt = 0, time.Time{} }
