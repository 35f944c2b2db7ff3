package transport

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"squadwatch/server/api/reqbody"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

// serveSSE implements the graphql-sse protocol in distinct connections mode. If errs is not nil,
// it sends errs instead of executing operation. It returns an error only if it has written nothing.
func (h *Handler) serveSSE(ctx context.Context, w http.ResponseWriter, operation *graphql.OperationContext, errs gqlerror.List, body *reqbody.Body) error {
	for _, tokenQuota := range []*quota{h.connectionQuota, h.subscriptionQuota} {
		release, err := tokenQuota.acquire(ctx)
		if err != nil {
			return err
		}
		defer release()
	}
	ctx, endStream, err := h.beginStream(ctx)
	if err != nil {
		return err
	}
	defer endStream(nil)

	writer := newSSEWriter(ctx, w)
	defer writer.close()
	if errs == nil {
		err := h.streamResults(ctx, operation, body, func(result []byte) error { return writer.writeEvent("event: next\ndata: %s\n\n", result) })
		if mustReconnect(ctx, err) {
			// A stream that ends without a "complete" event makes the client reconnect.
			_ = writer.writeEvent(": %s\n\n", []byte("reconnect"))
			return nil
		}
		if err != nil {
			errs = h.presentError(ctx, resolveCause(ctx, err))
		}
	}
	if errs != nil {
		_ = writer.writeEvent("event: next\ndata: %s\n\n", encodeResponse(&graphql.Response{Errors: errs})) // The next write fails too.
	}
	_ = writer.writeEvent("event: complete\ndata:%s\n\n", nil) // The stream ends whether or not this succeeds.
	return nil
}

// resolveCause returns ctx's cause if ctx is done, and otherwise the classified err.
func resolveCause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return db.ClassifyError(err)
}

// mustReconnect reports whether an operation ended with a transient failure of this node.
func mustReconnect(ctx context.Context, err error) bool {
	return err != nil && apperror.HasCode(resolveCause(ctx, err), errorcode.Unavailable)
}

// An sseWriter writes an event stream, and a ping comment every pingInterval.
type sseWriter struct {
	mu           sync.Mutex
	ctx          context.Context
	response     http.ResponseWriter
	controller   *http.ResponseController
	pingTimer    *time.Timer
	stopWatching func() bool
	closed       bool
}

func newSSEWriter(ctx context.Context, w http.ResponseWriter) *sseWriter {
	w.Header().Set("Content-Type", mediaTypeEventStream+"; charset=utf-8")
	w.Header().Set("X-Accel-Buffering", "no")
	writer := &sseWriter{ctx: ctx, response: w, controller: http.NewResponseController(w)}
	// When ctx is done, a blocked write times out after closeTimeout.
	writer.stopWatching = context.AfterFunc(ctx, func() { _ = writer.controller.SetWriteDeadline(time.Now().Add(closeTimeout)) })
	writer.pingTimer = time.AfterFunc(pingInterval, writer.sendPing)
	writer.pingTimer.Reset(0) // The first ping flushes the response headers.
	return writer
}

// sendPing writes a ping comment, unless another write is in progress, and schedules the next one.
func (writer *sseWriter) sendPing() {
	if writer.mu.TryLock() {
		defer writer.mu.Unlock()
		if writer.writeEventLocked(": %s\n\n", []byte("ping")) != nil {
			return
		}
	}
	writer.pingTimer.Reset(pingInterval)
}

func (writer *sseWriter) writeEvent(format string, data []byte) error {
	writer.mu.Lock()
	defer writer.mu.Unlock()
	return writer.writeEventLocked(format, data)
}

func (writer *sseWriter) writeEventLocked(format string, data []byte) error {
	if writer.closed {
		return context.Canceled
	}
	_ = writer.controller.SetWriteDeadline(time.Now().Add(writeTimeout)) // It fails only if the write does.
	if writer.ctx.Err() != nil {
		_ = writer.controller.SetWriteDeadline(time.Now().Add(closeTimeout))
	}
	_, err := fmt.Fprintf(writer.response, format, data)
	if err == nil {
		err = writer.controller.Flush()
	}
	writer.closed = err != nil
	return err
}

func (writer *sseWriter) close() {
	writer.mu.Lock()
	defer writer.mu.Unlock()
	writer.closed = true
	writer.pingTimer.Stop()
	writer.stopWatching()
}
