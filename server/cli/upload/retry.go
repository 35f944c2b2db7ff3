package upload

import (
	"context"
	"errors"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/retry"
	"squadwatch/shared/errorcode"
)

const (
	requestTimeout = time.Minute
	initialBackoff = 50 * time.Millisecond
	maxBackoff     = time.Second
)

var errServerTimeout = apperror.New(errorcode.Unavailable, "timed out waiting for the Squadwatch server")

// retryRequest calls request until it returns nil or a non-retryable error, or has failed for
// longer than RetryTimeout. The timeout restarts at each failure while isTimeoutEnabled returns false.
func (r *Uploader) retryRequest(ctx context.Context, isTimeoutEnabled func() bool, request func(context.Context) error) error {
	backoff := retry.NewBackoff(initialBackoff, maxBackoff)
	var deadline time.Time
	for {
		requestCtx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errServerTimeout)
		err := request(requestCtx)
		cancel()
		if ctx.Err() != nil || !isRetryable(err) {
			return err
		}
		if deadline.IsZero() {
			r.emitWarning("%v; retrying", err)
		}
		if deadline.IsZero() || !isTimeoutEnabled() {
			deadline = time.Now().Add(r.RetryTimeout)
		}
		if time.Now().After(deadline) {
			return err
		}
		if !retry.Sleep(ctx, backoff.NextBackOff()) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// retryWithTimeout is retryRequest with the timeout always enabled.
func (r *Uploader) retryWithTimeout(ctx context.Context, request func(context.Context) error) error {
	return r.retryRequest(ctx, func() bool { return true }, request)
}

// isRetryable reports whether err has the code Unavailable, or Internal, which a node returns during shutdown.
func isRetryable(err error) bool {
	appErr, ok := errors.AsType[*apperror.Error](err)
	return ok && (appErr.Code == errorcode.Unavailable || appErr.Code == errorcode.Internal)
}
