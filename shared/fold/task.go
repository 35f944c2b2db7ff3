package fold

import (
	"cmp"
	"time"

	"squadwatch/shared/event"
)

// A Task is a background command.
type Task struct {
	event.Task
	// OutputBytes is the size of the recorded output.
	OutputBytes int       `json:"outputBytes,omitzero"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	EndedAt     time.Time `json:"endedAt,omitzero"`
}

// OutputKey returns the key of the item that holds the task's output. The item exists once there is output.
func (t *Task) OutputKey() string { return event.NewTaskOutput(t.Actor, t.TaskID, "").ItemKey() }

// Elapsed returns how long the task has run by now, or ran if it has ended.
func (t *Task) Elapsed(now time.Time) time.Duration {
	return getElapsedTime(t.StartedAt, t.EndedAt, now)
}

// FindTask returns the background task with the id, or nil.
func (r *Run) FindTask(id string) *Task {
	return findFirst(r.Tasks, func(t *Task) bool { return t.TaskID == id })
}

// editTask returns a mutable copy of the task with id, which it adds if it is new.
func (s *State) editTask(owner event.Actor, id string) *Task {
	i, exists := s.taskIndexes[id]
	// Every item needs a member, even task output whose actor differs from the task's owner.
	if _, isMember := s.memberIndexes[owner.MemberID()]; !exists || !isMember {
		s.editMember(owner)
	}
	if exists {
		return copyOnWrite(s.Run.Tasks, i)
	}
	task := &Task{Task: event.Task{Actor: owner, TaskID: id, Status: event.TaskRunning}, StartedAt: s.Run.eventTime}
	s.taskIndexes[id] = len(s.Run.Tasks)
	s.Run.Tasks = append(s.Run.Tasks, task)
	return task
}

func (s *State) applyTask(update *event.Task) {
	task := s.editTask(update.Actor, update.TaskID)
	task.Command = cmp.Or(update.Command, task.Command)
	task.Call = cmp.Or(update.Call, task.Call)
	task.External = task.External || update.External
	task.ModelReadBytes = max(task.ModelReadBytes, update.ModelReadBytes)
	if task.Status == event.TaskRunning && update.Status != "" && update.Status != event.TaskRunning {
		task.ExitCode, task.Signal = update.ExitCode, update.Signal
		s.endTask(task, update.Status)
	}
}

func (s *State) endTask(task *Task, status event.TaskStatus) {
	task.Status, task.EndedAt = status, s.Run.eventTime
	output := event.NewTaskOutput(task.Actor, task.TaskID, "")
	s.endItems(stepRef{output.MemberID(), output.StepID}, false)
}

func (s *State) countTaskOutput(taskID string, d *event.Detail) {
	task := s.editTask(d.Actor, taskID)
	if d.Content != nil {
		task.OutputBytes = len(*d.Content)
	}
	task.OutputBytes += len(d.Delta)
}
