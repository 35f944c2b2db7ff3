package retry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackoffDoublesUpToMaximum(t *testing.T) {
	delays := NewBackoff(time.Second, 4*time.Second)
	for index, expected := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second} {
		if delay := delays.NextBackOff(); (delay - expected).Abs() > expected/4+1 {
			t.Errorf("delay %d is %s, expected %s within 25%%", index, delay, expected)
		}
	}
}

func TestSleepEndsWithContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		if !Sleep(ctx, time.Second) || Sleep(ctx, time.Hour) || time.Since(start) != time.Minute {
			t.Errorf("expected one complete sleep and one cut off at 1m, returned after %s", time.Since(start))
		}
	})
}
