package state

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/db"
)

// Limits bound the total usage of a run's members and sub-agents.
type Limits struct {
	// Turns counts model calls.
	Turns  int `yaml:"turns"`
	Tokens int `yaml:"tokens"`
	// Time is active time, which advances only while a node executes a step of the run.
	Time time.Duration `yaml:"time"`
}

// An Execution is the private data of a run that this server executes.
type Execution struct {
	Limits
	EncryptedRequest []byte
}

// execForRun runs a statement whose first parameter is the run's id.
func execForRun(tx *recorder.Tx, sql string, args ...any) error {
	_, err := tx.SQL().Exec(tx.Context(), sql, append([]any{tx.RunID()}, args...)...)
	return err
}

// AddExecution stores the execution of a new run.
func AddExecution(tx *recorder.Tx, e Execution) error {
	return execForRun(tx, `insert into executions (run_id, request, max_turns, max_tokens, max_time) values ($1, $2, $3, $4, $5)`,
		e.EncryptedRequest, e.Turns, e.Tokens, e.Time)
}

// GetExecution returns a run's execution, or ErrNoRun.
func (r *Repository) GetExecution(ctx context.Context, runID string) (Execution, error) {
	executions, err := db.Collect(ctx, r.pool, pgx.RowToStructByPos[Execution],
		`select max_turns, max_tokens, max_time, request from executions where run_id = $1`, runID)
	switch {
	case err != nil:
		return Execution{}, err
	case len(executions) == 0:
		return Execution{}, store.ErrNoRun
	}
	return executions[0], nil
}

// ConsumeTurn counts one model call, unless the run has reached max_turns.
func (r *Repository) ConsumeTurn(ctx context.Context, runID string) (granted bool, err error) {
	result, err := r.pool.Exec(ctx, `update executions set turns = turns + 1 where run_id = $1 and turns < max_turns`, runID)
	return result.RowsAffected() > 0, err
}

// AddActiveTime adds up to period to the active time of runIDs, excluding time that another node has added. It returns the
// runs that have reached max_time.
func (r *Repository) AddActiveTime(ctx context.Context, runIDs []string, period time.Duration) ([]string, error) {
	return db.Collect(ctx, r.pool, pgx.RowTo[string], `with updated as (
			update executions set active_time = active_time + least(greatest(now() - active_time_updated_at, '0'), $2), active_time_updated_at = now()
			where run_id in (select run_id from executions where run_id = any($1) for no key update skip locked)
			returning run_id, active_time >= max_time as exceeded)
		select run_id from updated where exceeded`, runIDs, period)
}

// A Step is the private data of a step. Its state is in the log.
type Step struct {
	ID    string
	Epoch int
	// JobID is the River job assigned to this epoch, or 0.
	JobID         int64
	TakeoverCount int
	// EncryptedOutput is nil until the step has finished.
	EncryptedSpec, EncryptedOutput []byte
}

// listStepsInTx returns the run's steps by id.
func listStepsInTx(tx *recorder.Tx) (map[string]Step, error) {
	return readSteps(tx.Context(), tx.SQL(), tx.RunID(), "null::bytea")
}

// ListSteps returns a run's steps by id. EncryptedOutput is loaded only if withOutputs is set.
func (r *Repository) ListSteps(ctx context.Context, runID string, withOutputs bool) (map[string]Step, error) {
	if withOutputs {
		return readSteps(ctx, r.pool, runID, "output")
	}
	return readSteps(ctx, r.pool, runID, "null::bytea")
}

func readSteps(ctx context.Context, sql db.Querier, runID, outputColumn string) (map[string]Step, error) {
	rows, err := db.Collect(ctx, sql, pgx.RowToStructByPos[Step],
		`select step_id, epoch, coalesce(job_id, 0), takeover_count, encrypted_spec, `+outputColumn+` from steps where run_id = $1 and encrypted_spec is not null`, runID)
	steps := make(map[string]Step, len(rows))
	for _, step := range rows {
		steps[step.ID] = step
	}
	return steps, err
}

// insertStep stores a new step without a job.
func insertStep(tx *recorder.Tx, id string, encryptedSpec []byte) error {
	return execForRun(tx, `insert into steps (run_id, step_id, encrypted_spec) values ($1, $2, $3)`, id, encryptedSpec)
}

// assignStep assigns jobID to the step's current epoch.
func assignStep(tx *recorder.Tx, id string, jobID int64) error {
	return execForRun(tx, `update steps set job_id = $3 where run_id = $1 and step_id = $2`, id, jobID)
}

// ReleaseStep increments the step's epoch, which fences its worker, and clears its job.
func ReleaseStep(tx *recorder.Tx, id string) error {
	return execForRun(tx, `update steps set job_id = null, epoch = epoch + 1 where run_id = $1 and step_id = $2`, id)
}

// incrementTakeoverCount increments the step's takeover count, which its next journal entry resets.
func incrementTakeoverCount(tx *recorder.Tx, id string) error {
	return execForRun(tx, `update steps set takeover_count = takeover_count + 1 where run_id = $1 and step_id = $2`, id)
}

// SetStepOutput stores the step's encrypted output.
func SetStepOutput(tx *recorder.Tx, id string, output []byte) error {
	return execForRun(tx, `update steps set output = $3 where run_id = $1 and step_id = $2`, id, output)
}

// endExecution releases the run's steps and tasks, and deletes its journals unless keepJournals is set.
func endExecution(tx *recorder.Tx, keepJournals bool) error {
	return execForRun(tx, `with released as (update steps set job_id = null, epoch = epoch + 1 where run_id = $1 and job_id is not null),
			deleted as (delete from task_hosts where run_id = $1)
		delete from journals where run_id = $1 and not $2`, keepJournals)
}
