package loading

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimeoutBacksOffAndSuccessResetsFailureCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		updates, start := make(chan func()), time.Now()
		r := &Requester{
			Dispatch: func(update func()) { updates <- update },
			Backoff:  func(failureCount int) time.Duration { return time.Duration(failureCount) * time.Second },
		}
		assertNextUpdate := func(elapsed time.Duration, isBusy bool, failureCount int) {
			t.Helper()
			(<-updates)()
			if time.Since(start) != elapsed || r.IsBusy() != isBusy || r.FailureCount() != failureCount {
				t.Errorf("elapsed, isBusy, failureCount = %v, %v, %d; expected %v, %v, %d",
					time.Since(start), r.IsBusy(), r.FailureCount(), elapsed, isBusy, failureCount)
			}
		}
		var result int
		var requestErr error
		onResult, onError := func(value int) { result = value }, func(err error) { requestErr = err }

		r.StartRequest(t.Context(), func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }, onResult, onError)
		assertNextUpdate(requestTimeout, true, 1)
		assertNextUpdate(requestTimeout+time.Second, false, 1)
		r.StartRequest(t.Context(), func(context.Context) (int, error) { return 7, nil }, onResult, onError)
		assertNextUpdate(requestTimeout+time.Second, false, 0)
		if result != 7 || !errors.Is(requestErr, context.DeadlineExceeded) {
			t.Errorf("result, requestErr = %d, %v; expected 7, DeadlineExceeded", result, requestErr)
		}
	})
}
