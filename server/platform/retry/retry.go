// Package retry provides the delays between repeated operations.
package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// NewBackoff returns delays that double from initial up to maximum, each randomized by up to a quarter.
func NewBackoff(initial, maximum time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: initial, MaxInterval: maximum, Multiplier: 2, RandomizationFactor: 0.25}
}

// Sleep blocks for duration, or until ctx ends. It reports whether the whole duration elapsed.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// Repeat calls operation immediately and then interval after each return, until ctx ends. It logs errors with description.
func Repeat(ctx context.Context, interval time.Duration, description string, operation func(context.Context) error) {
	for proceed := true; proceed; proceed = Sleep(ctx, interval) {
		if err := operation(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot "+description, "error", err)
		}
	}
}
