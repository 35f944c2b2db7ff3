package files_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"squadwatch/server/api/auth"
	"squadwatch/server/api/files"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/test/pgtest"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document/documenttest"
)

func TestRoutes(t *testing.T) {
	s, err := store.Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	session, err := s.Sessions.Create(t.Context(), store.Unrestricted, "", "")
	if err != nil {
		t.Fatal(err)
	}
	workspaces := workspace.New(t.TempDir())
	mux := http.NewServeMux()
	for pattern, handler := range files.NewRoutes(s, workspaces, nil) {
		mux.Handle(pattern, handler)
	}
	admin := &auth.Principal{Access: auth.Admin}
	send := func(p *auth.Principal, method, target string, body io.Reader, status int) *httptest.ResponseRecorder {
		t.Helper()
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequestWithContext(auth.WithPrincipal(t.Context(), p), method, target, body))
		if response.Code != status {
			t.Errorf("%s %s returned %d %s, expected %d", method, target, response.Code, response.Body, status)
		}
		return response
	}
	buildURL := func(name string) string { return files.BuildAttachmentURL(session.ID, name) }

	for name, c := range map[string]struct{ content, contentType string }{
		"法规/100% #1?.html": {"<script>alert(1)</script>", "text/plain; charset=utf-8"},
		"x.svg":            {`<?xml version="1.0"?><svg onload="alert(1)"/>`, "text/plain; charset=utf-8"},
		"x.png":            {"\x89PNG\r\n\x1a\n", "image/png"},
		"x.pdf":            {"%PDF-1.4", "application/octet-stream"},
		"x.docx":           {string(documenttest.BuildDOCX("条例")), "application/octet-stream"},
	} {
		send(admin, "PUT", buildURL(name), strings.NewReader(c.content), 201)
		actual := send(admin, "GET", buildURL(name), nil, 200)
		if h := actual.Header(); actual.Body.String() != c.content || h.Get("Content-Type") != c.contentType ||
			h.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(h.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("%s has the headers %v", name, h)
		}
	}

	send(admin, "PUT", buildURL("x.docx"), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)), 400)
	send(admin, "PUT", buildURL("x.docx"), io.MultiReader(strings.NewReader(strings.Repeat("x", workspace.MaxFileBytes+1))), 413)
	if actual := send(admin, "GET", buildURL("x.docx")+"?as=text", nil, 200).Body.String(); actual != "[page 1]\n条例\n" {
		t.Errorf("after two failed uploads the document reads %q", actual)
	}
	for _, path := range []string{"%2E%2E%2Fout", "a%00b", "x.png/inside", "法规", ""} {
		send(admin, "PUT", buildURL("")+path, strings.NewReader("x"), 400)
	}
	send(admin, "GET", buildURL("")+"%2E%2E%2Fout", nil, 400)
	send(admin, "GET", buildURL("absent"), nil, 404)
	send(admin, "GET", files.BuildRunFileURL("absent", "x.png"), nil, 404)
	send(&auth.Principal{Access: auth.Admin, Project: "other"}, "GET", buildURL("x.png"), nil, 404)
	send(&auth.Principal{Access: auth.Read, Project: "default"}, "PUT", buildURL("x.png"), nil, 403)

	reader := &auth.Principal{Access: auth.Read, Project: "default"}
	operator := &auth.Principal{Access: auth.Operate, Project: "default"}
	send(reader, "GET", buildURL("x.png"), nil, 200)
	for _, name := range []string{".env", "app/.env.local", "AGENTS.md"} {
		send(admin, "PUT", buildURL(name), strings.NewReader("NAME=value"), 201)
		for _, suffix := range []string{"", "?as=text", "?download", "%2F", "%2F%2E"} {
			send(reader, "GET", buildURL(name)+suffix, nil, 403)
		}
		send(operator, "GET", buildURL(name), nil, 200)
	}
	if err := os.Symlink(".env", filepath.Join(string(workspaces.GetAttachmentDirectory(session.ID)), "link.txt")); err != nil {
		t.Fatal(err)
	}
	send(reader, "GET", buildURL("link.txt"), nil, 403)
	send(operator, "GET", buildURL("link.txt"), nil, 200)
}
