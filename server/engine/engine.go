// Package engine executes runs. An Engine accepts the commands that start and control
// them, and connects the packages below it: state, scheduler, worker and retention.
package engine

import (
	"context"
	"sync"
	"time"

	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/retention"
	"squadwatch/server/engine/scheduler"
	"squadwatch/server/engine/state"
	"squadwatch/server/engine/worker"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/retry"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/gitrepo"
)

// Options are an engine's dependencies. All are required.
type Options struct {
	Settings Settings
	// Catalog holds the squads by name, from definition.Load.
	Catalog   map[string]*definition.Squad
	Store     *store.Store
	Recorder  *recorder.Recorder
	Feed      *feed.Feed
	DataDir   *datadir.Dir
	Models    *llm.Models
	MCP       *mcp.Servers
	WebClient *web.Client
	Shell     *shell.Manager
}

// An Engine executes runs on one node. It is safe for concurrent use.
type Engine struct {
	Options
	Deleter *retention.Deleter

	stateMachine *state.Machine
	scheduler    *scheduler.Scheduler
	worker       *worker.Worker
	workspaces   *workspace.Workspaces
	repositories *gitrepo.Store

	isStarted                  bool
	stopWorking, stopRecording context.CancelFunc
	background                 sync.WaitGroup
	stopOnce                   sync.Once
}

const (
	takeoverInterval    = time.Second
	maintenanceInterval = 5 * time.Second
	retentionInterval   = 10 * time.Minute
	stopTimeout         = 8 * time.Second
)

// New returns an engine that executes no step until Start.
func New(options Options) (*Engine, error) {
	options.Settings = options.Settings.withDefaults()
	e := &Engine{Options: options, workspaces: workspace.New(options.DataDir.Path), repositories: gitrepo.NewStore(options.DataDir.Path)}
	aead, err := options.DataDir.NewCipher()
	if err != nil {
		return nil, err
	}
	nodeID := store.NewID()
	if e.scheduler, err = scheduler.New(e.Store.DB, nodeID, e.Settings.Workers); err != nil {
		return nil, err
	}
	e.stateMachine = &state.Machine{
		Repository: state.NewRepository(e.Store), Encryptor: state.NewEncryptor(aead), Queue: e.scheduler,
		Recorder: e.Recorder, Models: e.Models, Catalog: e.Catalog,
	}
	workerOptions := worker.Options{
		NodeID: nodeID, Machine: e.stateMachine, Store: e.Store, Recorder: e.Recorder,
		Workspaces: e.workspaces, MCP: e.MCP, WebClient: e.WebClient, Shell: e.Shell,
		StartRun: func(ctx context.Context, spec store.NewRun, params state.StartRunParams) (*store.Run, error) {
			return e.startRun(ctx, spec, nil, params)
		},
	}
	workerOptions.RecordContext, e.stopRecording = context.WithCancel(context.Background())
	workerOptions.WorkContext, e.stopWorking = context.WithCancel(workerOptions.RecordContext)
	e.worker = worker.New(workerOptions)
	e.Deleter = &retention.Deleter{Store: e.Store, Workspaces: e.workspaces, Repositories: e.repositories, StopRun: e.stopRun, MaxAge: e.Settings.Retention}
	return e, nil
}

// Start makes the node execute steps until Stop.
func (e *Engine) Start(ctx context.Context) error {
	if err := e.scheduler.Start(ctx, e.stateMachine, e.worker); err != nil {
		e.Stop()
		return err
	}
	e.isStarted = true
	e.Feed.Listen(state.ControlTopic, e.worker.RequestReconcile)
	e.background.Go(func() { e.scheduler.RunLeaseLoop(e.worker.WorkContext) })
	e.background.Go(e.worker.RunReconcileLoop)
	e.background.Go(e.worker.RunTimeLimitLoop)
	e.startPeriodic(takeoverInterval, "take over steps", e.releaseOrphans)
	e.startPeriodic(maintenanceInterval, "remove the files of deleted runs and sessions", e.Deleter.RetryFileDeletions)
	e.startPeriodic(maintenanceInterval, "measure the queue", e.scheduler.MeasureQueue)
	if e.Settings.Retention > 0 {
		e.startPeriodic(min(e.Settings.Retention, retentionInterval), "delete old runs", e.Deleter.DeleteExpired)
	}
	return nil
}

func (e *Engine) startPeriodic(interval time.Duration, description string, operation func(context.Context) error) {
	e.background.Go(func() { retry.Repeat(e.worker.WorkContext, interval, description, operation) })
}

// releaseOrphans releases tasks before steps, so that a resumed member is notified of its lost tasks.
func (e *Engine) releaseOrphans(ctx context.Context) error {
	if err := e.worker.Tasks.ReleaseOrphanedTasks(ctx); err != nil {
		return err
	}
	return e.scheduler.TakeOverOrphans(ctx)
}

// Stop kills the node's commands and transfers its steps to other nodes. It is idempotent, and may precede Start.
func (e *Engine) Stop() {
	e.stopOnce.Do(func() {
		defer e.stopRecording()
		defer time.AfterFunc(stopTimeout, e.stopRecording).Stop()
		e.stopWorking()
		if !e.isStarted {
			return
		}
		ctx := e.worker.RecordContext
		state.LogFailure(ctx, "stop the workers", e.scheduler.Stop(ctx))
		e.Shell.StopAll()
		e.background.Wait()
		e.worker.Wait()
		state.LogFailure(ctx, "record the tasks' ends", e.worker.Tasks.ReleaseOrphanedTasks(ctx))
		state.LogFailure(ctx, "release the lease", e.scheduler.ReleaseLease(ctx))
		state.LogFailure(ctx, "transfer the steps", e.releaseOrphans(ctx))
	})
}

// ListSquads returns the squads that StartRun accepts, sorted by name.
func (e *Engine) ListSquads() []*definition.Squad { return e.stateMachine.ListSquads() }
