package auth

import (
	"net/http"
	"net/url"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

var errCrossOrigin = apperror.New(errorcode.Forbidden, "a page from another origin cannot use a login; it must send a bearer token")

// IdentifyPrincipal is the middleware of every route. It adds the principal to the request's context, which is cancelled when the
// token is revoked or expires. It rejects an invalid bearer token, and passes requests without credentials to next as
// anonymous.
//
// Any origin may use a bearer token, which a browser never sends automatically. The cookie is accepted only from the same
// origin.
func (a *Authenticator) IdentifyPrincipal(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		crossOrigin := isCrossOrigin(r)
		if crossOrigin && r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" {
			allowPreflight(w.Header(), r)
			w.WriteHeader(http.StatusNoContent)
			return
		}
		cookie, _ := r.Cookie(cookieName)
		switch authorization := r.Header.Get("Authorization"); {
		// Basic credentials belong to a reverse proxy.
		case authorization != "" && !strings.HasPrefix(authorization, "Basic "):
			if crossOrigin {
				w.Header().Set("Access-Control-Allow-Origin", "*")
			}
			ctx, release, err := a.AuthenticateBearer(r.Context(), authorization)
			if err != nil {
				writeError(w, r, err)
				return
			}
			defer release()
			r = r.WithContext(ctx)
		case cookie == nil:
		case crossOrigin && strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
			// Browsers always send the cookie with a WebSocket handshake, so it is ignored. The page may send a token in
			// connection_init.
		case crossOrigin:
			writeError(w, r, errCrossOrigin)
			return
		default:
			ctx, release, err := a.authenticate(r.Context(), cookieCredential, cookie.Value)
			if err == nil {
				defer release()
				r = r.WithContext(ctx)
				renewCookie(w, r, cookie.Value)
			} else if !apperror.HasCode(err, errorcode.Unauthenticated) {
				writeError(w, r, err)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func isCrossOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return false
	}
	parsed, err := url.Parse(origin)
	return err != nil || !strings.EqualFold(parsed.Host, r.Host)
}

// allowPreflight sets the CORS headers without Allow-Credentials, so browsers omit the cookie from the actual request.
func allowPreflight(header http.Header, r *http.Request) {
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "7200")
}

// RequireAccess calls next only for principals that have level and no role restriction.
func RequireAccess(level Access, next http.Handler) http.Handler {
	return requireAccess(level, false, next)
}

// RequireReader calls next for any principal, so next must enforce Scope.Role.
func RequireReader(next http.Handler) http.Handler { return requireAccess(Read, true, next) }

// RequireAllProjects calls next only for the server's admin token, whose scope includes every project.
func RequireAllProjects(next http.Handler) http.Handler {
	return RequireReader(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !GetPrincipal(r.Context()).Scope().AllProjects {
			writeError(w, r, apperror.New(errorcode.Forbidden, "%s covers all projects, so it requires the server's admin token", r.URL.Path))
			return
		}
		next.ServeHTTP(w, r)
	}))
}

func requireAccess(level Access, rolesAllowed bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := GetPrincipal(r.Context())
		err := p.RequireAccess(level)
		if err == nil && p.Role != "" && !rolesAllowed {
			err = ErrRoleToken
		}
		if err != nil {
			writeError(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	if apperror.HasCode(err, errorcode.Unauthenticated) {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	apperror.WriteResponse(w, r, db.ClassifyError(err))
}
