package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
)

const (
	// checkpointInterval is the least number of events between two checkpoints.
	checkpointInterval = 250
	// These bound one transaction.
	maxProjectionRows  = 5000
	maxProjectionBytes = 2 << 20

	// Between passes the projector sleeps idleFactor times as long as it worked, so
	// that a busy node spends its time on appends and projects in larger steps.
	idleFactor  = 4
	minIdleTime = 2 * time.Second
	maxIdleTime = 5 * time.Second
)

func (p *Projector) runLoop(ctx context.Context) {
	for idleTime := minIdleTime; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleTime):
		}
		start := time.Now()
		if err := p.ProjectAll(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "projections are behind", "error", err)
		}
		idleTime = min(max(idleFactor*time.Since(start), minIdleTime), maxIdleTime)
	}
}

// ProjectAll brings every projection up to the log's present end. Nodes may do so at once.
// A run that fails is named in the error and retried by later calls; it does not delay other runs.
func (p *Projector) ProjectAll(ctx context.Context) error {
	var from, to int64
	err := p.pool.QueryRow(ctx, `select projection_offset.position, log_head.position from projection_offset, log_head`).Scan(&from, &to)
	if err != nil {
		return err
	}
	ranges, err := db.Collect(ctx, p.pool, pgx.RowToStructByPos[SeqRange], `select run_id, 0, seq from projection_retries where retry_at <= now()`)
	if err != nil {
		return err
	}
	retryCount := len(ranges)
	if from < to {
		added, err := p.log.listRanges(ctx, Unrestricted, from, to)
		if err != nil {
			return err
		}
		ranges = append(ranges, added...)
	}
	var failures error
	for i, seqRange := range ranges {
		if failure := p.projectRun(ctx, seqRange.RunID, seqRange.LastSeq); failure != nil && !errors.Is(failure, ErrNoRun) {
			failures = errors.Join(failures, fmt.Errorf("cannot project run %s up to seq %d: %w", seqRange.RunID, seqRange.LastSeq, failure))
			err = p.scheduleRetry(ctx, seqRange)
		} else if i < retryCount {
			_, err = p.pool.Exec(ctx, `delete from projection_retries where run_id = $1 and seq <= $2`, seqRange.RunID, seqRange.LastSeq)
		}
		if err != nil {
			return errors.Join(failures, err)
		}
	}
	if from < to {
		_, err = p.pool.Exec(ctx, `update projection_offset set position = greatest(position, $1)`, to)
	}
	return errors.Join(failures, err)
}

// scheduleRetry records that span failed. The first retry is due immediately.
func (p *Projector) scheduleRetry(ctx context.Context, seqRange SeqRange) error {
	_, err := p.pool.Exec(ctx, `insert into projection_retries as retry (run_id, seq, failure_count)
		select run_id, $2, 1 from run_states where run_id = $1
		on conflict (run_id) do update set seq = greatest(retry.seq, excluded.seq),
			failure_count = retry.failure_count + 1, retry_at = `+db.BuildRetryTimeSQL("retry.failure_count"), seqRange.RunID, seqRange.LastSeq)
	return err
}

// tryProjectRun is project for a reader, which folds the events itself if projecting fails.
// It returns only ErrNoRun and the errors of ctx. Project logs and retries other failures.
func (p *Projector) tryProjectRun(ctx context.Context, runID string, seq int) error {
	if err := p.projectRun(ctx, runID, seq); errors.Is(err, ErrNoRun) {
		return err
	}
	return ctx.Err()
}

// projectRun brings one run's projections up to seq at least.
func (p *Projector) projectRun(ctx context.Context, runID string, seq int) error {
	// A projection that a crash loses is made again, so its commit need not wait for the disk.
	asyncCommit := pgx.TxOptions{BeginQuery: `begin; set local synchronous_commit = off`}
	for projectedSeq := 0; projectedSeq < seq; {
		err := pgx.BeginTxFunc(ctx, p.pool, asyncCommit, func(tx pgx.Tx) (err error) {
			projectedSeq, err = projectBatch(ctx, tx, runID, seq)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// projectBacklog projects the runs with new events whose project equals each of scopeProject and
// filterProject that is not empty. Runs that fail are left to ProjectAll.
func (p *Projector) projectBacklog(ctx context.Context, scopeProject, filterProject string) error {
	ranges, err := db.Collect(ctx, p.pool, pgx.RowToStructByPos[SeqRange], `select run_id, 0, max(last_seq) from (
			select run_id, last_seq from log where position > (select position from projection_offset)
			and $1 in ('', project) and $2 in ('', project) and events is not null offset 0) as added
		group by run_id having max(last_seq) > (select seq from run_states where run_id = added.run_id)`,
		scopeProject, db.SanitizeText(filterProject))
	if err != nil {
		return err
	}
	for _, seqRange := range ranges {
		if err := p.tryProjectRun(ctx, seqRange.RunID, seqRange.LastSeq); err != nil && !errors.Is(err, ErrNoRun) {
			return err
		}
	}
	return nil
}
