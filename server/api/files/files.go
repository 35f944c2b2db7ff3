// Package files serves attachments, workspace files, repository uploads and patches over HTTP.
package files

import (
	"context"
	"net/http"
	"net/url"

	"squadwatch/server/api/auth"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/jsonutil"
)

// BuildRunFileURL returns the URL path of the file name in a run's workspace.
func BuildRunFileURL(runID, name string) string { return buildFileURL("runs", runID, name) }

// BuildAttachmentURL returns the URL path of the attachment name.
func BuildAttachmentURL(sessionID, name string) string {
	return buildFileURL("sessions", sessionID, name)
}

func buildFileURL(collection, id, name string) string {
	return (&url.URL{Path: "/api/" + collection + "/" + id + "/files/" + name}).EscapedPath()
}

// NewRoutes returns the handlers by ServeMux pattern. Each checks the access level and scope of the request's principal.
func NewRoutes(logStore *store.Store, workspaces *workspace.Workspaces, repositories *gitrepo.Store) map[string]http.Handler {
	h := handlers{logStore, workspaces, repositories}
	return map[string]http.Handler{
		"PUT /api/sessions/{session}/files/{path...}":    auth.RequireAccess(auth.Operate, h.requireSession(h.putAttachment)),
		"DELETE /api/sessions/{session}/files/{path...}": auth.RequireAccess(auth.Operate, h.requireSession(h.deleteAttachment)),
		"GET /api/sessions/{session}/files/{path...}":    auth.RequireAccess(auth.Read, h.requireSession(h.getAttachment)),
		"PUT /api/sessions/{session}/repository":         auth.RequireAccess(auth.Operate, h.requireSession(h.putRepository)),
		"GET /api/runs/{run}/files/{path...}":            auth.RequireAccess(auth.Read, requireRun(logStore, h.getRunFile)),
		"GET /api/runs/{run}/patch":                      auth.RequireAccess(auth.Read, NewPatchHandler(logStore, repositories)),
	}
}

type handlers struct {
	logStore     *store.Store
	workspaces   *workspace.Workspaces
	repositories *gitrepo.Store
}

// A RunGetter returns the run with the given id if scope allows it.
type RunGetter interface {
	GetRun(ctx context.Context, scope store.Scope, id string) (*store.Run, error)
}

func requireRun(runs RunGetter, serve func(http.ResponseWriter, *http.Request, *store.Run) error) http.Handler {
	return requireResource("run", runs.GetRun, serve)
}

func (h handlers) requireSession(serve func(http.ResponseWriter, *http.Request, *store.Session) error) http.Handler {
	return requireResource("session", h.logStore.Sessions.Get, serve)
}

// requireResource calls serve with the resource whose ID is the path value pathParameter, if it is in the
// principal's scope. It writes any error as the response.
func requireResource[R any](
	pathParameter string, getResource func(context.Context, store.Scope, string) (R, error), serve func(http.ResponseWriter, *http.Request, R) error,
) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resource, err := getResource(r.Context(), auth.GetPrincipal(r.Context()).Scope(), r.PathValue(pathParameter))
		if err == nil {
			err = serve(w, r, resource)
		}
		if err != nil {
			apperror.WriteResponse(w, r, db.ClassifyError(err))
		}
	})
}

func (h handlers) putAttachment(w http.ResponseWriter, r *http.Request, session *store.Session) error {
	name := r.PathValue("path")
	if r.ContentLength > workspace.MaxFileBytes {
		return workspace.NewFileTooLargeError(name)
	}
	file, err := h.workspaces.AddAttachment(session.ID, name, r.Body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = jsonutil.WriteLine(w, struct { // The client may have disconnected.
		workspace.File
		URL string `json:"url"`
	}{file, BuildAttachmentURL(session.ID, name)})
	return nil
}

func (h handlers) deleteAttachment(w http.ResponseWriter, r *http.Request, session *store.Session) error {
	if err := h.workspaces.DeleteAttachment(session.ID, r.PathValue("path")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (h handlers) getAttachment(w http.ResponseWriter, r *http.Request, session *store.Session) error {
	return serveFile(w, r, h.workspaces.GetAttachmentDirectory(session.ID))
}

func (h handlers) getRunFile(w http.ResponseWriter, r *http.Request, run *store.Run) error {
	return serveFile(w, r, h.workspaces.GetRunDirectory(run.ID))
}
