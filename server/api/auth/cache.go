package auth

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"time"
)

const (
	recheckInterval = time.Second
	recheckTimeout  = 2 * time.Second
	// cacheIdleTimeout is how long a credential without references stays cached.
	cacheIdleTimeout = time.Minute
)

// A cachedCredential is a verified credential, shared by all requests that presented it.
type cachedCredential struct {
	principal    *Principal
	kind         credentialKind
	validContext context.Context
	invalidate   context.CancelFunc

	// Authenticator.mu guards these fields.
	referenceCount int
	lastUsed       time.Time
}

// acquireCredential returns the cached credential for secret, loading it if needed, and holds a reference until
// releaseCredential.
func (a *Authenticator) acquireCredential(ctx context.Context, key digest, secret string) (*cachedCredential, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cache[key] == nil {
		a.mu.Unlock()
		loaded, err := a.loadCredential(ctx, key, secret)
		a.mu.Lock()
		switch {
		case err != nil:
			return nil, err
		case a.cache[key] == nil:
			a.cache[key] = loaded
		default:
			loaded.invalidate()
		}
	}
	a.cache[key].referenceCount++
	return a.cache[key], nil
}

func (a *Authenticator) releaseCredential(cached *cachedCredential) {
	a.mu.Lock()
	defer a.mu.Unlock()
	cached.referenceCount--
	cached.lastUsed = time.Now()
}

func (a *Authenticator) loadCredential(ctx context.Context, key digest, secret string) (*cachedCredential, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return nil, errInvalidToken
	}
	credentials, err := a.store.findCredentials(ctx, key[:])
	if err != nil {
		return nil, err
	}
	if len(credentials) == 0 {
		return nil, errInvalidToken
	}
	principal, expiresAt, err := a.resolvePrincipal(ctx, credentials[0], secret)
	if err != nil {
		return nil, err
	}
	cached := &cachedCredential{principal: principal, kind: credentials[0].Kind}
	if expiresAt == nil {
		cached.validContext, cached.invalidate = context.WithCancel(context.Background())
	} else {
		cached.validContext, cached.invalidate = context.WithDeadline(context.Background(), *expiresAt)
	}
	return cached, nil
}

func (a *Authenticator) runRevocationLoop(ctx context.Context) {
	ticker := time.NewTicker(recheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			a.checkRevocations(ctx)
		}
	}
}

// checkRevocations invalidates deleted credentials, with one query, and evicts idle ones.
// While the database is unavailable they stay valid, since nothing can be read or revoked meanwhile.
func (a *Authenticator) checkRevocations(ctx context.Context) {
	a.evictCredentials(func(_ digest, cached *cachedCredential) bool {
		return cached.referenceCount == 0 && time.Since(cached.lastUsed) > cacheIdleTimeout
	})
	a.mu.Lock()
	missing := maps.Clone(a.cache)
	a.mu.Unlock()
	if len(missing) == 0 {
		return
	}
	hashes := make([][]byte, 0, len(missing))
	for key := range missing {
		hashes = append(hashes, key[:])
	}
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	credentials, err := a.store.findCredentials(ctx, hashes...)
	if err != nil {
		slog.DebugContext(ctx, "cannot check for revoked tokens", "error", err)
		return
	}
	for _, credential := range credentials {
		delete(missing, digest(credential.Hash))
	}
	a.evictCredentials(func(key digest, _ *cachedCredential) bool { return missing[key] != nil })
}

// evictCredentials invalidates and removes the cached credentials that satisfy match.
func (a *Authenticator) evictCredentials(match func(digest, *cachedCredential) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, cached := range a.cache {
		if match(key, cached) {
			cached.invalidate()
			delete(a.cache, key)
		}
	}
}
