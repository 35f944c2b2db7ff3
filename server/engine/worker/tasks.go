package worker

import (
	"context"
	"fmt"
	"sync"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
)

// Tasks records the events of this node's background tasks.
type Tasks struct {
	worker *Worker

	mu      sync.Mutex
	streams map[state.TaskRef]*recorder.Stream
}

// recordEvent records an event of a background task. A task outlives the attempt that started it, so it has a separate
// stream and fence.
func (t *Tasks) recordEvent(runID string, taskEvent event.Event) {
	ref, change := state.TaskRef{RunID: runID}, taskEvent.Task
	if change != nil {
		ref.TaskID = change.TaskID
	} else {
		ref.TaskID, _ = event.ParseTaskStepID(taskEvent.Detail.StepID)
	}
	t.mu.Lock()
	stream := t.streams[ref]
	t.mu.Unlock()
	switch {
	case stream == nil && change != nil && change.Status == event.TaskRunning:
		t.registerTask(ref, taskEvent)
	case stream == nil:
		_, err := t.worker.Recorder.Append(t.worker.RecordContext, store.Target{Scope: store.Unrestricted, RunID: runID}, taskEvent)
		state.LogFailure(t.worker.RecordContext, "record a task", err)
	case change == nil || change.Status == "" || change.Status == event.TaskRunning:
		stream.Emit(taskEvent)
	default:
		stream.Emit(taskEvent)
		state.LogFailure(t.worker.RecordContext, "record a task's end", stream.Close())
		// ReleaseOrphanedTasks then unregisters the task.
		t.mu.Lock()
		delete(t.streams, ref)
		t.mu.Unlock()
	}
}

// registerTask records a task's start on this node. A task that can no longer be recorded is killed.
func (t *Tasks) registerTask(ref state.TaskRef, start event.Event) {
	stream := t.worker.Recorder.Stream(t.worker.RecordContext, ref.Target())
	t.mu.Lock()
	t.streams[ref] = stream
	t.mu.Unlock()
	context.AfterFunc(stream.Context(), func() {
		_ = t.worker.Shell.KillTask(t.worker.RecordContext, ref.RunID, ref.TaskID) // The task has usually exited already.
	})
	err := t.worker.Recorder.Transact(t.worker.RecordContext, store.Target{Scope: store.Unrestricted, RunID: ref.RunID}, func(tx *recorder.Tx) error {
		if err := state.RegisterTask(tx, ref.TaskID, t.worker.NodeID); err != nil {
			return err
		}
		return tx.Append(start)
	})
	if state.LogFailure(t.worker.RecordContext, "record a task's start", err); err != nil {
		_ = stream.Close() // The stream has no buffered events.
	}
}

// ReleaseOrphanedTasks calls ReleaseTask for the tasks of dead nodes, and for this node's tasks that have no open stream.
func (t *Tasks) ReleaseOrphanedTasks(ctx context.Context) error {
	orphans, err := t.worker.Machine.Repository.ListOrphanedTasks(ctx, t.worker.NodeID)
	for _, ref := range orphans {
		t.mu.Lock()
		isLocal := t.streams[ref] != nil
		t.mu.Unlock()
		if !isLocal {
			state.LogFailure(ctx, "release a task", t.worker.Recorder.Transact(ctx, store.Target{Scope: store.Unrestricted, RunID: ref.RunID}, func(tx *recorder.Tx) error { return t.ReleaseTask(tx, ref.TaskID) }))
		}
	}
	return err
}

// ReleaseTask unregisters a task that no node runs, and marks it lost if its status is still running. It posts the exit
// notice to the owning member unless this node's shell manager will.
func (t *Tasks) ReleaseTask(tx *recorder.Tx, taskID string) error {
	if err := state.UnregisterTask(tx, taskID); err != nil {
		return err
	}
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	task := run.FindTask(taskID)
	message := fmt.Sprintf("Background task %s ended with the server that ran it. Start it again if you still need it.", taskID)
	switch {
	case task == nil:
	case task.Status == event.TaskRunning:
		if err := tx.Append(event.Event{Task: &event.Task{Actor: task.Actor, TaskID: taskID, Status: event.TaskLost}}); err != nil {
			return err
		}
		return t.worker.Machine.PostMessages(tx, task.MemberID(), message)
	case task.Status == event.TaskKilled && t.worker.WorkContext.Err() != nil:
		return t.worker.Machine.PostMessages(tx, task.MemberID(), message)
	case len(t.worker.listAttempts(run.ID)) == 0:
		return t.worker.Machine.PostMessages(tx, task.MemberID(), t.worker.Shell.TakeKillNotices(run.ID, task.MemberID())...)
	}
	return nil
}
