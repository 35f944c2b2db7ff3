package shell

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/randomid"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/event"
)

// maxReadBytes is the limit of one task_output result. The remainder is returned by later calls.
const maxReadBytes = 48 << 10

// A task is a job that outlives the tool call that started it.
type task struct {
	*job
	id      string
	owner   event.Actor
	command string
	emit    func(event.Event)
	// isExitReported is set once the exit status has been sent to the owner's model.
	isExitReported atomic.Bool

	mu sync.Mutex
	// readOffsets holds each member's offset in the output, by member ID, so that members read independently.
	readOffsets map[string]int
}

func (m *Manager) startTask(ctx context.Context, options ToolOptions, call loop.Call, command sandbox.Command) (*task, error) {
	t := &task{
		id: "task-" + randomid.New(8), owner: call.Actor, command: command.Script,
		emit: options.Emit, readOffsets: map[string]int{},
	}
	emit := redact.FilterToolStream(redact.FindPrivateFileInScript(command.Script), func(text string) {
		t.emit(event.Event{Detail: event.NewTaskOutput(t.owner, t.id, text)})
	})
	var jobCtx context.Context
	t.job, jobCtx = newJob(context.WithoutCancel(ctx), taskHeadBytes, emit)
	unregister, err := m.registerJob(ctx, options.RunID, t.job, t)
	if err != nil {
		t.cancel(nil)
		return nil, err
	}
	t.emitUpdate(event.Task{Command: t.command, Status: event.TaskRunning, Call: &call.Ref})
	go func() {
		defer unregister()
		t.runCommand(jobCtx, command, m.sandbox.GetTimeout(true))
		switch {
		case t.result.startErr != nil:
			t.emitUpdate(event.Task{Status: event.TaskLost})
		case t.result.Signal != "":
			t.emitUpdate(event.Task{Status: event.TaskKilled, Signal: t.result.Signal})
		default:
			t.emitUpdate(event.Task{Status: event.TaskExited, ExitCode: &t.result.Code})
		}
	}()
	return t, nil
}

func (t *task) emitUpdate(change event.Task) {
	change.Actor, change.TaskID = t.owner, t.id
	t.emit(event.Event{Task: &change})
}

// formatLabel returns the first line of the command, truncated to 80 bytes.
func (t *task) formatLabel() string {
	line, _, _ := strings.Cut(t.command, "\n")
	return event.TruncateEnd(line, 80)
}

// waitForExit returns when the task has ended, timeout has elapsed or ctx is done.
func (t *task) waitForExit(ctx context.Context, timeout time.Duration) error {
	select {
	case <-t.done:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// readOutput returns the output after the read offset of memberID and a status line, and advances the offset.
func (t *task) readOutput(memberID string, skipToEnd bool) (text, status string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The status is read before the output, so that a task is never reported as ended while output can still arrive.
	status = t.reportStatus(memberID)
	readOffset := t.readOffsets[memberID]
	fullText := t.output.getText()
	if skipToEnd || len(fullText)-readOffset < maxReadBytes {
		fullText = t.output.flushTail()
	}
	unread := fullText[readOffset:]
	if skipToEnd {
		tail := takeTailLines(unread, maxReadBytes)
		text, readOffset = formatOmissionNote(len(unread)-len(tail))+tail, len(fullText)
	} else {
		text = takeHeadLines(unread, maxReadBytes)
		readOffset += len(text)
	}
	if readOffset > t.readOffsets[memberID] {
		t.readOffsets[memberID] = readOffset
		t.emitUpdate(event.Task{ModelReadBytes: readOffset})
	}
	switch {
	case readOffset < len(fullText):
		status += fmt.Sprintf(" %d more bytes are unread.", len(fullText)-readOffset)
	case text == "":
		status += " There is no new output."
	}
	return text, status
}

// reportStatus returns the task's status as a sentence for member's model. It sets isExitReported if the task has ended
// and member is its owner.
func (t *task) reportStatus(member string) string {
	if !t.hasEnded() {
		return fmt.Sprintf("Task %s is running.", t.id)
	}
	if member == t.owner.MemberID() {
		t.isExitReported.Store(true)
	}
	return fmt.Sprintf("Task %s %s.", t.id, t.result)
}
