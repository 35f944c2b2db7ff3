// Package loading serializes the run page's requests. It does not use the DOM.
package loading

import (
	"context"
	"time"
)

const requestTimeout = 30 * time.Second

// A Requester tracks one request at a time. Its methods must be called on the UI goroutine.
type Requester struct {
	// Dispatch runs update on the UI goroutine.
	Dispatch func(update func())
	// Backoff returns the retry delay after failureCount consecutive failures.
	Backoff func(failureCount int) time.Duration

	isBusy       bool
	failureCount int
}

// IsBusy reports whether a request or the backoff after a failure is in progress.
func (r *Requester) IsBusy() bool { return r.isBusy }

// FailureCount returns the number of consecutive failed requests.
func (r *Requester) FailureCount() int { return r.failureCount }

// StartRequest calls fetch with requestTimeout in a new goroutine, then dispatches onResult or onError.
func (r *Requester) StartRequest[T any](ctx context.Context, fetch func(context.Context) (T, error), onResult func(T), onError func(error)) {
	r.isBusy = true
	go func() {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		value, err := fetch(ctx)
		r.Dispatch(func() {
			if err == nil {
				r.isBusy, r.failureCount = false, 0
				onResult(value)
				return
			}
			r.failureCount++
			onError(err)
			time.AfterFunc(r.Backoff(r.failureCount), func() { r.Dispatch(func() { r.isBusy = false }) })
		})
	}()
}
