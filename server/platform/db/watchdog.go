package db

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/platform/retry"
)

// The watchdog counts ticks instead of elapsed time, so that a suspended process does not time out its connections.
const (
	watchdogInterval = time.Second
	// minInactiveTicks without a transfer make the watchdog check a connection's backend.
	minInactiveTicks = 2
	// maxFailedChecks consecutive failed checks close a connection.
	maxFailedChecks = 3
	// keepaliveTicks is the period at which an unused monitor connection is verified.
	keepaliveTicks = 10
	monitorTimeout = 2 * time.Second

	// backendIDSQL identifies a row of pg_stat_activity, even if its PID is reused after a restart or a failover.
	backendIDSQL = `concat(pid, ' ', extract(epoch from backend_start))`
)

// A watchdog closes connections on which the network has stopped delivering data.
//
// A timeout cannot distinguish those from long queries, and a proxy answers TCP
// keepalives itself. So when a response is late, the watchdog reads the backend's
// state over a separate monitor connection. If the backend is gone, or waits for
// the client while the client waits for it, the connection is stalled.
type watchdog struct {
	// ctx ends on abort, which closes every socket and fails every later dial.
	ctx   context.Context
	abort context.CancelFunc
	// stalled is true while a connection has failed its last check.
	stalled atomic.Bool

	monitorConfig *pgx.ConnConfig
	// monitor stays open, so that checks work when Postgres has no free connection slot.
	monitor *pgx.Conn

	mu      sync.Mutex
	sockets map[*socket]struct{}
}

// newWatchdog instruments config, and thereby every connection made from it or from a copy.
func newWatchdog(config *pgx.ConnConfig) *watchdog {
	w := &watchdog{sockets: map[*socket]struct{}{}}
	w.ctx, w.abort = context.WithCancel(context.Background())
	config.DialFunc = w.wrapDial(config.DialFunc)
	w.monitorConfig = config.Copy()
	config.AfterConnect, config.Tracer = w.registerConnection, queryTracer{}
	return w
}

func (w *watchdog) wrapDial(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if w.ctx.Err() != nil {
			return nil, net.ErrClosed
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(w.ctx, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		cancelClose := context.AfterFunc(w.ctx, func() { _ = conn.Close() })
		s := &socket{Conn: conn}
		s.onClose = func() {
			cancelClose()
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.sockets, s)
		}
		return s, nil
	}
}

// registerConnection queries the backend's ID, because a pooler reports a synthetic PID in the handshake.
func (w *watchdog) registerConnection(ctx context.Context, conn *pgconn.PgConn) error {
	s := getSocket(conn)
	w.mu.Lock()
	w.sockets[s] = struct{}{}
	w.mu.Unlock()
	results, err := conn.Exec(ctx, `select max(`+backendIDSQL+`) from pg_stat_get_activity(pg_backend_pid())`).ReadAll()
	if err == nil {
		s.backendID.Store(string(results[0].Rows[0][0]))
	}
	return err
}

// watchConnections returns after abort.
func (w *watchdog) watchConnections() {
	defer w.closeMonitor()
	for tick := 0; retry.Sleep(w.ctx, watchdogInterval); tick++ {
		silent := w.sampleSockets()
		if tick%keepaliveTicks == 0 || slices.ContainsFunc(silent, (*socket).isAwaitingResponse) {
			w.checkSockets(silent)
		} else {
			w.stalled.Store(false)
		}
	}
}

// sampleSockets returns the sockets that have transferred nothing for minInactiveTicks.
func (w *watchdog) sampleSockets() []*socket {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(w.sockets)), func(s *socket) bool {
		s.inactiveTicks++
		if count := s.transferCount.Load(); count != s.sampledTransferCount {
			s.sampledTransferCount, s.inactiveTicks, s.failedCheckCount = count, 0, 0
		}
		return s.inactiveTicks < minInactiveTicks
	})
}

func (w *watchdog) checkSockets(silent []*socket) {
	// If no connection to Postgres works, activeIDs is empty and every check fails.
	activeIDs, monitorErr := w.queryActiveBackends()
	var inactive []*socket
	var failedCheckCount int
	for _, s := range silent {
		if slices.Contains(activeIDs, s.getBackendID()) || s.transferCount.Load() != s.sampledTransferCount {
			s.failedCheckCount = 0
			continue
		}
		inactive = append(inactive, s)
		if s.isAwaitingResponse() {
			s.failedCheckCount++
			failedCheckCount = max(failedCheckCount, s.failedCheckCount)
		}
	}
	w.stalled.Store(failedCheckCount > 0)
	if failedCheckCount >= maxFailedChecks && w.ctx.Err() == nil {
		// Idle connections share the network path, and each would delay a request by another detection period.
		slog.Warn("database connections are stalled; reconnecting", "connectionCount", len(inactive), "postgresReachable", monitorErr == nil)
		w.closeSockets(inactive)
	}
}

// closeSockets also terminates the backends, which would otherwise keep their locks and connection slots.
func (w *watchdog) closeSockets(sockets []*socket) {
	if w.monitor != nil {
		var backendIDs []string
		for _, s := range sockets {
			backendIDs = append(backendIDs, s.getBackendID())
		}
		ctx, cancel := context.WithTimeout(w.ctx, monitorTimeout)
		defer cancel()
		_, err := w.monitor.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity where `+backendIDSQL+` = any($1)`, backendIDs)
		if err != nil {
			slog.Warn("cannot terminate the backends of stalled database connections", "error", err)
		}
	}
	for _, s := range sockets {
		_ = s.Close() // The connection's user receives the error.
	}
}

// queryActiveBackends returns the IDs of the backends that are not waiting for their clients.
func (w *watchdog) queryActiveBackends() (ids []string, err error) {
	query := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(w.ctx, timeout)
		defer cancel()
		ids, err = Collect(ctx, w.monitor, pgx.RowTo[string], `select `+backendIDSQL+` from pg_stat_activity
			where datname = current_database() and coalesce(wait_event, '') not in ('ClientRead', 'ClientWrite')`)
		if err != nil {
			w.closeMonitor()
		}
		return err
	}
	if w.monitor != nil && query(monitorTimeout) == nil {
		return ids, nil
	}
	if w.monitor, err = pgx.ConnectConfig(w.ctx, w.monitorConfig); err == nil {
		err = query(connectTimeout)
	}
	return ids, err
}

func (w *watchdog) closeMonitor() {
	if w.monitor != nil {
		_ = w.monitor.Close(w.ctx) // It is discarded in any case.
		w.monitor = nil
	}
}
