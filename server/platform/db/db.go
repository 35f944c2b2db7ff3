package db

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize = 16
	connectTimeout  = 5 * time.Second
	// closeTimeout is how long Close waits before it aborts the connections.
	closeTimeout = time.Second
	// A paused node must lose its locks soon enough for another to take over.
	// The queries here are short, and compiling one takes longer than running it.
	// A sequential scan planned for a small table would stay cached while the table grows.
	sessionSettings = `set idle_in_transaction_session_timeout = '8s'; set jit = off; set enable_seqscan = off`
)

// A DB is one node's connections to Postgres, monitored for stalls and resource errors. It is safe for concurrent use.
type DB struct {
	Pool *pgxpool.Pool
	// Dedicated is a pool of one connection, for a writer that must not queue behind Pool's users.
	Dedicated *pgxpool.Pool

	watchdog  *watchdog
	resources *resourceMonitor
	// recoveryStopped is closed when watchRecovery has returned.
	recoveryStopped chan struct{}
	stopRecovery    context.CancelFunc
}

// Open connects to databaseURL and applies the migrations. ctx bounds only the call.
func Open(ctx context.Context, databaseURL string) (*DB, error) {
	config, err := parseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	d := &DB{watchdog: newWatchdog(config.ConnConfig), resources: newResourceMonitor(config.ConnConfig), recoveryStopped: make(chan struct{})}
	go d.watchdog.watchConnections()
	// Cancelling ctx must also end a start that is blocked on a stalled connection.
	defer context.AfterFunc(ctx, d.Abort)()
	if d.Pool, err = connectPool(ctx, config); err != nil {
		d.Abort()
		return nil, err
	}
	if err = checkSessions(ctx, d.Pool); err == nil {
		err = migrate(ctx, d.Pool)
	}
	if err == nil {
		d.Dedicated, err = d.NewSingleConnectionPool(ctx)
	}
	if err != nil {
		d.Abort()
		d.Pool.Close()
		return nil, err
	}
	ctx, d.stopRecovery = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(d.recoveryStopped)
		d.watchRecovery(ctx)
	}()
	return d, nil
}

// NewSingleConnectionPool returns a monitored pool of at most one connection, which the caller must close.
func (d *DB) NewSingleConnectionPool(ctx context.Context) (*pgxpool.Pool, error) {
	config := d.Pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	return pgxpool.NewWithConfig(ctx, config)
}

// Close calls waitForUsers and closes the connections, which it aborts after closeTimeout. It is idempotent.
func (d *DB) Close(waitForUsers func()) {
	defer d.Abort()
	defer time.AfterFunc(closeTimeout, d.Abort).Stop()
	d.stopRecovery()
	waitForUsers()
	<-d.recoveryStopped
	d.Dedicated.Close()
	d.Pool.Close()
}

// Abort closes every connection, so that blocked and later calls fail. Close must still be called.
func (d *DB) Abort() { d.watchdog.abort() }

func parseConfig(databaseURL string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, fmt.Errorf("the database URL is not valid: %w", err)
	}
	if !strings.Contains(databaseURL, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	return config, nil
}

func connectPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot connect to the database at %s:%d: %s",
			config.ConnConfig.Host, config.ConnConfig.Port, describeConnectError(err))
	}
	return pool, nil
}

// describeConnectError returns one line of pgx's error, which lists every address that it tried.
func describeConnectError(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Message
	}
	text := err.Error()
	return strings.TrimSpace(text[strings.LastIndex(text, ":")+1:])
}
