package upload

import (
	"context"
	"errors"
	"testing"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

func TestRetryRepeatsOnlyRetryableErrors(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		for code, expectedCount := range map[errorcode.Code]int{errorcode.Unavailable: 2, errorcode.Internal: 2, errorcode.Forbidden: 1, errorcode.Invalid: 1} {
			callCount := 0
			err := f.uploader.retryWithTimeout(t.Context(), func(context.Context) error {
				if callCount++; callCount == 1 {
					return apperror.New(code, "request failed")
				}
				return nil
			})
			if callCount != expectedCount || (err == nil) != (expectedCount == 2) {
				t.Errorf("code %s: %d calls and error %v, expected %d calls", code, callCount, err, expectedCount)
			}
		}
	})
}

func TestRetryTimesOutBlockedRequests(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		start := time.Now()
		err := f.uploader.retryWithTimeout(t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return context.Cause(ctx)
		})
		if elapsed := time.Since(start); !errors.Is(err, errServerTimeout) || elapsed.Truncate(time.Second) != 2*requestTimeout {
			t.Errorf("error %v after %v, expected errServerTimeout after two requests", err, elapsed)
		}
	})
}
