package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

const secretPrefix = "sqw_"

// NewSecret returns a secret in the format that redaction recognises.
func NewSecret() string { return secretPrefix + rand.Text() + rand.Text() }

type digest [sha256.Size]byte

func hashSecret(secret string) digest { return sha256.Sum256([]byte(secret)) }

// An Authenticator resolves secrets to principals on one node. It is safe for concurrent use.
type Authenticator struct {
	store          tokenStore
	adminHash      digest
	stop           context.CancelFunc
	revocationLoop sync.WaitGroup

	mu    sync.Mutex
	cache map[digest]*cachedCredential
}

var adminPrincipal = &Principal{TokenID: AdminTokenID, Name: "admin", Access: Admin}

// New returns an authenticator that watches for revocations until Close.
func New(pool *pgxpool.Pool, adminToken string) *Authenticator {
	ctx, stop := context.WithCancel(context.Background())
	a := &Authenticator{store: tokenStore{pool}, adminHash: hashSecret(adminToken), stop: stop, cache: map[digest]*cachedCredential{}}
	a.revocationLoop.Go(func() { a.runRevocationLoop(ctx) })
	return a
}

// CheckAdminToken rejects an admin token that was issued to a client. Both are read from SQUADWATCH_TOKEN, so a server
// started in a client's shell would otherwise give that client admin access.
func (a *Authenticator) CheckAdminToken(ctx context.Context) error {
	issued, err := a.store.findCredentials(ctx, a.adminHash[:])
	if err == nil && len(issued) > 0 {
		return errors.New("SQUADWATCH_TOKEN holds a client's token, which would become the admin token; unset it, or give the server one of its own")
	}
	return err
}

// Close stops the revocation loop. It is idempotent.
func (a *Authenticator) Close() {
	a.stop()
	a.revocationLoop.Wait()
}

// AuthenticateBearer authenticates the value of an Authorization header. The returned context carries the principal, and is
// cancelled with ErrRevoked within about a second of the token's revocation or expiry. The caller must call release.
func (a *Authenticator) AuthenticateBearer(ctx context.Context, authorization string) (_ context.Context, release func(), _ error) {
	scheme, secret, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return nil, nil, apperror.New(errorcode.Unauthenticated, "Authorization must be `Bearer TOKEN`")
	}
	return a.authenticate(ctx, bearerCredential, secret)
}

func (a *Authenticator) authenticate(ctx context.Context, kind credentialKind, secret string) (_ context.Context, release func(), _ error) {
	key := hashSecret(secret)
	if kind == bearerCredential && hmac.Equal(key[:], a.adminHash[:]) {
		return WithPrincipal(ctx, adminPrincipal), func() {}, nil
	}
	cached, err := a.acquireCredential(ctx, key, secret)
	if err != nil {
		return nil, nil, db.ClassifyError(err)
	}
	if cached.kind != kind || cached.validContext.Err() != nil {
		a.releaseCredential(cached)
		return nil, nil, errInvalidToken
	}
	ctx, release = a.bindContext(ctx, cached)
	return ctx, release, nil
}

type credentialKey struct{}

// bindContext returns a context that is cancelled when cached is invalidated. The caller keeps its reference until release.
func (a *Authenticator) bindContext(ctx context.Context, cached *cachedCredential) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(WithPrincipal(context.WithValue(ctx, credentialKey{}, cached), cached.principal))
	stopWatching := context.AfterFunc(cached.validContext, func() { cancel(ErrRevoked) })
	return ctx, sync.OnceFunc(func() {
		stopWatching()
		cancel(nil)
		a.releaseCredential(cached)
	})
}

// DetachContext returns a context that has a request's principal and ends with its token, but not with the request.
func (a *Authenticator) DetachContext(request context.Context) (_ context.Context, release func()) {
	cached, revocable := request.Value(credentialKey{}).(*cachedCredential)
	if !revocable {
		return WithPrincipal(context.Background(), GetPrincipal(request)), func() {}
	}
	a.mu.Lock()
	cached.referenceCount++
	a.mu.Unlock()
	return a.bindContext(context.Background(), cached)
}

// computeAdminHMAC binds secret to the admin token, so that changing the token invalidates its logins. Without secret, the
// result cannot be used to brute-force the token.
func (a *Authenticator) computeAdminHMAC(secret string) []byte {
	mac := hmac.New(sha256.New, a.adminHash[:])
	mac.Write([]byte(secret))
	return mac.Sum(nil)
}

// resolvePrincipal returns credential's principal and the expiry time of its token.
func (a *Authenticator) resolvePrincipal(ctx context.Context, credential *storedCredential, secret string) (*Principal, *time.Time, error) {
	if credential.TokenID == "" {
		if !hmac.Equal(credential.AdminHMAC, a.computeAdminHMAC(secret)) {
			return nil, nil, errInvalidToken
		}
		return adminPrincipal, nil, nil
	}
	t, err := a.store.getToken(ctx, credential.TokenID)
	if apperror.HasCode(err, errorcode.NotFound) || err == nil && t.ExpiresAt != nil && t.ExpiresAt.Before(time.Now()) {
		return nil, nil, errInvalidToken
	}
	if err != nil {
		return nil, nil, err
	}
	return &Principal{TokenID: t.ID, Name: t.Name, Access: t.Access, Project: t.Project, Role: t.Role}, t.ExpiresAt, nil
}

// newCredential returns a new secret and its stored form. A zero lifetime means that of the token.
func newCredential(kind credentialKind, lifetime time.Duration) (string, storedCredential) {
	secret := NewSecret()
	key := hashSecret(secret)
	credential := storedCredential{Hash: key[:], Kind: kind}
	if lifetime > 0 {
		credential.ExpiresAt = new(time.Now().Add(lifetime))
	}
	return secret, credential
}

// issueCredential stores and returns a new secret that authenticates as p.
func (a *Authenticator) issueCredential(ctx context.Context, p *Principal, kind credentialKind, lifetime time.Duration) (string, error) {
	secret, credential := newCredential(kind, lifetime)
	if p.TokenID == AdminTokenID {
		credential.AdminHMAC = a.computeAdminHMAC(secret)
	} else {
		credential.TokenID = p.TokenID
	}
	return secret, a.store.insertCredential(ctx, credential)
}
