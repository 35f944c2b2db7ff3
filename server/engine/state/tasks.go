package state

import (
	"context"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/db"
)

// A TaskRef names a background task.
type TaskRef struct{ RunID, TaskID string }

// Target returns the fenced target of the task's events, which is valid from RegisterTask until UnregisterTask.
func (r TaskRef) Target() store.Target {
	return store.Target{Scope: store.Unrestricted, RunID: r.RunID, Fence: &store.Fence{StepID: getTaskFenceID(r.TaskID)}}
}

// getTaskFenceID returns the id of a row in steps that has no encrypted_spec and only fences taskID.
func getTaskFenceID(taskID string) string { return "task:" + taskID }

// RegisterTask records that the task runs on nodeID.
func RegisterTask(tx *recorder.Tx, taskID, nodeID string) error {
	return execForRun(tx, `with fence as (insert into steps (run_id, step_id) values ($1, $4)),
			assigned as (update executions set task_node = $3 where run_id = $1)
		insert into task_hosts values ($1, $2, $3)`, taskID, nodeID, getTaskFenceID(taskID))
}

// HasTasksOnOtherNode reports whether the run's tasks, running or ended, are on a live node other than nodeID.
func (r *Repository) HasTasksOnOtherNode(ctx context.Context, runID, nodeID string) (isOnOtherNode bool, err error) {
	err = r.pool.QueryRow(ctx, `select exists (select from executions join nodes on id = task_node
		where run_id = $1 and id <> $2 and expires_at > now())`, runID, nodeID).Scan(&isOnOtherNode)
	return isOnOtherNode, err
}

// UnregisterTask deletes the task's host row and fence.
func UnregisterTask(tx *recorder.Tx, taskID string) error {
	return execForRun(tx, `with fence as (delete from steps where run_id = $1 and step_id = $3)
		delete from task_hosts where run_id = $1 and task_id = $2`, taskID, getTaskFenceID(taskID))
}

// RequestTaskKill asks the task's node to kill it, and reports whether that node is alive.
func RequestTaskKill(tx *recorder.Tx, taskID string) (isNodeAlive bool, err error) {
	updated, err := tx.SQL().Exec(tx.Context(), `update task_hosts set kill_requested = true where run_id = $1 and task_id = $2
		and exists (select from nodes where id = node_id and expires_at > now())`, tx.RunID(), taskID)
	return updated.RowsAffected() > 0, err
}

// ListTasksToKill returns the ids of a run's tasks that the node has been asked to kill.
func (r *Repository) ListTasksToKill(ctx context.Context, runID, nodeID string) ([]string, error) {
	return db.Collect(ctx, r.pool, pgx.RowTo[string], `select task_id from task_hosts where run_id = $1 and node_id = $2 and kill_requested`, runID, nodeID)
}

// ListOrphanedTasks returns the tasks of dead nodes, and those of nodeID, which the caller must check itself.
func (r *Repository) ListOrphanedTasks(ctx context.Context, nodeID string) ([]TaskRef, error) {
	return db.Collect(ctx, r.pool, pgx.RowToStructByPos[TaskRef], `select run_id, task_id from task_hosts
		where node_id = $1 or not exists (select from nodes where id = node_id and expires_at > now())`, nodeID)
}
