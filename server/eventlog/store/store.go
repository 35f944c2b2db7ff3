// Package store owns the log of each run, the projections folded from it, and the sessions.
//
// A Writer commits appends from all runs in shared transactions. A Projector follows the
// log in the background, and a Store's reads fold the events that it has not reached,
// so no result depends on its lag.
package store

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/platform/db"
	"squadwatch/server/platform/randomid"
)

// A Store reads runs and their items, and holds the other components of the log. It is safe for concurrent use.
type Store struct {
	DB        *db.DB
	Log       *Log
	Writer    *Writer
	Projector *Projector
	Sessions  *Sessions

	pool    *pgxpool.Pool
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// A Log reads committed events. It checks a scope only in methods that take one.
type Log struct{ pool *pgxpool.Pool }

// A Projector stores the fold's results.
type Projector struct {
	pool *pgxpool.Pool
	log  *Log
}

// Sessions reads and writes the sessions table.
type Sessions struct{ pool *pgxpool.Pool }

// A Writer creates runs, appends to them and deletes them.
type Writer struct {
	// id marks this writer's notifications, which its own listener skips.
	id   string
	pool *pgxpool.Pool
	// commitPool is one connection for group commits, so that they never queue behind readers.
	commitPool *pgxpool.Pool
	appends    chan *appendRequest
	onCommit   atomic.Pointer[func([]LogRow)]
	closed     <-chan struct{}
}

// Open connects, migrates, and commits, projects and indexes in the background until Close.
func Open(ctx context.Context, databaseURL string) (*Store, error) {
	database, err := db.Open(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	pool, log := database.Pool, &Log{database.Pool}
	if err := log.startGeneration(ctx); err != nil {
		database.Close(func() {})
		return nil, err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Store{
		DB: database, Log: log, Projector: &Projector{pool, log}, Sessions: &Sessions{pool},
		Writer: &Writer{id: NewID(), pool: pool, commitPool: database.Dedicated, appends: make(chan *appendRequest), closed: ctx.Done()},
		pool:   pool, stop: stop,
	}
	s.workers.Go(func() { s.Writer.runCommitLoop(ctx) })
	s.workers.Go(func() { s.Projector.runLoop(ctx) })
	return s, nil
}

// Close returns once the background work has stopped. It is idempotent.
func (s *Store) Close() {
	s.stop()
	s.DB.Close(s.workers.Wait)
}

// NewID returns an id for a run, session, token or node.
func NewID() string { return randomid.New(16) }
