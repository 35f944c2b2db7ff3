package transport

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"

	"squadwatch/server/api/auth"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	// endpointURL is never resolved: the fixture's client dials a pipeListener.
	endpointURL = "http://squadwatch.test/graphql"
	adminToken  = "admin-token"
	// tokenIDHeader authenticates a request as a READ token whose id is the header's value.
	tokenIDHeader     = "X-Test-Token-Id"
	subscriptionQuery = "subscription { cursor }"
	queryResult       = `{"data":{"ok":true}}`
)

var defaultLimits = Limits{Connections: 10, Subscriptions: 10}

// A fakeExecutor resolves every query and mutation to queryResult, and every subscription to its updates' cursors.
// The field "forbidden" fails in Prepare, and the field "panic" panics during execution.
type fakeExecutor struct {
	subscriptions chan *fakeSubscription
	renderCount   atomic.Int64
}

// A fakeSubscription replaces the feed for one subscriber.
type fakeSubscription struct {
	ctx     context.Context
	updates chan *feed.Update
	result  chan error
}

func (*fakeExecutor) Prepare(ctx context.Context, request *Request) (context.Context, *graphql.OperationContext, gqlerror.List) {
	document, err := parser.ParseQuery(&ast.Source{Input: request.Query})
	if err != nil {
		return ctx, nil, gqlerror.List{gqlerror.Wrap(apperror.New(errorcode.Invalid, "syntax error"))}
	}
	if strings.Contains(request.Query, "forbidden") {
		return ctx, nil, gqlerror.List{gqlerror.Wrap(apperror.New(errorcode.Forbidden, "forbidden field"))}
	}
	return ctx, &graphql.OperationContext{RawQuery: request.Query, Doc: document, Operation: document.Operations[0]}, nil
}

func (e *fakeExecutor) DispatchOperation(ctx context.Context, operation *graphql.OperationContext) (graphql.ResponseHandler, context.Context) {
	if strings.Contains(operation.RawQuery, "panic") {
		panic("resolver panic")
	}
	if operation.Operation.Operation != ast.Subscription {
		return graphql.OneShot(&graphql.Response{Data: []byte(`{"ok":true}`)}), ctx
	}
	cursors := Subscribe(ctx, e.followFeed, func(update *feed.Update) (string, bool) { return update.Cursor, update.Cursor != "" })
	return func(context.Context) *graphql.Response {
		e.renderCount.Add(1)
		return &graphql.Response{Data: fmt.Appendf(nil, `{"cursor":%q}`, <-cursors)}
	}, ctx
}

func (*fakeExecutor) DispatchError(_ context.Context, errs gqlerror.List) *graphql.Response {
	appError := apperror.FromError(errs[0])
	return &graphql.Response{Errors: gqlerror.List{{Message: appError.Message, Extensions: map[string]any{"code": appError.Code}}}}
}

func (e *fakeExecutor) followFeed(ctx context.Context, send feed.SendFunc) error {
	subscription := &fakeSubscription{ctx: ctx, updates: make(chan *feed.Update), result: make(chan error)}
	e.subscriptions <- subscription
	for {
		select {
		case update := <-subscription.updates:
			if err := send(update); err != nil {
				return err
			}
		case err := <-subscription.result:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A pipeListener accepts unbuffered in-memory connections, so a write blocks as soon as the peer stops reading.
type pipeListener struct {
	conns     chan net.Conn
	closeOnce sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.closeOnce.Do(func() { close(l.conns) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

func (l *pipeListener) DialContext(context.Context, string, string) (net.Conn, error) {
	clientConn, serverConn := net.Pipe()
	l.conns <- serverConn
	return clientConn, nil
}

// A fixture is a Handler behind an HTTP server, with a client.
type fixture struct {
	*testing.T
	handler  *Handler
	executor *fakeExecutor
	client   *http.Client
}

// runWithFixture calls test inside a synctest bubble, which fails if a goroutine leaks.
func runWithFixture(t *testing.T, limits Limits, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		authenticator := auth.New(nil, adminToken) // The admin token needs no database.
		executor := &fakeExecutor{subscriptions: make(chan *fakeSubscription, 16)}
		handler := New(executor, authenticator, limits)
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if tokenID := r.Header.Get(tokenIDHeader); tokenID != "" {
				r = r.WithContext(auth.WithPrincipal(r.Context(), &auth.Principal{TokenID: tokenID, Access: auth.Read, Project: tokenID}))
			}
			handler.ServeHTTP(w, r)
		})}
		listener := &pipeListener{conns: make(chan net.Conn)}
		go func() { _ = server.Serve(listener) }() // It returns ErrServerClosed.
		t.Cleanup(func() {
			handler.Close()
			_ = server.Close()
			authenticator.Close()
		})
		test(&fixture{t, handler, executor, &http.Client{Transport: &http.Transport{DialContext: listener.DialContext, DisableKeepAlives: true}}})
	})
}

// awaitSubscription returns the next subscription that the executor starts.
func (f *fixture) awaitSubscription() *fakeSubscription { return <-f.executor.subscriptions }

// assertEqual stops the test if actual differs from expected.
func (f *fixture) assertEqual[T comparable](name string, actual, expected T) {
	f.Helper()
	if actual != expected {
		f.Fatalf("%s = %v, expected %v", name, actual, expected)
	}
}

// assertContains stops the test if text does not contain substring.
func (f *fixture) assertContains(text, substring string) {
	f.Helper()
	if !strings.Contains(text, substring) {
		f.Fatalf("got %q, expected it to contain %q", text, substring)
	}
}

// publishCursor delivers an update that has cursor.
func (s *fakeSubscription) publishCursor(cursor string) { s.updates <- &feed.Update{Cursor: cursor} }

// isCanceled reports whether the subscription's context is done, once all goroutines are blocked.
func (s *fakeSubscription) isCanceled() bool {
	synctest.Wait()
	return s.ctx.Err() != nil
}

func formatCursorResult(cursor string) string { return `{"data":{"cursor":"` + cursor + `"}}` }
