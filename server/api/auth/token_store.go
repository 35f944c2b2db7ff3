package auth

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
)

// A tokenStore owns the tables tokens and credentials.
type tokenStore struct{ pool *pgxpool.Pool }

// A Token is a grant of access to one project.
type Token struct {
	ID, Name string
	Access   Access
	Project  string
	// Role, if set, is the one role that the token may read.
	Role      string
	CreatedAt time.Time
	ExpiresAt *time.Time
}

const tokenColumns = `id, name, access, project, role, created_at, expires_at`

var scanToken = pgx.RowToAddrOfStructByPos[Token]

// A credentialKind is the transport in which a secret is accepted.
type credentialKind string

// The kinds of credential.
const (
	bearerCredential credentialKind = "bearer"
	cookieCredential credentialKind = "cookie"
	linkCredential   credentialKind = "link"
)

// A storedCredential is the hash of a secret that authenticates as a token.
type storedCredential struct {
	Hash []byte
	Kind credentialKind
	// TokenID is empty for the admin token, which is not stored and sets AdminHMAC instead.
	TokenID   string
	AdminHMAC []byte
	// ExpiresAt is nil if the credential expires with its token.
	ExpiresAt *time.Time
}

const (
	credentialColumns  = `hash, kind, coalesce(token_id, ''), admin_hmac, expires_at`
	unexpiredCondition = `(expires_at is null or expires_at > now())`
)

var (
	scanCredential   = pgx.RowToAddrOfStructByPos[storedCredential]
	errTokenNotFound = apperror.New(errorcode.NotFound, "there is no token with this id")
)

// insertToken stores token and credentials in one transaction, and returns the token with ID and Project set.
func (s tokenStore) insertToken(ctx context.Context, scope store.Scope, token Token, credentials ...storedCredential) (created *Token, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		project, err := store.EnsureProject(ctx, tx, scope, token.Project)
		if err != nil {
			return err
		}
		rows, err := db.Collect(ctx, tx, scanToken, `insert into tokens (id, name, access, project, role, expires_at)
			values ($1, $2, $3, $4, $5, $6) returning `+tokenColumns, store.NewID(), token.Name, token.Access, project, token.Role, token.ExpiresAt)
		if err != nil {
			return err
		}
		created = rows[0]
		for _, credential := range credentials {
			credential.TokenID = created.ID
			if err := addCredential(ctx, tx, credential); err != nil {
				return err
			}
		}
		return nil
	})
	return created, err
}

// getToken returns a token, or a NotFound error.
func (s tokenStore) getToken(ctx context.Context, id string) (*Token, error) {
	tokens, err := db.Collect(ctx, s.pool, scanToken, `select `+tokenColumns+` from tokens where id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 0 {
		return nil, errTokenNotFound
	}
	return tokens[0], nil
}

// listTokens lists tokens, the newest first.
func (s tokenStore) listTokens(ctx context.Context, scope store.Scope, page pagination.Page) (pagination.List[*Token], error) {
	var where db.Conditions
	where.AddEqual("project", scope.ProjectFilter())
	if err := where.AddOlderThan("created_at, id", page.After); err != nil {
		return pagination.List[*Token]{}, err
	}
	sql := `select ` + tokenColumns + ` from tokens where ` + where.String() +
		` order by created_at desc, id desc limit ` + where.AddParameter(page.First+1)
	tokens, err := db.Collect(ctx, s.pool, scanToken, sql, where.Args...)
	return pagination.NewList(tokens, page, func(t *Token) string { return pagination.EncodeTimeCursor(t.CreatedAt, t.ID) }), err
}

// deleteToken removes a token with its credentials, or returns a NotFound error.
func (s tokenStore) deleteToken(ctx context.Context, scope store.Scope, id string) error {
	var where db.Conditions
	where.Add("id = ?", db.SanitizeText(id))
	where.AddEqual("project", scope.ProjectFilter())
	deleted, err := s.pool.Exec(ctx, `delete from tokens where `+where.String(), where.Args...)
	if err == nil && deleted.RowsAffected() == 0 {
		return errTokenNotFound
	}
	return err
}

// insertCredential stores credential, and deletes expired credentials.
func (s tokenStore) insertCredential(ctx context.Context, credential storedCredential) error {
	if _, err := s.pool.Exec(ctx, `delete from credentials where expires_at < now()`); err != nil {
		return err
	}
	return addCredential(ctx, s.pool, credential)
}

func addCredential(ctx context.Context, sql db.Querier, c storedCredential) error {
	_, err := sql.Exec(ctx, `insert into credentials (hash, kind, token_id, admin_hmac, expires_at) values ($1, $2, nullif($3, ''), $4, $5)`,
		c.Hash, c.Kind, c.TokenID, c.AdminHMAC, c.ExpiresAt)
	return err
}

// findCredentials returns the unexpired credentials that match hashes.
func (s tokenStore) findCredentials(ctx context.Context, hashes ...[]byte) ([]*storedCredential, error) {
	return db.Collect(ctx, s.pool, scanCredential, `select `+credentialColumns+` from credentials where hash = any($1) and `+unexpiredCondition, hashes)
}

// takeCredential atomically deletes and returns an unexpired credential, or returns nil if there is none.
func (s tokenStore) takeCredential(ctx context.Context, kind credentialKind, hash []byte) (*storedCredential, error) {
	deleted, err := db.Collect(ctx, s.pool, scanCredential,
		`delete from credentials where hash = $1 and kind = $2 and `+unexpiredCondition+` returning `+credentialColumns, hash, kind)
	if err != nil || len(deleted) == 0 {
		return nil, err
	}
	return deleted[0], nil
}
