package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/route"
)

// RunKind identifies what executes a run.
type RunKind string

// The kinds of run.
const (
	KindSquad    RunKind = "SQUAD"
	KindExternal RunKind = "EXTERNAL"
	KindChat     RunKind = "CHAT"
)

// A Run is a run's folded state, with its project and session.
type Run struct {
	*fold.Run
	Project   string
	SessionID string
	Kind      RunKind
	CreatedAt time.Time
}

// Path returns the path of the run's squad page.
func (r *Run) Path() string { return route.RunPath(r.SessionID, r.ID) }

// WithState returns a copy of r with state.
func (r *Run) WithState(state *fold.Run) *Run {
	updated := *r
	updated.Run = state
	return &updated
}

func (r *Run) applyEvents(events []event.Event) *Run {
	state := fold.Resume(r.Run)
	state.Fold(events...)
	return r.WithState(state.Run)
}

// GetRun returns a run's latest state, or ErrNoRun.
func (s *Store) GetRun(ctx context.Context, scope Scope, id string) (*Run, error) {
	runs, err := s.readRuns(ctx, buildRunCondition(scope, id), 1)
	return getSingleRun(runs, err)
}

func readRun(ctx context.Context, sql db.Querier, scope Scope, id string) (*Run, error) {
	stored, err := readStoredRuns(ctx, sql, buildRunCondition(scope, id), 1)
	if err != nil {
		return nil, err
	}
	return getSingleRun(foldUnprojectedEvents(ctx, sql, stored))
}

func buildRunCondition(scope Scope, id string) db.Conditions {
	var where db.Conditions
	where.Add("runs.id = ?", db.SanitizeText(id))
	where.AddEqual("runs.project", scope.ProjectFilter())
	return where
}

func getSingleRun(runs []*Run, err error) (*Run, error) {
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, ErrNoRun
	}
	return runs[0], nil
}

// A RunFilter selects runs. An empty field matches all.
type RunFilter struct {
	// SessionID also includes that session's chat turns, which are otherwise excluded.
	SessionID            string
	Status               event.RunStatus
	Squad, Role, Project string
	Since, Until         time.Time
	Search               string
}

// ListRuns lists runs, newest first, in two queries regardless of the page size.
func (s *Store) ListRuns(ctx context.Context, scope Scope, filter RunFilter, page pagination.Page) (pagination.List[*Run], error) {
	var where db.Conditions
	where.AddEqual("runs.project", scope.ProjectFilter())
	where.AddEqual("runs.project", filter.Project)
	where.AddEqual("runs.session_id", filter.SessionID)
	where.AddEqual("runs.status", string(filter.Status))
	where.AddEqual("runs.squad", filter.Squad)
	if filter.SessionID == "" {
		where.Add("runs.kind <> 'CHAT'")
	}
	if filter.Role != "" {
		where.Add("? = any(runs.roles)", db.SanitizeText(filter.Role))
	}
	if !filter.Since.IsZero() {
		where.Add("runs.created_at >= ?", filter.Since)
	}
	if !filter.Until.IsZero() {
		where.Add("runs.created_at < ?", filter.Until)
	}
	if err := where.AddOlderThan("runs.created_at, runs.id", page.After); err != nil {
		return pagination.List[*Run]{}, err
	}
	var runs []*Run
	var err error
	if filter.Search == "" {
		runs, err = s.readRuns(ctx, where, page.First+1)
	} else {
		runs, err = s.searchRuns(ctx, scope, filter, where, page.First+1)
	}
	return pagination.NewList(runs, page, func(r *Run) string { return pagination.EncodeTimeCursor(r.CreatedAt, r.ID) }), err
}

// readRuns returns the latest state of the newest limit runs that match where.
func (s *Store) readRuns(ctx context.Context, where db.Conditions, limit int) ([]*Run, error) {
	stored, err := readStoredRuns(ctx, s.pool, where, limit)
	if err != nil {
		return nil, err
	}
	for i, run := range stored {
		if run.lastSeq-run.Seq > maxUnprojectedEvents {
			snapshot, err := s.loadRunSnapshot(ctx, run.ID, run.lastSeq)
			if errors.Is(err, ErrNoRun) {
				continue // A concurrently deleted run must not fail the list.
			}
			if err != nil {
				return nil, err
			}
			stored[i].Run = run.WithState(snapshot.foldEvents().Run)
		}
	}
	return foldUnprojectedEvents(ctx, s.pool, stored)
}

// A storedRun is a run as of its projection, with the last seq of its log.
type storedRun struct {
	*Run
	lastSeq int
}

func readStoredRuns(ctx context.Context, sql db.Querier, where db.Conditions, limit int) ([]storedRun, error) {
	query := `select id, project, session_id, kind, created_at, last_seq, (select state from run_states where run_id = runs.id)
		from runs where ` + where.String() + ` order by created_at desc, id desc limit ` + where.AddParameter(limit)
	return db.Collect(ctx, sql, func(row pgx.CollectableRow) (storedRun, error) {
		var id string
		var state []byte
		run := storedRun{Run: new(Run)}
		err := row.Scan(&id, &run.Project, &run.SessionID, &run.Kind, &run.CreatedAt, &run.lastSeq, &state)
		if err == nil {
			run.CreatedAt = run.CreatedAt.UTC()
			run.Run.Run, err = decodeRun(id, state)
		}
		return run, err
	}, query, where.Args...)
}

// foldUnprojectedEvents applies to each run the events between its projection and lastSeq.
func foldUnprojectedEvents(ctx context.Context, sql db.Querier, stored []storedRun) ([]*Run, error) {
	var ranges []SeqRange
	for _, run := range stored {
		ranges = append(ranges, SeqRange{RunID: run.ID, AfterSeq: run.Seq, LastSeq: run.lastSeq})
	}
	unprojectedEvents, err := readRanges(ctx, sql, ranges...)
	if err != nil {
		return nil, err
	}
	runs := make([]*Run, len(stored))
	for i, run := range stored {
		runs[i] = run.applyEvents(unprojectedEvents[i])
	}
	return runs, nil
}

func (s *Store) readLastSeq(ctx context.Context, runID string) (lastSeq int, err error) {
	if err = s.pool.QueryRow(ctx, `select last_seq from runs where id = $1`, runID).Scan(&lastSeq); errors.Is(err, pgx.ErrNoRows) {
		err = ErrNoRun
	}
	return lastSeq, err
}
