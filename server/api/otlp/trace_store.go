package otlp

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/db"
)

// A traceStore owns the tables traces and trace_spans.
type traceStore struct{ pool *pgxpool.Pool }

// A traceKey names an OpenTelemetry trace.
type traceKey struct{ Project, ID string }

// An openTrace is a trace that still accepts spans.
type openTrace struct {
	traceKey
	// RunID is empty until a span with an agent's work arrives.
	RunID string
	// HasRoot is set once the root span has arrived, and IsInterrupted after incompleteTimeout.
	HasRoot, IsInterrupted bool
}

// A storedSpan is an encoded span. Content is nil if the span has none or it was not loaded.
type storedSpan struct {
	ID                string
	Metadata, Content []byte
}

const traceColumns = `project, trace_id, coalesce(run_id, ''), has_root, interrupted`

func scanTrace(row pgx.CollectableRow) (t openTrace, err error) {
	err = row.Scan(&t.Project, &t.ID, &t.RunID, &t.HasRoot, &t.IsInterrupted)
	return t, err
}

// addSpans stores the new spans, merges update into the trace and returns it.
// It sets deadline to now + completeTimeout if the root span has arrived, else to now + incompleteTimeout.
func (s traceStore) addSpans(ctx context.Context, update openTrace, spans []storedSpan, completeTimeout, incompleteTimeout time.Duration) (openTrace, error) {
	var ids []string
	var metadata, contents [][]byte
	for _, span := range spans {
		ids, metadata, contents = append(ids, span.ID), append(metadata, span.Metadata), append(contents, span.Content)
	}
	rows, err := s.pool.Query(ctx, `with trace as (
			insert into traces as old (project, trace_id, run_id, has_root, deadline)
			values ($1, $2, nullif($3, ''), $4, now() + case when $4 then $5::interval else $6::interval end)
			on conflict (project, trace_id) do update set
				run_id = coalesce(excluded.run_id, old.run_id), has_root = old.has_root or $4, interrupted = false,
				deadline = now() + case when old.has_root or $4 then $5::interval else $6::interval end
			returning *
		), spans as (
			insert into trace_spans (project, trace_id, span_id, metadata, content)
			select project, trace_id, span.* from trace, unnest($7::text[], $8::bytea[], $9::bytea[]) as span
			on conflict do nothing
		) select `+traceColumns+` from trace`,
		update.Project, update.ID, update.RunID, update.HasRoot, completeTimeout, incompleteTimeout, ids, metadata, contents)
	if err != nil {
		return openTrace{}, db.ClassifyError(err)
	}
	trace, err := pgx.CollectOneRow(rows, scanTrace)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.ConstraintName == "traces_run_id_fkey" {
		return openTrace{}, store.ErrRunDeleted
	}
	return trace, db.ClassifyError(err)
}

// listSpans returns a trace's spans. Recorded spans have no content, unless includeRecorded is set.
func (s traceStore) listSpans(ctx context.Context, key traceKey, includeRecorded bool) ([]storedSpan, error) {
	return db.Collect(ctx, s.pool, pgx.RowToStructByPos[storedSpan], `select span_id, metadata, case when $3 or not recorded then content end
		from trace_spans where project = $1 and trace_id = $2`, key.Project, key.ID, includeRecorded)
}

// markSpansRecorded sets recorded for the spans ids, whose content is in the log.
func (s traceStore) markSpansRecorded(ctx context.Context, key traceKey, ids []string) error {
	_, err := s.pool.Exec(ctx, `update trace_spans set recorded = true where (project, trace_id, span_id) in (
		select project, trace_id, span_id from trace_spans
		where project = $1 and trace_id = $2 and span_id = any($3) and not recorded for update skip locked)`, key.Project, key.ID, ids)
	return err
}

// claimExpiredTraces returns traces past their deadline, and extends it by lease so that other nodes skip them.
func (s traceStore) claimExpiredTraces(ctx context.Context, lease time.Duration) ([]openTrace, error) {
	return db.Collect(ctx, s.pool, scanTrace, `update traces set deadline = now() + $1::interval where (project, trace_id) in (
		select project, trace_id from traces where deadline <= now() order by deadline limit 500 for update skip locked)
		returning `+traceColumns, lease)
}

// findTraces returns the trace with the key, if its spans are still arriving.
func (s traceStore) findTraces(ctx context.Context, key traceKey) ([]openTrace, error) {
	return db.Collect(ctx, s.pool, scanTrace, `select `+traceColumns+` from traces where project = $1 and trace_id = $2`, key.Project, db.SanitizeText(key.ID))
}

// extendDeadline sets a trace's deadline to now + timeout.
func (s traceStore) extendDeadline(ctx context.Context, key traceKey, timeout time.Duration, interrupted bool) error {
	_, err := s.pool.Exec(ctx, `update traces set deadline = now() + $3::interval, interrupted = $4 where project = $1 and trace_id = $2`,
		key.Project, key.ID, timeout, interrupted)
	return err
}

// deleteTrace deletes a trace and its spans, but not its run.
func (s traceStore) deleteTrace(ctx context.Context, key traceKey) error {
	_, err := s.pool.Exec(ctx, `delete from traces where project = $1 and trace_id = $2`, key.Project, key.ID)
	return err
}
