package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/engine/state"
	"squadwatch/server/platform/retry"
)

// A lease records that a node is alive. It has a dedicated connection, so that a busy pool cannot expire it.
type lease struct {
	pool   *pgxpool.Pool
	nodeID string
}

// renewLease sets the lease's expiry to the database's now() + duration, and deletes nodes whose leases have expired.
func (l *lease) renewLease(ctx context.Context, duration time.Duration) error {
	_, err := l.pool.Exec(ctx, `with expired as (delete from nodes where id in (
			select id from nodes where expires_at < now() and id <> $1 for update skip locked))
		insert into nodes values ($1, now() + $2) on conflict (id) do update set expires_at = excluded.expires_at`, l.nodeID, duration)
	return err
}

// releaseLease deletes the lease and closes its connection.
func (l *lease) releaseLease(ctx context.Context) error {
	defer l.pool.Close()
	_, err := l.pool.Exec(ctx, `delete from nodes where id = $1`, l.nodeID)
	return err
}

const (
	renewalInterval = 2 * time.Second
	// leaseMargin is how long before state.LeaseDuration a node cancels its own work.
	leaseMargin = 2 * time.Second
)

var errLeaseExpired = errors.New("the node could not renew its lease")

// RunLeaseLoop renews the lease until ctx ends, and cancels all work whenever the lease may have expired.
func (s *Scheduler) RunLeaseLoop(ctx context.Context) {
	expiry := time.AfterFunc(state.LeaseDuration-leaseMargin, func() { s.worker.CancelAll(errLeaseExpired) })
	defer expiry.Stop()
	for retry.Sleep(ctx, renewalInterval) {
		requestedAt := time.Now()
		renewCtx, cancel := context.WithTimeout(ctx, state.LeaseDuration/2)
		err := s.lease.renewLease(renewCtx, state.LeaseDuration)
		cancel()
		if state.LogFailure(ctx, "renew the lease", err); err == nil {
			expiry.Reset(state.LeaseDuration - leaseMargin - time.Since(requestedAt))
		}
	}
}

// ReleaseLease lets other nodes take over this node's attempts immediately.
func (s *Scheduler) ReleaseLease(ctx context.Context) error { return s.lease.releaseLease(ctx) }
