package auth

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const (
	maxNameLength       = 200
	pairingLinkLifetime = 7 * 24 * time.Hour
)

// A CreatedToken holds a new token's secrets, which cannot be retrieved later.
type CreatedToken struct {
	ID, Secret string
	// PairingPath is a single-use login link for a display. It is set only for a READ token.
	PairingPath string
}

// CreateToken creates a token from token's Name, Access, Project, Role and ExpiresAt. The principal of ctx needs Admin
// access.
func (a *Authenticator) CreateToken(ctx context.Context, token Token) (*CreatedToken, error) {
	caller := GetPrincipal(ctx)
	if err := caller.RequireAccess(Admin); err != nil {
		return nil, err
	}
	if err := checkToken(token); err != nil {
		return nil, err
	}
	secret, bearer := newCredential(bearerCredential, 0)
	created, credentials := &CreatedToken{Secret: secret}, []storedCredential{bearer}
	if token.Access == Read {
		code, link := newCredential(linkCredential, pairingLinkLifetime)
		created.PairingPath, credentials = buildLinkPath(code), append(credentials, link)
	}
	stored, err := a.store.insertToken(ctx, caller.Scope(), token, credentials...)
	if err != nil {
		return nil, err
	}
	created.ID = stored.ID
	return created, nil
}

func checkToken(t Token) error {
	switch {
	case strings.TrimSpace(t.Name) == "" || utf8.RuneCountInString(t.Name) > maxNameLength || !isPrintable(t.Name):
		return apperror.New(errorcode.Invalid, "name must have 1 to %d printable characters; got %.80q", maxNameLength, t.Name)
	case !slices.Contains(accessLevels, t.Access):
		return apperror.New(errorcode.Invalid, "access must be READ, REPORT, OPERATE or ADMIN; got %.80q", t.Access)
	case t.Role != "" && t.Access != Read:
		return apperror.New(errorcode.Invalid, "role requires access READ; got %s", t.Access)
	case len(t.Role) > event.MaxIDBytes || !isPrintable(t.Role):
		return apperror.New(errorcode.Invalid, "role must have at most %d bytes and no control characters", event.MaxIDBytes)
	case t.ExpiresAt != nil && t.ExpiresAt.Before(time.Now()):
		return apperror.New(errorcode.Invalid, "expiresAt is in the past")
	default:
		return nil
	}
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// RevokeToken deletes the token id within the scope of ctx's principal. It takes effect immediately on this node, and within
// about a second on others.
func (a *Authenticator) RevokeToken(ctx context.Context, id string) error {
	caller := GetPrincipal(ctx)
	if err := caller.RequireAccess(Admin); err != nil {
		return err
	}
	if err := a.store.deleteToken(ctx, caller.Scope(), id); err != nil {
		return err
	}
	a.evictCredentials(func(_ digest, cached *cachedCredential) bool { return cached.principal.TokenID == id })
	return nil
}

// ListTokens returns the tokens within scope, newest first.
func (a *Authenticator) ListTokens(ctx context.Context, scope store.Scope, page pagination.Page) (pagination.List[*Token], error) {
	return a.store.listTokens(ctx, scope, page)
}
