package server

import (
	"context"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"squadwatch/server/api/auth"
	"squadwatch/server/api/export"
	"squadwatch/server/api/files"
	"squadwatch/server/api/highlight"
	"squadwatch/server/api/ingest"
	"squadwatch/server/api/otlp"
	"squadwatch/server/api/web"
	"squadwatch/server/platform/apperror"
)

// newRouter returns the handler of all HTTP routes. A route without auth middleware here checks access itself.
func (s *Server) newRouter(traceReceiver *otlp.Receiver) (http.Handler, error) {
	webHandler, err := web.New(s.graphqlHandler)
	if err != nil {
		return nil, err
	}
	logStore := s.services.Store
	routes := map[string]http.Handler{
		"/":            webHandler,
		"/graphql":     s.graphqlHandler,
		"GET /healthz": http.HandlerFunc(s.serveHealth),
		"GET /metrics": auth.RequireAllProjects(promhttp.Handler()),

		"POST /api/highlight":         auth.RequireReader(highlight.NewHandler()),
		"GET /api/runs/{run}/export":  auth.RequireReader(export.NewHandler(logStore)),
		"POST /api/runs/{run}/events": auth.RequireAccess(auth.Report, ingest.NewEventsHandler(s.services.Recorder)),
		"POST /v1/traces":             auth.RequireAccess(auth.Report, traceReceiver),
	}
	maps.Copy(routes, s.services.Auth.Routes(webHandler.RenderLoginPage))
	maps.Copy(routes, files.NewRoutes(logStore, s.services.Workspaces, s.services.Repositories))

	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	return s.services.Auth.IdentifyPrincipal(mux), nil
}

const healthTimeout = 2 * time.Second

// serveHealth responds with 200 if the database health check passes.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	if err := s.services.Store.DB.CheckHealth(ctx); err != nil {
		apperror.WriteResponse(w, r, err)
		return
	}
	_, _ = io.WriteString(w, "ok\n") // The client may have disconnected.
}
