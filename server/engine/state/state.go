// Package state owns the transitions of a run's steps, and the tables that hold their private data.
//
// The log has each step's status; the steps table adds only its job and epoch.
//
//	waiting ──ready──► dispatched ──► executing ──► ended, with its successors dispatched
//	                    ▲     ▲        │     │
//	                    │     └─takeover     │ takeover: its node died, stalled or stopped
//	                    └─decision─ suspended┘ suspended: it awaits approval, and has no worker
//
// Each transition is one transaction under the run's lock. A step that leaves a worker
// gets a new epoch, so that the worker's later writes are rejected.
package state

import (
	"context"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/agent/llm"
	"squadwatch/server/engine/definition"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
)

// A Queue delivers attempts to workers on any node.
type Queue interface {
	// Enqueue inserts a job for attempt in tx, and returns its id.
	Enqueue(ctx context.Context, tx pgx.Tx, attempt Attempt) (jobID int64, err error)
	// CancelJob cancels a job in tx, if it exists.
	CancelJob(ctx context.Context, tx pgx.Tx, jobID int64) error
}

// A Machine applies the transitions of steps within the caller's transaction. All fields are required.
type Machine struct {
	Repository *Repository
	Encryptor  Encryptor
	Queue      Queue
	Recorder   *recorder.Recorder
	Models     *llm.Models
	// Catalog holds the squads by name.
	Catalog map[string]*definition.Squad
}

// A Repository runs this package's queries that need no run lock.
type Repository struct {
	pool  *pgxpool.Pool
	store *store.Store
}

// NewRepository returns a repository in the database of logStore.
func NewRepository(logStore *store.Store) *Repository { return &Repository{logStore.DB.Pool, logStore} }

// ControlTopic is the notification topic for the id of a run whose state a command has changed.
const ControlTopic = "control"

// LogFailure logs err, the error of an operation that is retried, unless ctx or the operation's attempt has ended.
func LogFailure(ctx context.Context, description string, err error) {
	if err != nil && ctx.Err() == nil && !isSuperseded(err) {
		slog.WarnContext(ctx, "cannot "+description, "error", err)
	}
}
