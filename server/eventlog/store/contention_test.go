package store_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waitUntilTrue polls a query that returns one boolean.
func waitUntilTrue(t *testing.T, log *eventlogtest.Log, sql string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for satisfied := false; !satisfied; time.Sleep(5 * time.Millisecond) {
		requireNoError(t, log.Store.DB.Pool.QueryRow(ctx, sql).Scan(&satisfied))
	}
}

// A pausableWriter blocks while pause is write-locked.
type pausableWriter struct {
	io.Writer
	pause *sync.RWMutex
}

func (w pausableWriter) Write(data []byte) (int, error) {
	w.pause.RLock()
	defer w.pause.RUnlock()
	return w.Writer.Write(data)
}

// openPausableStore opens a store that sends nothing to the database while pause is write-locked.
func openPausableStore(t *testing.T, databaseURL string, pause *sync.RWMutex) *store.Store {
	config := eventlogtest.Must(pgconn.ParseConfig(databaseURL))(t)
	listener := eventlogtest.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(destination io.Writer, source net.Conn, peer net.Conn) {
		_, _ = io.Copy(destination, source)
		_ = peer.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			network, address := pgconn.NetworkAddress(config.Host, config.Port)
			server, err := net.Dial(network, address)
			if err != nil {
				_ = client.Close()
				continue
			}
			go forward(pausableWriter{server, pause}, client, server)
			go forward(client, server, client)
		}
	}()
	proxyURL := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database}
	s := eventlogtest.Must(store.Open(t.Context(), proxyURL.String()))(t)
	t.Cleanup(s.Close)
	return s
}

func TestPausedNodeDoesNotHoldLogHeadLock(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(ctx context.Context, s *store.Store, runID string) error{
		"Transact": func(ctx context.Context, s *store.Store, runID string) error {
			return recorder.New(s, redact.New()).Transact(ctx, store.Target{Scope: store.Unrestricted, RunID: runID}, func(tx *recorder.Tx) error { return tx.Append(eventlogtest.NewSuccessEvent()) })
		},
		"CreateRun": func(ctx context.Context, s *store.Store, _ string) error {
			_, err := recorder.New(s, redact.New()).Open(ctx, store.NewRun{Scope: store.Unrestricted, Kind: store.KindExternal}, event.Run{}, nil)
			return err
		},
		"DeleteRun": func(ctx context.Context, s *store.Store, runID string) error {
			return s.Writer.DeleteRun(ctx, store.Unrestricted, runID)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, ctx := eventlogtest.New(t), t.Context()
			var pause sync.RWMutex
			pausable, runID, otherRunID := openPausableStore(t, log.URL, &pause), log.OpenRun(), log.OpenRun()
			before := eventlogtest.Must(log.Store.Log.GetHead(ctx))(t).Position

			// The node is paused while its update of log_head waits for this transaction.
			blocker := eventlogtest.Must(log.Store.DB.Pool.Begin(ctx))(t)
			defer func() { _ = blocker.Rollback(ctx) }()
			eventlogtest.Must(blocker.Exec(ctx, `set local idle_in_transaction_session_timeout = 0; select from log_head for update`))(t)
			result := make(chan error, 1)
			go func() { result <- write(ctx, pausable, runID) }()
			waitUntilTrue(t, log, `select exists (select from pg_stat_activity
				where datname = current_database() and wait_event_type = 'Lock' and query like '%update log_head%')`)
			pause.Lock()
			resume := sync.OnceFunc(pause.Unlock)
			defer resume()
			requireNoError(t, blocker.Rollback(ctx))

			log.Append(otherRunID, eventlogtest.NewDelta("i", "x"))
			if after := eventlogtest.Must(log.Store.Log.GetHead(ctx))(t).Position; after != before+2 {
				t.Errorf("the log position is %d, expected %d: the paused node's write did not commit", after, before+2)
			}
			resume()
			requireNoError(t, <-result)
		})
	}
}

// An observedContext closes queued at the second call of Done, which Append makes once the committer has the request.
type observedContext struct {
	context.Context
	callCount int
	queued    chan struct{}
}

func (c *observedContext) Done() <-chan struct{} {
	if c.callCount++; c.callCount == 2 {
		close(c.queued)
	}
	return c.Context.Done()
}

// startAppend returns once the committer has received the request.
func startAppend(ctx context.Context, log *eventlogtest.Log, runID string, events ...event.Event) <-chan error {
	observed, result := &observedContext{Context: ctx, queued: make(chan struct{})}, make(chan error, 1)
	go func() {
		_, err := log.Recorder.Append(observed, store.Target{Scope: store.Unrestricted, RunID: runID}, events...)
		result <- err
	}()
	<-observed.queued
	return result
}

func TestLockedRunDefersOnlyItsOwnAppendsInOrder(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	lockedRunID, otherRunID, stoppingNode := log.OpenRun(), log.OpenRun(), log.OpenPeer()
	blocker := eventlogtest.Must(log.Store.DB.Pool.Begin(ctx))(t)
	defer func() { _ = blocker.Rollback(ctx) }()
	eventlogtest.Must(blocker.Exec(ctx, `set local idle_in_transaction_session_timeout = 0`))(t)
	eventlogtest.Must(blocker.Exec(ctx, `select from runs where id = $1 for no key update`, lockedRunID))(t)

	var results []<-chan error
	var expected string
	for i := range 40 {
		if i == 20 {
			if _, err := stoppingNode.Recorder.Append(ctx, store.Target{RunID: lockedRunID, Scope: store.Scope{Project: "other"}}, eventlogtest.NewSuccessEvent()); !errors.Is(err, store.ErrNoRun) {
				t.Errorf("an append from another project returned %v, expected ErrNoRun", err)
			}
			interrupted := startAppend(ctx, stoppingNode, lockedRunID, eventlogtest.NewSuccessEvent())
			stoppingNode.Store.Close()
			if err := <-interrupted; err == nil || ctx.Err() != nil {
				t.Errorf("a deferred append returned %v on Close, expected an immediate error", err)
			}
			requireNoError(t, blocker.Rollback(ctx))
		}
		text := fmt.Sprint(i, ",")
		results, expected = append(results, startAppend(ctx, log, lockedRunID, eventlogtest.NewDelta("i", text))), expected+text
		if i < 20 {
			requireNoError(t, <-startAppend(ctx, log, otherRunID, eventlogtest.NewDelta("i", text)))
		}
	}
	for _, result := range results {
		requireNoError(t, <-result)
	}
	if actual := log.FoldRun(lockedRunID).Items()[0].Text; actual != expected {
		t.Errorf("the item's text is %q, expected %q", actual, expected)
	}
}
