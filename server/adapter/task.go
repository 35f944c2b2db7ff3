package adapter

import (
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

// A Task is a background command. Only the output that the model read is available.
type Task struct {
	owner          *Member
	id             string
	PrivatePath    string
	ended          bool
	modelReadBytes int
	outputTracker  prefixTracker
}

// StartTask returns the running task with id. If there is none, it starts one for the open call callID.
func (m *Member) StartTask(id, callID string) *Task {
	s := m.source
	if existing := s.Tasks[id]; existing != nil && !existing.ended {
		return existing
	}
	t := &Task{owner: m, id: s.makeID(id)}
	// Programs reuse process ids, and each sub-agent's file has its own.
	if s.subAgentID != "" {
		t.id = SanitizeID(s.subAgentID+"/"+t.id, "")
	}
	if !s.MarkUnique("task", t.id) {
		t.id = SanitizeID(t.id+s.makeID(""), "")
	}
	s.Tasks[strings.Clone(id)] = t
	start := &event.Task{Actor: m.Actor, TaskID: t.id, Status: event.TaskRunning, External: true}
	if c := m.Calls[callID]; c != nil {
		start.Command, start.Call, t.PrivatePath = commandOf(gjson.Parse(c.Input)), m.MakeCallRef(callID), c.PrivatePath
	}
	s.AddEvent(event.Event{Task: start})
	return t
}

// AppendOutput appends text, which the model read, to the task's output.
func (t *Task) AppendOutput(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	output := event.NewTaskOutput(t.owner.Actor, t.id, redact.FilterToolOutput(t.PrivatePath, text))
	output.Done = t.ended
	t.owner.source.AddEvent(event.Event{Detail: output})
	t.modelReadBytes += len(output.Delta)
	t.owner.source.AddEvent(event.Event{Task: &event.Task{Actor: t.owner.Actor, TaskID: t.id, ModelReadBytes: t.modelReadBytes}})
}

// UpdateOutput appends the new part of text, the task's cumulative output.
func (t *Task) UpdateOutput(text string) {
	if text = strings.Trim(text, "\n"); text == "" {
		return
	}
	added, extends := t.outputTracker.computeDelta(t.owner.source.seed, text)
	if !extends {
		added = "\n" + added
	}
	t.AppendOutput(added)
}

// End emits the task's final status, once.
func (t *Task) End(status event.TaskStatus, exitCode *int) {
	if !t.ended {
		t.ended = true
		t.owner.source.AddEvent(event.Event{Task: &event.Task{Actor: t.owner.Actor, TaskID: t.id, Status: status, ExitCode: exitCode}})
	}
}
