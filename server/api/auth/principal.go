// Package auth authenticates requests, and manages tokens, logins and login links.
//
// Every secret is random and stored only as a hash. A node caches the credentials in use and revalidates them once a second,
// so a request needs no query, and a revocation cancels open requests on every node without relying on notifications.
package auth

import (
	"context"
	"slices"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// Access is a token's permission level. Each level includes the preceding ones.
type Access string

// The levels of access.
const (
	Read    Access = "READ"
	Report  Access = "REPORT"
	Operate Access = "OPERATE"
	Admin   Access = "ADMIN"
)

var accessLevels = []Access{Read, Report, Operate, Admin}

// AdminTokenID is the TokenID of the server's own admin token, which spans all projects.
const AdminTokenID = "admin"

// A Principal is a request's authenticated identity. A nil Principal is anonymous and has no access.
type Principal struct {
	TokenID, Name string
	Access        Access
	// Project is empty for the admin token.
	Project string
	// Role, if set, is the one role that the token may read.
	Role string
}

// Scope returns the project and role that p may access. It panics if p is nil.
func (p *Principal) Scope() store.Scope {
	return store.Scope{AllProjects: p.Project == "" && p.Access == Admin, Project: p.Project, Role: p.Role}
}

// HasAccess reports whether the principal has the level or a higher one.
func (p *Principal) HasAccess(level Access) bool {
	requiredIndex := slices.Index(accessLevels, level)
	return p != nil && requiredIndex >= 0 && slices.Index(accessLevels, p.Access) >= requiredIndex
}

// RequireAccess returns an Unauthenticated error if p is nil, and a Forbidden error unless p.HasAccess(level).
func (p *Principal) RequireAccess(level Access) error {
	switch {
	case p == nil:
		return errNoToken
	case !p.HasAccess(level):
		return apperror.New(errorcode.Forbidden, "the operation requires a token with %s access; the token has %s", level, p.Access)
	default:
		return nil
	}
}

var (
	errNoToken      = apperror.New(errorcode.Unauthenticated, "the operation requires a token: log in, or send the header `Authorization: Bearer TOKEN`")
	errInvalidToken = apperror.New(errorcode.Unauthenticated, "the token is invalid, has expired or was revoked")
	// ErrRevoked is the cancellation cause of a request whose token or login expired or was revoked.
	ErrRevoked = apperror.New(errorcode.Unauthenticated, "the token or login has expired or was revoked")
	// ErrRoleToken rejects a token that is restricted to one role.
	ErrRoleToken = apperror.New(errorcode.Forbidden, "the token is restricted to one role's items and events")
)

type principalKey struct{}

// WithPrincipal returns a context that carries the principal.
func WithPrincipal(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// GetPrincipal returns the context's principal, or nil.
func GetPrincipal(ctx context.Context) *Principal {
	p, _ := ctx.Value(principalKey{}).(*Principal)
	return p
}
