// Package web serves the app: pages prerendered for the authenticated principal, and their static files.
//
// It does not use go-app's handler, which gives every user's page the same ETag,
// caches the home page in its service worker, and does not escape attributes.
// Pages read their data through the GraphQL handler, as the browser does, so
// a token's scope is enforced by one implementation.
package web

import (
	"fmt"
	"io"
	"net/http"

	"squadwatch/wasm/ui"
)

// A Site is the app's HTTP handler. It must be wrapped in auth's IdentifyPrincipal, and redirects anonymous requests to the login page.
type Site struct {
	graphQLHandler http.Handler
	assets         *assetSet
	mux            *http.ServeMux
}

// New returns a Site. graphQLHandler must execute a POST request as the principal in its context.
func New(graphQLHandler http.Handler) (*Site, error) {
	assets, err := loadAssets()
	if err != nil {
		return nil, fmt.Errorf("loading static assets: %w", err)
	}
	s := &Site{graphQLHandler: graphQLHandler, assets: assets, mux: http.NewServeMux()}
	s.mux.HandleFunc("GET /", s.servePage)
	s.mux.HandleFunc("GET /graphiql", s.serveGraphiQL)
	s.mux.HandleFunc("GET /static/offline", s.serveOfflinePage)
	s.mux.HandleFunc("GET /static/{build}/{name}", assets.serveVersionedFile)
	s.mux.HandleFunc("GET "+ui.BuildPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		_, _ = io.WriteString(w, assets.buildID) // The client may have disconnected.
	})
	// These URLs do not contain the build id.
	for path, name := range map[string]string{
		"/sw.js": "sw.js", "/manifest.webmanifest": "manifest.webmanifest", "/favicon.ico": "icon-192.png",
	} {
		s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { assets.serveFile(w, r, name, "no-cache") })
	}
	return s, nil
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}
