// Package shell provides the shell, task_output and task_kill tools, and tracks the commands on this node. It has no
// storage: task output is emitted as events, so users read it without advancing a model's read offset.
package shell

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// The limits of background tasks per run and node.
const (
	maxRunningTasks = 256
	maxTasksPerRun  = 1000
)

// ToolOptions configures a member's shell tools for one run.
type ToolOptions struct {
	RunID     string
	Workspace string
	// AllowNetwork is true if the squad allows every command to use the network.
	AllowNetwork bool
	// Emit records an event of a background task. It is called from any goroutine,
	// also after the step has ended, but not after EndRun or StopAll has returned.
	Emit func(event.Event)
}

// A Manager tracks the commands of one node. It is safe for concurrent use.
type Manager struct {
	sandbox    *sandbox.Sandbox
	scratchDir string

	mu   sync.Mutex
	runs map[string]*runState
}

// A runState holds one run's commands on this node.
type runState struct {
	environment *sandbox.RunEnvironment
	runningJobs map[*job]bool
	// tasks is in start order.
	tasks []*task
}

// NewManager returns a manager that keeps each run's home directory under scratchDir until the run ends.
func NewManager(commandSandbox *sandbox.Sandbox, scratchDir string) *Manager {
	return &Manager{sandbox: commandSandbox, scratchDir: scratchDir, runs: map[string]*runState{}}
}

// IsSandboxed reports whether commands run in the sandbox. If not, each one requires approval.
func (m *Manager) IsSandboxed() bool { return m.sandbox.ProbeError() == nil }

// KillTask terminates a task at a user's request, and returns after its last event has been emitted. It does nothing if the
// task has ended, and returns a NotFound error if the task is not on this node.
func (m *Manager) KillTask(ctx context.Context, runID, taskID string) error {
	for _, t := range m.listTasks(runID) {
		if t.id == taskID {
			return t.killAndWait(ctx, reasonUserKill)
		}
	}
	return apperror.New(errorcode.NotFound, "task not found")
}

// TakeKillNotices returns a sentence for each killed task of memberID whose exit has not been reported to the model. Each is
// returned once; the caller sends them with the next model call.
func (m *Manager) TakeKillNotices(runID, memberID string) []string {
	var notices []string
	for _, t := range m.listTasks(runID) {
		if t.owner.MemberID() == memberID && t.hasEnded() && t.result.Signal != "" && !t.isExitReported.Swap(true) {
			notices = append(notices, fmt.Sprintf("Background task %s (%s) %s.", t.id, t.formatLabel(), t.result))
		}
	}
	return notices
}

// ListRunIDs returns the ids of the runs that have used the shell here since their last EndRun.
func (m *Manager) ListRunIDs() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.runs))
}

// EndRun kills the run's commands, waits for their last events, and deletes its home directory. The caller must first
// cancel the run's steps, which could otherwise start more commands.
func (m *Manager) EndRun(runID string) {
	m.stopRuns(reasonRunEnded, runID)
	if err := workspace.Directory(m.getScratchPath(runID)).Remove(); err != nil {
		slog.Warn("could not delete the run's home directory", "run", runID, "error", err)
	}
}

// StopAll kills every command and waits for their last events, when the node stops or has lost its lease.
func (m *Manager) StopAll() { m.stopRuns(reasonNodeStopped, m.ListRunIDs()...) }

func (m *Manager) stopRuns(reason killReason, runIDs ...string) {
	var jobs []*job
	m.mu.Lock()
	for _, id := range runIDs {
		if r := m.runs[id]; r != nil {
			jobs = slices.AppendSeq(jobs, maps.Keys(r.runningJobs))
		}
	}
	m.mu.Unlock()
	for _, j := range jobs {
		j.cancel(reason)
	}
	for _, j := range jobs {
		<-j.done
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range runIDs {
		if r := m.runs[id]; r != nil && len(r.runningJobs) == 0 {
			r.environment.Close()
			delete(m.runs, id)
		}
	}
}

func (m *Manager) getScratchPath(runID string) string { return filepath.Join(m.scratchDir, runID) }

func (m *Manager) listTasks(runID string) []*task {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runs[runID]; r != nil {
		return r.tasks
	}
	return nil
}

// registerJob counts j as running until unregister is called. t is nil for a foreground command.
func (m *Manager) registerJob(ctx context.Context, runID string, j *job, t *task) (unregister func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := m.runs[runID]
	if r == nil {
		r = &runState{environment: m.sandbox.NewRunEnvironment(m.getScratchPath(runID)), runningJobs: map[*job]bool{}}
		m.runs[runID] = r
	}
	if t != nil {
		if len(r.runningJobs) >= maxRunningTasks {
			return nil, apperror.New(errorcode.LimitExceeded, "this run has %d commands running, which is the limit; kill one first", maxRunningTasks)
		}
		if len(r.tasks) >= maxTasksPerRun {
			return nil, apperror.New(errorcode.LimitExceeded, "this run has started %d background tasks, which is the limit", maxTasksPerRun)
		}
		r.tasks = append(r.tasks, t)
	}
	j.environment, r.runningJobs[j] = r.environment, true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(r.runningJobs, j)
		close(j.done)
	}, nil
}
