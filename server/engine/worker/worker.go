// Package worker executes steps: it builds each member's prompt and tools, runs its backend, and commits the result.
package worker

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/workspace"
)

// Options are a Worker's dependencies. All are required.
type Options struct {
	NodeID     string
	Machine    *state.Machine
	Store      *store.Store
	Recorder   *recorder.Recorder
	Workspaces *workspace.Workspaces
	MCP        *mcp.Servers
	WebClient  *web.Client
	Shell      *shell.Manager
	// StartRun implements the advisor's start_squad tool.
	StartRun func(context.Context, store.NewRun, state.StartRunParams) (*store.Run, error)
	// WorkContext ends when the node begins to stop, and RecordContext when it abandons its last writes.
	WorkContext, RecordContext context.Context
}

// A Worker executes the attempts that are dispatched to this node. It is safe for concurrent use.
type Worker struct {
	Options
	Tasks *Tasks

	// connectionSlots bounds the pool's use by steps, so that connections remain for the API.
	connectionSlots chan struct{}
	reconcileSignal chan struct{}
	background      sync.WaitGroup

	mu       sync.Mutex
	attempts map[state.Attempt]*attempt
	// staleRunIDs holds the runs that need reconcileRun. The empty id means all.
	staleRunIDs map[string]bool
}

const maxStepConnections = 6

var activeSteps = promauto.NewGauge(prometheus.GaugeOpts{Name: "squadwatch_steps_at_work", Help: "Steps that this node is working on."})

// New returns a worker without attempts.
func New(options Options) *Worker {
	w := &Worker{
		Options: options, connectionSlots: make(chan struct{}, maxStepConnections), reconcileSignal: make(chan struct{}, 1),
		attempts: map[state.Attempt]*attempt{}, staleRunIDs: map[string]bool{},
	}
	w.Tasks = &Tasks{worker: w, streams: map[state.TaskRef]*recorder.Stream{}}
	return w
}

// IsRunning reports whether this worker is executing id.
func (w *Worker) IsRunning(id state.Attempt) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.attempts[id] != nil
}

// CancelAll cancels every attempt with cause, and stops every command.
func (w *Worker) CancelAll(cause error) {
	for _, a := range w.listAttempts("") {
		a.cancel(cause)
	}
	w.Shell.StopAll()
}

// Wait waits for the goroutines that RunReconcileLoop started. Call it only after RunReconcileLoop has returned.
func (w *Worker) Wait() { w.background.Wait() }

// registerAttempt adds a to w.attempts until release is called.
func (w *Worker) registerAttempt(a *attempt) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.attempts[a.Attempt] = a
	activeSteps.Inc()
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.attempts, a.Attempt)
		activeSteps.Dec()
		close(a.done)
	}
}

// listAttempts returns this node's attempts in a run, or in all runs if runID is empty.
func (w *Worker) listAttempts(runID string) []*attempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(w.attempts)), func(a *attempt) bool { return runID != "" && a.RunID != runID })
}

func (w *Worker) listActiveRuns() []string {
	runs := map[string]bool{}
	for _, a := range w.listAttempts("") {
		runs[a.RunID] = true
	}
	return slices.Collect(maps.Keys(runs))
}

// WithConnectionSlot calls fn while holding one of maxStepConnections semaphore slots.
func (w *Worker) WithConnectionSlot(fn func() error) error {
	w.connectionSlots <- struct{}{}
	defer func() { <-w.connectionSlots }()
	return fn()
}
