package store

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
)

// A Session is a conversation: chat turns, and the runs started from it.
type Session struct {
	ID, Project, Title   string
	CreatedAt, UpdatedAt time.Time
}

const sessionColumns = `id, project, title, created_at, updated_at`

var scanSession = pgx.RowToAddrOfStructByPos[Session]

// DefaultProject is the project used when a request names none.
const DefaultProject = "default"

var projectNamePattern = regexp.MustCompile(`^[^\p{C}\s](?:[^\p{C}]{0,98}[^\p{C}\s])?$`)

// EnsureProject returns requestedProject, which defaults to scope.Project and then DefaultProject, and creates it if it does
// not exist.
func EnsureProject(ctx context.Context, sql db.Querier, scope Scope, requestedProject string) (string, error) {
	project := cmp.Or(requestedProject, scope.Project, DefaultProject)
	if !scope.AllowsProject(project) {
		return "", apperror.New(errorcode.Forbidden, "the token is restricted to the project %q; got project %.100q", scope.Project, project)
	}
	if !projectNamePattern.MatchString(project) {
		return "", apperror.New(errorcode.Invalid, "project must have 1 to 100 printable characters, without leading or trailing whitespace; got %.100q", project)
	}
	_, err := sql.Exec(ctx, `insert into projects values ($1) on conflict do nothing`, project)
	return project, err
}

// Create creates an empty session. An empty title is later set to that of the first run.
func (s *Sessions) Create(ctx context.Context, scope Scope, project, title string) (*Session, error) {
	return createSession(ctx, s.pool, scope, project, title)
}

func createSession(ctx context.Context, sql db.Querier, scope Scope, project, title string) (*Session, error) {
	project, err := EnsureProject(ctx, sql, scope, project)
	if err != nil {
		return nil, err
	}
	created, err := db.Collect(ctx, sql, scanSession,
		`insert into sessions (id, project, title) values ($1, $2, $3) returning `+sessionColumns, NewID(), project, db.SanitizeText(title))
	if err != nil {
		return nil, err
	}
	return created[0], nil
}

func touchSession(ctx context.Context, sql db.Querier, id, runTitle string) error {
	_, err := sql.Exec(ctx, `update sessions set updated_at = now(), title = coalesce(nullif(title, ''), $2) where id = $1`, id, db.SanitizeText(runTitle))
	return err
}

// Get returns a session, or a NotFound error.
func (s *Sessions) Get(ctx context.Context, scope Scope, id string) (*Session, error) {
	return readSession(ctx, s.pool, scope, id, "")
}

func readSession(ctx context.Context, sql db.Querier, scope Scope, id, lock string) (*Session, error) {
	sessions, err := db.Collect(ctx, sql, scanSession, `select `+sessionColumns+` from sessions where id = $1 `+lock, db.SanitizeText(id))
	if err != nil {
		return nil, err
	}
	if len(sessions) == 0 || !scope.AllowsProject(sessions[0].Project) {
		return nil, errNoSession
	}
	return sessions[0], nil
}

// List lists sessions, the most recently used first.
func (s *Sessions) List(ctx context.Context, scope Scope, page pagination.Page) (pagination.List[*Session], error) {
	var where db.Conditions
	where.AddEqual("project", scope.ProjectFilter())
	if err := where.AddOlderThan("updated_at, id", page.After); err != nil {
		return pagination.List[*Session]{}, err
	}
	sql := `select ` + sessionColumns + ` from sessions where ` + where.String() +
		` order by updated_at desc, id desc limit ` + where.AddParameter(page.First+1)
	sessions, err := db.Collect(ctx, s.pool, scanSession, sql, where.Args...)
	return pagination.NewList(sessions, page, func(s *Session) string { return pagination.EncodeTimeCursor(s.UpdatedAt, s.ID) }), err
}
