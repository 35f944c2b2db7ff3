package auth

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
	"squadwatch/shared/route"
)

const (
	cookieName        = "squadwatch"
	loginLifetime     = 30 * 24 * time.Hour
	loginLinkLifetime = 24 * time.Hour
	// cookieLifetime is the maximum that browsers allow. The server enforces the login's actual expiry.
	cookieLifetime = 400 * 24 * time.Hour
	maxFormBytes   = 16 << 10
)

// A LoginFailure is the reason for a failed login.
type LoginFailure string

// LoginFailure values.
const (
	InvalidToken LoginFailure = "token"
	InvalidLink  LoginFailure = "link"
)

// A LoginForm is the login page's data. The form posts the fields token and next to /login.
type LoginForm struct {
	// Status is the response's HTTP status code.
	Status int
	// Next is the redirect path after login, or empty.
	Next    string
	Failure LoginFailure
	// LinkCode, if set, is a link that would replace the current login. The form asks for confirmation and posts it as code.
	LinkCode string
}

// A LoginPage renders the form.
type LoginPage func(http.ResponseWriter, *http.Request, LoginForm)

// LoginPath returns the login URL for an anonymous request r, with r's URI as the parameter next.
func LoginPath(r *http.Request) string {
	if r.URL.RequestURI() == "/" {
		return "/login"
	}
	return "/login?next=" + url.QueryEscape(r.URL.RequestURI())
}

func buildLinkPath(code string) string { return "/login?code=" + code }

// Routes returns the login routes by ServeMux pattern. They must be wrapped by IdentifyPrincipal, and need no other middleware.
func (a *Authenticator) Routes(page LoginPage) map[string]http.Handler {
	l := loginHandler{a, page}
	return map[string]http.Handler{
		"GET /login":            http.HandlerFunc(l.showFormOrRedeemLink),
		"POST /login":           requireSameOrigin(l.submitForm),
		"POST /logout":          requireSameOrigin(l.logOut),
		"POST /api/login-links": RequireReader(http.HandlerFunc(l.createLink)),
	}
}

// NewLoginLink returns a path that logs one browser in as the context's principal, once.
func (a *Authenticator) NewLoginLink(ctx context.Context) (string, error) {
	code, err := a.issueCredential(ctx, GetPrincipal(ctx), linkCredential, loginLinkLifetime)
	return buildLinkPath(code), err
}

type loginHandler struct {
	*Authenticator
	page LoginPage
}

func requireSameOrigin(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isCrossOrigin(r) {
			writeError(w, r, errCrossOrigin)
			return
		}
		next(w, r)
	})
}

func (l loginHandler) createLink(w http.ResponseWriter, r *http.Request) {
	path, err := l.NewLoginLink(r.Context())
	if err != nil {
		writeError(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = jsonutil.WriteLine(w, struct { // The client may have disconnected.
		Path string `json:"path"`
	}{path})
}

// showFormOrRedeemLink shows the form, or redeems a link.
func (l loginHandler) showFormOrRedeemLink(w http.ResponseWriter, r *http.Request) {
	code, next := r.FormValue("code"), sanitizeLocalPath(r.FormValue("next"))
	if code == "" || r.Method == http.MethodHead {
		l.page(w, r, LoginForm{Status: http.StatusOK, Next: next})
		return
	}
	if current := GetPrincipal(r.Context()); current != nil {
		key := hashSecret(code)
		links, err := l.store.findCredentials(r.Context(), key[:])
		if err != nil {
			writeError(w, r, err)
			return
		}
		// A link of the admin token has no TokenID, and never reduces access.
		if len(links) > 0 && links[0].TokenID != "" && links[0].TokenID != current.TokenID {
			w.Header().Set("Cache-Control", "no-store")
			l.page(w, r, LoginForm{Status: http.StatusOK, Next: next, LinkCode: code})
			return
		}
	}
	p, err := l.redeemLink(r.Context(), code)
	if current := GetPrincipal(r.Context()); current != nil && apperror.HasCode(err, errorcode.Unauthenticated) {
		redirectAfterLogin(w, r, current, next) // A display may reload its redeemed pairing link as its start page.
		return
	}
	l.completeLogin(w, r, p, err, LoginForm{Next: next, Failure: InvalidLink})
}

func (l loginHandler) redeemLink(ctx context.Context, code string) (*Principal, error) {
	key := hashSecret(code)
	link, err := l.store.takeCredential(ctx, linkCredential, key[:])
	if err != nil {
		return nil, err
	}
	if link == nil {
		return nil, errInvalidToken
	}
	p, _, err := l.resolvePrincipal(ctx, link, code)
	return p, err
}

func (l loginHandler) submitForm(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if code := r.PostFormValue("code"); code != "" {
		p, err := l.redeemLink(r.Context(), code)
		l.completeLogin(w, r, p, err, LoginForm{Next: sanitizeLocalPath(r.FormValue("next")), Failure: InvalidLink})
		return
	}
	var p *Principal
	ctx, release, err := l.AuthenticateBearer(r.Context(), "Bearer "+r.PostFormValue("token"))
	if err == nil {
		defer release()
		p = GetPrincipal(ctx)
	}
	l.completeLogin(w, r, p, err, LoginForm{Next: sanitizeLocalPath(r.FormValue("next")), Failure: InvalidToken})
}

// completeLogin sets a login cookie for p and redirects. If err is Unauthenticated, it renders form instead.
func (l loginHandler) completeLogin(w http.ResponseWriter, r *http.Request, p *Principal, err error, form LoginForm) {
	w.Header().Set("Cache-Control", "no-store")
	if apperror.HasCode(err, errorcode.Unauthenticated) {
		form.Status = http.StatusUnauthorized
		l.page(w, r, form)
		return
	}
	var secret string
	if err == nil {
		lifetime := loginLifetime
		if p.Access == Read {
			lifetime = 0 // A wall display is unattended, so its login does not expire.
		}
		secret, err = l.issueCredential(r.Context(), p, cookieCredential, lifetime)
	}
	if err == nil {
		err = l.endLogin(r)
	}
	if err != nil {
		writeError(w, r, err)
		return
	}
	setCookie(w, r, secret, cookieLifetime)
	redirectAfterLogin(w, r, p, form.Next)
}

func redirectAfterLogin(w http.ResponseWriter, r *http.Request, p *Principal, next string) {
	switch {
	case p.Role != "":
		next = route.WallPath(p.Role)
	case next == "":
		next = "/"
	}
	// http.Redirect would clean the path, which can turn "/./\host" into another host.
	w.Header().Set("Location", next)
	w.WriteHeader(http.StatusSeeOther)
}

// sanitizeLocalPath returns next if a browser resolves it to a same-origin path, and otherwise "".
func sanitizeLocalPath(next string) string {
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) || !isPrintable(next) {
		return ""
	}
	return next
}

// endLogin revokes r's login cookie, if any, which also cancels the subscriptions of other tabs.
func (l loginHandler) endLogin(r *http.Request) error {
	cookie, _ := r.Cookie(cookieName)
	if cookie == nil {
		return nil
	}
	key := hashSecret(cookie.Value)
	// Revoking the login cancels r.Context() too.
	_, err := l.store.takeCredential(context.WithoutCancel(r.Context()), cookieCredential, key[:])
	l.evictCredentials(func(other digest, _ *cachedCredential) bool { return other == key })
	return err
}

func (l loginHandler) logOut(w http.ResponseWriter, r *http.Request) {
	if err := l.endLogin(r); err != nil {
		writeError(w, r, err)
		return
	}
	setCookie(w, r, "", -time.Second)
	w.Header().Set("Clear-Site-Data", `"storage"`)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, lifetime time.Duration) {
	w.Header().Del("Set-Cookie") // This overrides a cookie from renewCookie.
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// renewCookie extends the cookie's Max-Age on wall pages, so that an unattended display stays logged in.
func renewCookie(w http.ResponseWriter, r *http.Request, value string) {
	if route.Parse(r.URL.EscapedPath()).Page == route.Wall {
		setCookie(w, r, value, cookieLifetime)
	}
}
