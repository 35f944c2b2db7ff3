package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
)

// A Tx is a transaction that holds one run's lock. The database aborts it after seconds of idle time, and it must not wait
// for another pool connection.
type Tx struct {
	ctx    context.Context
	sql    pgx.Tx
	runID  string
	framer Framer
	batch  *appendBatch
	// storedRun is the run's state before this transaction. GetRun loads it lazily.
	storedRun *Run
}

// Transact calls fn under the run's lock, and commits unless fn fails. target's conditions are checked once, before fn.
func (w *Writer) Transact(ctx context.Context, target Target, framer Framer, fn func(*Tx) error) error {
	target.RunID = db.SanitizeText(target.RunID)
	return db.ClassifyError(w.runLogTransaction(ctx, func(sql pgx.Tx, writes *pgx.Batch) error {
		return runWithRunLock(ctx, sql, writes, target, framer, fn)
	}))
}

func runWithRunLock(ctx context.Context, sql pgx.Tx, writes *pgx.Batch, target Target, framer Framer, fn func(*Tx) error) error {
	pending := newAppendBatch()
	if err := pending.loadRequest(ctx, sql, &appendRequest{target: target}); err != nil {
		return err
	}
	if _, err := pending.checkTarget(target); err != nil {
		return err
	}
	if err := fn(&Tx{ctx: ctx, sql: sql, runID: target.RunID, framer: framer, batch: pending}); err != nil {
		return err
	}
	_, err := pending.queueWrites(writes, "")
	return err
}

// RunID returns the id of the locked run.
func (t *Tx) RunID() string { return t.runID }

// SQL returns the transaction, for River to join.
func (t *Tx) SQL() pgx.Tx { return t.sql }

// Append appends entries to the run atomically.
func (t *Tx) Append(entries []Entry) error {
	request := newAppendRequest(Target{Scope: Unrestricted, RunID: t.runID}, t.framer, entries)
	if err := t.batch.loadRequest(t.ctx, t.sql, request); err != nil {
		return err
	}
	_, err := t.batch.applyRequest(request)
	return err
}

// GetRun returns the run with everything appended so far.
func (t *Tx) GetRun() (*Run, error) {
	if t.storedRun == nil {
		stored, err := readRun(t.ctx, t.sql, Unrestricted, t.runID)
		if err != nil {
			return nil, err
		}
		t.storedRun = stored
	}
	return t.storedRun.applyEvents(t.batch.runs[t.runID].events), nil
}

// A NewRun holds the parameters of CreateRun.
type NewRun struct {
	// ID is generated if empty. Set it from NewID to prepare files before the run exists.
	ID    string
	Kind  RunKind
	Scope Scope
	// SessionID is the run's session. If empty, a session is created in Project.
	SessionID string
	// Project defaults to the scope's, or else to "default".
	Project string
	// Key, if set, is unique in the project: creating the run again returns the first.
	Key string
	// UnlessDeleted makes CreateRun return ErrRunDeleted if an external run with Key was deleted.
	UnlessDeleted bool
	// At defaults to now.
	At time.Time
}

var errDuplicateRunKey = errors.New("the project has a run with this key")

// CreateRun creates a run and calls fn, which appends its first events, in one transaction.
func (w *Writer) CreateRun(ctx context.Context, spec NewRun, framer Framer, fn func(*Tx) error) (*Run, error) {
	id := cmp.Or(spec.ID, NewID())
	var run *Run
	err := w.runLogTransaction(ctx, func(sql pgx.Tx, writes *pgx.Batch) error {
		session, err := getOrCreateSession(ctx, sql, spec)
		if err != nil {
			return err
		}
		inserted, err := sql.Exec(ctx, `with run as (
				insert into runs (id, project, session_id, kind, key, created_at) values ($1, $2, $3, $4, nullif($5, ''), $6)
				on conflict (project, key) where key is not null do nothing returning id)
			insert into run_states (run_id) select id from run`,
			id, session.Project, session.ID, spec.Kind, spec.Key, cmp.Or(spec.At, time.Now()))
		if err != nil {
			return err
		}
		if inserted.RowsAffected() == 0 {
			err := sql.QueryRow(ctx, `select id from runs where project = $1 and key = $2`, session.Project, spec.Key).Scan(&id)
			return cmp.Or(err, errDuplicateRunKey)
		}
		if err := applyDeletedKeyPolicy(ctx, sql, session.Project, spec); err != nil {
			return err
		}
		return runWithRunLock(ctx, sql, writes, Target{Scope: Unrestricted, RunID: id}, framer, func(tx *Tx) error {
			if err := fn(tx); err != nil {
				return err
			}
			if run, err = tx.GetRun(); err != nil {
				return err
			}
			return touchSession(ctx, sql, session.ID, run.Title)
		})
	})
	if errors.Is(err, errDuplicateRunKey) {
		return readRun(ctx, w.pool, spec.Scope, id)
	}
	return run, db.ClassifyError(err)
}

func getOrCreateSession(ctx context.Context, sql db.Querier, spec NewRun) (*Session, error) {
	if spec.SessionID == "" {
		return createSession(ctx, sql, spec.Scope, spec.Project, "")
	}
	return readSession(ctx, sql, spec.Scope, spec.SessionID, "for no key update")
}

// Context returns the context of the transaction.
func (t *Tx) Context() context.Context { return t.ctx }
