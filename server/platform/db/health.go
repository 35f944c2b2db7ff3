package db

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/randomid"
	"squadwatch/server/platform/retry"
	"squadwatch/shared/errorcode"
)

const (
	recoveryProbeInterval = 2 * time.Second
	recoveryProbeTimeout  = 10 * time.Second
)

var errStalled = apperror.New(errorcode.Unavailable, "the database does not answer on open connections; reconnecting")

// CheckHealth returns nil if the database is usable, and otherwise an Unavailable problem that names the cause.
func (d *DB) CheckHealth(ctx context.Context) error {
	pingErr := d.Pool.Ping(ctx)
	switch fault := d.resources.fault.Load(); {
	case fault != nil:
		return ClassifyError(fault)
	case d.watchdog.stalled.Load():
		return errStalled
	case pingErr == nil:
		return nil
	}
	if cause := apperror.FromError(ClassifyError(pingErr)); cause.Code != errorcode.Internal {
		return apperror.New(errorcode.Unavailable, "%s", cause.Message)
	}
	return apperror.New(errorcode.Unavailable, "the database does not answer")
}

// A resourceMonitor records the last of resourceErrors that any connection received, until a write probe succeeds.
// A ping cannot replace it: reads, and writes to allocated pages, succeed on a full disk.
type resourceMonitor struct {
	fault atomic.Pointer[pgconn.PgError]
}

// newResourceMonitor instruments config, and thereby every connection made from it or from a copy.
func newResourceMonitor(config *pgx.ConnConfig) *resourceMonitor {
	m := new(resourceMonitor)
	keepOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		if resourceErrors[err.Code] != nil {
			if previous := m.fault.Swap(err); previous == nil {
				slog.Error("the database rejects requests", "sqlstate", err.Code, "error", err.Message)
			}
		}
		// A session on a demoted primary stays read-only, whereas a new one can reach the current primary.
		return err.Code != sqlStateReadOnly && keepOpen(conn, err)
	}
	return m
}

// watchRecovery clears the fault after an interval without a new one and a successful probe. It returns when ctx ends.
func (d *DB) watchRecovery(ctx context.Context) {
	for {
		fault := d.resources.fault.Load()
		if !retry.Sleep(ctx, recoveryProbeInterval) {
			return
		}
		if fault == nil || d.resources.fault.Load() != fault || d.probeWrite(ctx) != nil {
			continue
		}
		if fault.Code == sqlStateReadOnly {
			d.Pool.Reset()
			d.Dedicated.Reset()
		}
		if d.resources.fault.CompareAndSwap(fault, nil) {
			slog.Info("the database accepts requests again")
		}
	}
}

// probeWrite opens a connection and allocates about 1 MiB in a transaction that is never committed.
func (d *DB) probeWrite(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryProbeTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, d.Pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `begin; create unlogged table `+pgx.Identifier{"write_probe_" + randomid.New(16)}.Sanitize()+
		` as select repeat('x', 1024) from generate_series(1, 1024); rollback`)
	return errors.Join(err, conn.Close(ctx))
}
