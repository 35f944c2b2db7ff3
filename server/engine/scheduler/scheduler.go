// Package scheduler delivers steps to nodes through River, and detects dead nodes through leases.
package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/platform/db"
)

// A Worker executes attempts on this node.
type Worker interface {
	// RunAttempt returns when the attempt has ended.
	RunAttempt(state.Attempt)
	IsRunning(state.Attempt) bool
	CancelAll(cause error)
	// WithConnectionSlot calls query while it holds one of the database connections reserved for steps.
	WithConnectionSlot(query func() error) error
}

// A Scheduler is one node's River client and lease. It implements state.Queue.
type Scheduler struct {
	nodeID   string
	database *db.DB
	jobs     *river.Client[pgx.Tx]

	// Start sets these fields.
	stateMachine *state.Machine
	worker       Worker
	lease        *lease
}

// stepJob is the River job of one attempt.
type stepJob struct{ state.Attempt }

func (stepJob) Kind() string { return "squad_step" }

const jobPollInterval = 100 * time.Millisecond

var queueDepth = promauto.NewGauge(prometheus.GaugeOpts{Name: "squadwatch_queue_depth", Help: "Steps that are ready and wait for a worker, on all nodes."})

// New returns a scheduler that can enqueue jobs. After Start it runs up to maxWorkers at once.
func New(database *db.DB, nodeID string, maxWorkers int) (*Scheduler, error) {
	s := &Scheduler{nodeID: nodeID, database: database}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.handleJob))
	var err error
	s.jobs, err = river.NewClient(riverpgxv5.New(database.Pool), &river.Config{
		ID: nodeID, Workers: workers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}},
		// TakeOverOrphans retries steps, and the run's time limit bounds them.
		MaxAttempts: 1, JobTimeout: -1,
		// Polling avoids a second LISTEN connection.
		PollOnly: true, FetchPollInterval: jobPollInterval, FetchCooldown: jobPollInterval,
		Logger: slog.New(warningFilter{slog.Default().Handler()}),
	})
	return s, err
}

// warningFilter drops River's messages below slog.LevelWarn.
type warningFilter struct{ slog.Handler }

func (warningFilter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

// Start acquires the lease and passes jobs to worker until Stop. If it succeeds, the caller must call ReleaseLease.
func (s *Scheduler) Start(ctx context.Context, machine *state.Machine, worker Worker) error {
	pool, err := s.database.NewSingleConnectionPool(ctx)
	if err != nil {
		return err
	}
	s.stateMachine, s.worker, s.lease = machine, worker, &lease{pool: pool, nodeID: s.nodeID}
	if err = s.lease.renewLease(ctx, state.LeaseDuration); err == nil {
		err = s.jobs.Start(context.WithoutCancel(ctx))
	}
	if err != nil {
		pool.Close()
	}
	return err
}

// Stop stops fetching jobs, and waits for the running ones until ctx ends.
func (s *Scheduler) Stop(ctx context.Context) error { return s.jobs.Stop(ctx) }

// Enqueue implements state.Queue.
func (s *Scheduler) Enqueue(ctx context.Context, tx pgx.Tx, attempt state.Attempt) (jobID int64, err error) {
	inserted, err := s.jobs.InsertTx(ctx, tx, stepJob{attempt}, nil)
	if err != nil {
		return 0, err
	}
	return inserted.Job.ID, nil
}

// CancelJob implements state.Queue.
func (s *Scheduler) CancelJob(ctx context.Context, tx pgx.Tx, jobID int64) error {
	if _, err := s.jobs.JobCancelTx(ctx, tx, jobID); !errors.Is(err, river.ErrNotFound) {
		return err
	}
	return nil
}

// handleJob runs the job's attempt, or requeues it if another node has the run's background tasks.
func (s *Scheduler) handleJob(ctx context.Context, job *river.Job[stepJob]) error {
	var isOnOtherNode bool
	err := s.worker.WithConnectionSlot(func() (err error) {
		isOnOtherNode, err = s.stateMachine.Repository.HasTasksOnOtherNode(ctx, job.Args.RunID, s.nodeID)
		return err
	})
	switch {
	case err != nil:
		state.LogFailure(ctx, "start a step", err) // TakeOverOrphans dispatches it again.
	case isOnOtherNode:
		return river.JobSnooze(0)
	default:
		s.worker.RunAttempt(job.Args.Attempt)
	}
	return nil
}

// TakeOverOrphans dispatches again the steps that no worker is executing. Every node calls it.
func (s *Scheduler) TakeOverOrphans(ctx context.Context) error {
	orphans, err := s.stateMachine.Repository.ListOrphanedAttempts(ctx, s.nodeID)
	for _, attempt := range orphans {
		if !s.worker.IsRunning(attempt) {
			takeOver := func(tx *recorder.Tx) error { return s.stateMachine.TakeOverStep(ctx, tx, attempt.StepID) }
			state.LogFailure(ctx, "take over a step", s.stateMachine.Recorder.Transact(ctx, attempt.Target(), takeOver))
		}
	}
	return err
}

// MeasureQueue updates the queue depth metric.
func (s *Scheduler) MeasureQueue(ctx context.Context) error {
	depth, err := s.stateMachine.Repository.CountQueuedJobs(ctx)
	if err == nil {
		queueDepth.Set(float64(depth))
	}
	return err
}
