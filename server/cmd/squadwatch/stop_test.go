package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestStopReturnsByExitTimeoutWhenShutdownBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		start := time.Now()
		err := stopWithinTimeout(t.Context(), func(context.Context) error { <-release; return nil })
		if elapsed := time.Since(start); err != nil || elapsed != exitTimeout {
			t.Errorf("returned %v after %s, expected nil after %s", err, elapsed, exitTimeout)
		}
	})
}

func TestStopReturnsTheShutdownError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := stopWithinTimeout(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		if elapsed := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || elapsed != stopTimeout {
			t.Errorf("returned %v after %s, expected DeadlineExceeded after %s", err, elapsed, stopTimeout)
		}
	})
}
