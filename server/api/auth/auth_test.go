package auth_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"squadwatch/server/api/auth"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/errorcode"
)

const adminToken = "the admin's token"

type node struct {
	*auth.Authenticator
	t       *testing.T
	store   *store.Store
	handler http.Handler
}

func openStore(t *testing.T) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func newNode(t *testing.T, s *store.Store, admin string) *node {
	n := &node{Authenticator: auth.New(s.DB.Pool, admin), t: t, store: s}
	t.Cleanup(n.Close)
	mux := http.NewServeMux()
	for pattern, handler := range n.Routes(func(w http.ResponseWriter, _ *http.Request, form auth.LoginForm) {
		w.WriteHeader(form.Status)
		_, _ = io.WriteString(w, string(form.Failure))
	}) {
		mux.Handle(pattern, handler)
	}
	writePrincipalName := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, auth.GetPrincipal(r.Context()).Name)
	})
	mux.Handle("/any", auth.RequireReader(writePrincipalName))
	mux.Handle("/read", auth.RequireAccess(auth.Read, writePrincipalName))
	mux.Handle("/operate", auth.RequireAccess(auth.Operate, writePrincipalName))
	mux.Handle("/all-projects", auth.RequireAllProjects(writePrincipalName))
	n.handler = n.IdentifyPrincipal(mux)
	return n
}

func (n *node) sendRequest(method, path, form string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(n.t.Context(), method, "http://squadwatch.test"+path, strings.NewReader(form))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	n.handler.ServeHTTP(response, request)
	return response
}

func (n *node) expectStatus(status int, method, path string, headers ...string) *httptest.ResponseRecorder {
	n.t.Helper()
	response := n.sendRequest(method, path, "", headers...)
	if response.Code != status {
		n.t.Errorf("%s %s with %q: %d %s, expected %d", method, path, headers, response.Code, response.Body, status)
	}
	return response
}

func (n *node) authenticateAs(secret string) context.Context {
	n.t.Helper()
	ctx, release, err := n.AuthenticateBearer(n.t.Context(), "bearer "+secret)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(release)
	return ctx
}

func (n *node) createTestToken(token auth.Token) *auth.CreatedToken {
	n.t.Helper()
	token.Name = "made"
	created, err := n.CreateToken(n.authenticateAs(adminToken), token)
	if err != nil {
		n.t.Fatal(err)
	}
	return created
}

func (n *node) logIn(secret string) (cookie string) {
	n.t.Helper()
	return parseLoginCookie(n.t, n.sendRequest(http.MethodPost, "/login", "token="+url.QueryEscape(secret)))
}

func parseLoginCookie(t *testing.T, response *httptest.ResponseRecorder) string {
	t.Helper()
	cookie, err := http.ParseSetCookie(response.Header().Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.MaxAge < 365*24*3600 {
		t.Fatalf("%d with the cookie %v, %v", response.Code, cookie, err)
	}
	return cookie.Name + "=" + cookie.Value
}

func TestLevelsAndRoles(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	for secret, expected := range map[string][3]int{
		adminToken: {200, 200, 200},
		n.createTestToken(auth.Token{Access: auth.Operate}).Secret:              {200, 200, 200},
		n.createTestToken(auth.Token{Access: auth.Report}).Secret:               {200, 200, 403},
		n.createTestToken(auth.Token{Access: auth.Read, Role: "writer"}).Secret: {200, 403, 403},
		auth.NewSecret(): {401, 401, 401},
		"":               {401, 401, 401},
	} {
		for i, path := range []string{"/any", "/read", "/operate"} {
			n.expectStatus(expected[i], "GET", path, "Authorization", "Bearer "+secret)
		}
	}
	n.expectStatus(401, "GET", "/any")
}

func TestRequireAllProjectsRejectsProjectTokens(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	n.expectStatus(200, "GET", "/all-projects", "Authorization", "Bearer "+adminToken)
	n.expectStatus(401, "GET", "/all-projects")
	for _, level := range []auth.Access{auth.Read, auth.Report, auth.Operate} {
		n.expectStatus(403, "GET", "/all-projects", "Authorization", "Bearer "+n.createTestToken(auth.Token{Access: level}).Secret)
	}
}

func TestCookieIsAcceptedOnlyFromSameOrigin(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	cookie := n.logIn(adminToken)
	n.expectStatus(200, "POST", "/read", "Cookie", cookie)
	n.expectStatus(200, "POST", "/read", "Cookie", cookie, "Origin", "https://squadwatch.test")
	for _, origin := range []string{"http://dashboard.test", "http://squadwatch.test:8080", "null"} {
		n.expectStatus(403, "POST", "/read", "Cookie", cookie, "Origin", origin)
		n.expectStatus(401, "GET", "/read", "Cookie", cookie, "Origin", origin, "Upgrade", "websocket")
		n.expectStatus(403, "POST", "/login", "Origin", origin)
		for _, response := range []*httptest.ResponseRecorder{
			n.expectStatus(204, "OPTIONS", "/read", "Origin", origin, "Access-Control-Request-Method", "POST"),
			n.expectStatus(200, "POST", "/read", "Authorization", "Bearer "+adminToken, "Origin", origin),
		} {
			if h := response.Header(); h.Get("Access-Control-Allow-Origin") != "*" || h.Get("Access-Control-Allow-Credentials") != "" {
				t.Errorf("CORS headers: %v", h)
			}
		}
	}
	n.expectStatus(401, "GET", "/read", "Authorization", "Bearer "+strings.Split(cookie, "=")[1])
}

func TestLogoutAndNewLoginInvalidateCookie(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	first := n.logIn(adminToken)
	n.sendRequest(http.MethodPost, "/login", "token=wrong", "Cookie", first)
	n.expectStatus(200, "GET", "/read", "Cookie", first)

	// A pairing link replaces the login only after confirmation.
	link := n.createTestToken(auth.Token{Access: auth.Read}).PairingPath
	n.expectStatus(200, "GET", link, "Cookie", first)
	n.expectStatus(200, "GET", "/operate", "Cookie", first)
	second := parseLoginCookie(t, n.sendRequest(http.MethodPost, "/login", strings.TrimPrefix(link, "/login?"), "Cookie", first))
	n.expectStatus(401, "GET", "/read", "Cookie", first)
	n.expectStatus(200, "GET", "/read", "Cookie", second)

	n.expectStatus(303, "POST", "/logout", "Cookie", second)
	n.expectStatus(401, "GET", "/read", "Cookie", second)
}

func TestLoginRedirectsOnlyToLocalPaths(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	for next, expected := range map[string]string{
		"/s/1?item=2": "/s/1?item=2", "": "/", "//other.test": "/", `/\other.test`: "/", "/\t/other.test": "/", "https://other.test": "/",
	} {
		response := n.sendRequest(http.MethodPost, "/login", url.Values{"token": {" " + adminToken + "\n"}, "next": {next}}.Encode())
		if actual := response.Header().Get("Location"); actual != expected {
			t.Errorf("next=%q redirects to %q, expected %q", next, actual, expected)
		}
	}
	if response := n.sendRequest(http.MethodPost, "/login", "token=wrong"); response.Code != 401 || response.Body.String() != string(auth.InvalidToken) {
		t.Errorf("login with an invalid token returned %d %s, expected 401", response.Code, response.Body)
	}
}

func TestPairingLinkIsSingleUseAndItsLoginPersists(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	link := n.createTestToken(auth.Token{Access: auth.Read, Role: "writer"}).PairingPath
	n.expectStatus(200, "HEAD", link)
	paired := n.expectStatus(303, "GET", link)
	cookie := parseLoginCookie(t, paired)
	n.expectStatus(401, "GET", link)

	restarted := newNode(t, n.store, "another admin token")
	restarted.expectStatus(200, "GET", "/any", "Cookie", cookie)
	for _, response := range []*httptest.ResponseRecorder{paired, restarted.expectStatus(303, "GET", link, "Cookie", cookie)} {
		if actual := response.Header().Get("Location"); actual != "/wall/writer" {
			t.Errorf("Location = %q, expected /wall/writer", actual)
		}
	}
}

func TestChangingAdminTokenInvalidatesItsLoginsAndLinks(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	cookie := n.logIn(adminToken)
	link, err := n.NewLoginLink(n.authenticateAs(adminToken))
	if err != nil {
		t.Fatal(err)
	}
	newNode(t, n.store, adminToken).expectStatus(200, "GET", "/operate", "Cookie", cookie)
	changed := newNode(t, n.store, "another admin token")
	changed.expectStatus(401, "GET", "/any", "Cookie", cookie)
	changed.expectStatus(401, "GET", link)
}

func TestRevocationAndExpiryCancelRequestsOnEveryNode(t *testing.T) {
	t.Parallel()
	s := openStore(t)
	localNode, remoteNode := newNode(t, s, adminToken), newNode(t, s, adminToken)
	revoked, retained := localNode.createTestToken(auth.Token{Access: auth.Read}), localNode.createTestToken(auth.Token{Access: auth.Read})
	expiring := localNode.createTestToken(auth.Token{Access: auth.Read, ExpiresAt: new(time.Now().Add(3 * time.Second))})
	revokedContexts := []context.Context{remoteNode.authenticateAs(expiring.Secret), localNode.authenticateAs(revoked.Secret), remoteNode.authenticateAs(revoked.Secret)}
	validContext, cookie := remoteNode.authenticateAs(retained.Secret), remoteNode.logIn(revoked.Secret)

	if err := localNode.RevokeToken(localNode.authenticateAs(adminToken), revoked.ID); err != nil {
		t.Fatal(err)
	}
	localNode.expectStatus(401, "GET", "/any", "Authorization", "Bearer "+revoked.Secret)
	deadline := time.After(5 * time.Second)
	for i, ctx := range revokedContexts {
		select {
		case <-ctx.Done():
		case <-deadline:
		}
		if !errors.Is(context.Cause(ctx), auth.ErrRevoked) {
			t.Fatalf("request %d: %v", i, context.Cause(ctx))
		}
	}
	remoteNode.expectStatus(401, "GET", "/any", "Cookie", cookie)
	remoteNode.expectStatus(401, "GET", revoked.PairingPath)
	localNode.expectStatus(401, "GET", "/any", "Authorization", "Bearer "+expiring.Secret)
	if validContext.Err() != nil {
		t.Error("the context of an unrevoked token was cancelled")
	}
}

func TestCachedTokenNeedsNoQuery(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	secret := n.createTestToken(auth.Token{Access: auth.Report}).Secret
	n.authenticateAs(secret)
	n.store.Close()
	n.expectStatus(200, "GET", "/read", "Authorization", "Bearer "+secret)
}

func TestAProjectsAdminManagesOnlyThatProject(t *testing.T) {
	t.Parallel()
	n := newNode(t, openStore(t), adminToken)
	other := n.createTestToken(auth.Token{Access: auth.Read})
	ctx := n.authenticateAs(n.createTestToken(auth.Token{Access: auth.Admin, Project: "payments"}).Secret)
	created, err := n.CreateToken(ctx, auth.Token{Name: "ci", Access: auth.Report})
	if err != nil || auth.GetPrincipal(n.authenticateAs(created.Secret)).Project != "payments" {
		t.Fatalf("in its own project: %v", err)
	}
	if list, err := n.ListTokens(ctx, auth.GetPrincipal(ctx).Scope(), pagination.Page{First: 10}); err != nil || len(list.Nodes) != 2 {
		t.Errorf("listed %d tokens, %v", len(list.Nodes), err)
	}
	if err := n.RevokeToken(ctx, other.ID); !apperror.HasCode(err, errorcode.NotFound) {
		t.Errorf("revoking in another project: %v", err)
	}
	for token, expected := range map[*auth.Token]errorcode.Code{
		{Name: "x", Access: auth.Read, Project: "default"}:                         errorcode.Forbidden,
		{Name: " ", Access: auth.Read}:                                             errorcode.Invalid,
		{Name: "x\x00", Access: auth.Read}:                                         errorcode.Invalid,
		{Name: "x", Access: "ROOT"}:                                                errorcode.Invalid,
		{Name: "x", Access: auth.Report, Role: "writer"}:                           errorcode.Invalid,
		{Name: "x", Access: auth.Read, ExpiresAt: new(time.Now().Add(-time.Hour))}: errorcode.Invalid,
	} {
		if _, err := n.CreateToken(ctx, *token); !apperror.HasCode(err, expected) {
			t.Errorf("%+v: %v, expected %s", token, err, expected)
		}
	}
	if _, err := n.CreateToken(n.authenticateAs(created.Secret), auth.Token{Name: "x", Access: auth.Read}); !apperror.HasCode(err, errorcode.Forbidden) {
		t.Errorf("without ADMIN: %v", err)
	}
}
