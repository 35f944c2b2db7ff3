package web

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"html/template"
	"net/http"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/server/api/auth"
	"squadwatch/server/platform/apperror"
	"squadwatch/wasm/ui"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/prerender"
)

// contentSecurityPolicy blocks all cross-origin resources, and all inline scripts and styles.
const contentSecurityPolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; manifest-src 'self'; worker-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// GraphiQL's editor and dialogs create inline styles at run time.
var graphiQLContentSecurityPolicy = strings.NewReplacer("style-src 'self'", "style-src 'self' 'unsafe-inline'", "img-src 'self'", "img-src 'self' data:").Replace(contentSecurityPolicy)

//go:embed document.html
var documentSource string

var documentTemplate = template.Must(template.New("document").Parse(documentSource))

// documentData is the data of the template document.html.
type documentData struct {
	Env   components.Env
	Title string
	// Boot is non-nil on pages that load the WASM app.
	Boot       *ui.Boot
	IsGraphiQL bool

	// writeDocument and renderDocument set these fields.
	ViewerID        string
	StaticURLPrefix string
	Body            template.HTML
	HasWASM         bool
}

// writeDocument responds with a complete HTML document. body may be nil.
func (s *Site) writeDocument(w http.ResponseWriter, r *http.Request, status int, data documentData, body app.Composer) {
	data.ViewerID = "nobody"
	if principal := auth.GetPrincipal(r.Context()); principal != nil {
		data.ViewerID = "token " + principal.TokenID
	}
	page, err := s.renderDocument(data, body)
	// Cross-site responses are not compressed: their size could leak a secret next to reflected text (BREACH).
	shouldCompress := acceptsEncoding(r, "gzip") && r.Header.Get("Sec-Fetch-Site") != "cross-site"
	if err == nil && shouldCompress {
		page, err = compressGzip(page, gzip.BestSpeed)
	}
	if err != nil {
		apperror.WriteResponse(w, r, err)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	if data.IsGraphiQL {
		header.Set("Content-Security-Policy", graphiQLContentSecurityPolicy)
	}
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set(viewerHeader, data.ViewerID)
	if shouldCompress {
		header.Set("Content-Encoding", "gzip")
	}
	w.WriteHeader(status)
	_, _ = w.Write(page) // The client may have disconnected.
}

func (s *Site) renderDocument(data documentData, body app.Composer) ([]byte, error) {
	data.Title, data.StaticURLPrefix, data.HasWASM = components.FormatTabTitle(data.Title), s.assets.getURLPrefix(), s.assets.hasWASM()
	if body != nil {
		html, err := prerender.RenderHTML(body)
		if err != nil {
			return nil, err
		}
		data.Body = template.HTML(html) //nolint:gosec // prerender has escaped it.
	}
	var page bytes.Buffer
	err := documentTemplate.Execute(&page, data)
	return page.Bytes(), err
}
