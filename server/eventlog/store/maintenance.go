package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
)

// maintenanceBatchSize is the maximum number of ids that one maintenance query returns.
const maintenanceBatchSize = 500

const inactiveCondition = `kind = 'EXTERNAL' and status = 'RUNNING' and recorded_at < now() - $1::interval`

// ListInactiveRuns returns up to maintenanceBatchSize running external runs without an event within timeout.
func (s *Store) ListInactiveRuns(ctx context.Context, timeout time.Duration) ([]string, error) {
	return db.Collect(ctx, s.pool, pgx.RowTo[string], `select id from runs where `+inactiveCondition+` limit $2`, timeout, maintenanceBatchSize)
}

// IsInactive reports whether the locked run satisfies the condition of ListInactiveRuns.
func (t *Tx) IsInactive(timeout time.Duration) (isInactive bool, err error) {
	err = t.sql.QueryRow(t.ctx, `select `+inactiveCondition+` from runs where id = $2`, timeout, t.runID).Scan(&isInactive)
	return isInactive, err
}

// ListExpiredRuns returns up to maintenanceBatchSize runs that are neither queued nor running and have no event within age.
func (s *Store) ListExpiredRuns(ctx context.Context, age time.Duration) ([]string, error) {
	return db.Collect(ctx, s.pool, pgx.RowTo[string], `select id from runs where status not in ('QUEUED', 'RUNNING')
		and created_at < now() - $1::interval and recorded_at < now() - $1::interval limit $2`, age, maintenanceBatchSize)
}

// ListExpired returns up to maintenanceBatchSize sessions that have no runs and no update within age.
func (s *Sessions) ListExpired(ctx context.Context, age time.Duration) ([]string, error) {
	return db.Collect(ctx, s.pool, pgx.RowTo[string], `select id from sessions
		where updated_at < now() - $1::interval and not exists (select from runs where session_id = sessions.id) limit $2`, age, maintenanceBatchSize)
}
