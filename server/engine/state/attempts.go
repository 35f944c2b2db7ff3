package state

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"squadwatch/server/engine/plan"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/db"
	"squadwatch/shared/event"
)

// An Attempt is one epoch of one step.
type Attempt struct {
	RunID  string `json:"RunID"`
	StepID string `json:"StepID"`
	Epoch  int    `json:"Epoch"`
}

// Target returns the fenced target of the attempt's events.
func (a Attempt) Target() store.Target {
	return store.Target{Scope: store.Unrestricted, RunID: a.RunID, Fence: &store.Fence{StepID: a.StepID, Epoch: a.Epoch}}
}

// ListOrphanedAttempts returns the attempts whose jobs have ended or belong to a
// dead node. It also returns those that nodeID fetched over 10 seconds ago, because only
// that node knows whether it is still executing them.
func (r *Repository) ListOrphanedAttempts(ctx context.Context, nodeID string) ([]Attempt, error) {
	return db.Collect(ctx, r.pool, pgx.RowToStructByPos[Attempt], `select run_id, step_id, epoch
		from steps left join river_job job on job.id = steps.job_id,
			lateral (select job.attempted_by[cardinality(job.attempted_by)] as owner_node) as latest
		where job_id is not null and (job.id is null or job.finalized_at is not null or job.state = 'running' and (
			not exists (select from nodes where id = owner_node and expires_at > now())
			or owner_node = $1 and job.attempted_at < now() - interval '10 seconds'))`, nodeID)
}

// CountQueuedJobs returns how many jobs wait for a worker.
func (r *Repository) CountQueuedJobs(ctx context.Context) (depth int, err error) {
	err = r.pool.QueryRow(ctx, `select count(*) from river_job where state = 'available'`).Scan(&depth)
	return depth, err
}

// maxTakeovers bounds a step's consecutive takeovers without a journal entry, as when the step crashes every node that
// executes it.
const maxTakeovers = 20

var takeoverCounter = promauto.NewCounter(prometheus.CounterOpts{Name: "squadwatch_takeovers_total", Help: "Steps that this node dispatched again after they lost their worker."})

// TakeOverStep cancels the job of the orphaned step stepID and dispatches it again, or fails the step after maxTakeovers.
func (m *Machine) TakeOverStep(ctx context.Context, tx *recorder.Tx, stepID string) error {
	steps, err := listStepsInTx(tx)
	if err != nil {
		return err
	}
	// Cancelling lets the queue delete the job of a dead node.
	if err := m.Queue.CancelJob(ctx, tx.SQL(), steps[stepID].JobID); err != nil {
		return err
	}
	if steps[stepID].TakeoverCount >= maxTakeovers {
		return m.FailStep(ctx, tx, stepID, fmt.Sprintf("the step was interrupted %d times without making progress; the server's log says why", maxTakeovers))
	}
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	if step := plan.FindStep(run.Run, stepID); step.Status == event.MemberWorking {
		logItem := NewCompleteItem(run.FindMember(step.Member).Actor(), stepID, event.Log, "Interrupted. Going on from the last finished call.")
		if err := tx.Append(logItem); err != nil {
			return err
		}
	}
	if err := incrementTakeoverCount(tx, stepID); err != nil {
		return err
	}
	takeoverCounter.Inc()
	return m.RedispatchStep(ctx, tx, stepID)
}

// LeaseDuration is how long after a node's last lease renewal other nodes take over its attempts.
const LeaseDuration = 12 * time.Second
