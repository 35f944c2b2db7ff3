// Package transport carries GraphQL over HTTP, server-sent events and WebSocket.
//
// gqlgen executes the operations. Unlike gqlgen's transports, these share execution: among
// identical subscriptions, the first to receive an update executes it, and the others write
// the same bytes.
package transport

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"squadwatch/server/api/auth"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	// MaxRequestBytes bounds an HTTP request's body and a WebSocket message.
	MaxRequestBytes = 16 << 20

	// pingInterval is the time between keep-alive pings on a stream.
	pingInterval = 15 * time.Second
	// writeTimeout is how long a write may block before the connection is closed. The client can resume from its cursor.
	writeTimeout = 2 * time.Minute
)

// Limits are the maximum numbers of open connections and subscriptions for one token on one node.
type Limits struct{ Connections, Subscriptions int }

// A Handler serves GraphQL. It must be wrapped in auth.IdentifyPrincipal.
type Handler struct {
	executor          Executor
	authenticator     *auth.Authenticator
	connectionQuota   *quota
	subscriptionQuota *quota

	// mu serializes beginStream and Close.
	mu              sync.Mutex
	shutdownContext context.Context
	beginShutdown   context.CancelFunc
	activeStreams   sync.WaitGroup
}

// New returns a handler for the executor.
func New(executor Executor, authenticator *auth.Authenticator, limits Limits) *Handler {
	h := &Handler{
		executor: executor, authenticator: authenticator,
		connectionQuota:   newQuota("connections", limits.Connections),
		subscriptionQuota: newQuota("subscriptions", limits.Subscriptions),
	}
	h.shutdownContext, h.beginShutdown = context.WithCancel(context.Background())
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		h.serveWebSocket(w, r)
	} else {
		h.serveHTTP(w, r)
	}
}

var errShuttingDown = apperror.New(errorcode.Unavailable, "the server is stopping; reconnect")

// Close ends every stream with errShuttingDown, which makes clients reconnect, and waits for the streams to end.
func (h *Handler) Close() {
	h.mu.Lock()
	h.beginShutdown()
	h.mu.Unlock()
	h.activeStreams.Wait()
}

// beginStream returns a context that Close cancels. If err is nil, the caller must call endStream.
func (h *Handler) beginStream(ctx context.Context) (_ context.Context, endStream context.CancelCauseFunc, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shutdownContext.Err() != nil {
		return nil, nil, errShuttingDown
	}
	h.activeStreams.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stopWatching := context.AfterFunc(h.shutdownContext, func() { cancel(errShuttingDown) })
	return ctx, func(cause error) {
		stopWatching()
		cancel(cause)
		h.activeStreams.Done()
	}, nil
}
