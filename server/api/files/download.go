package files

import (
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"squadwatch/server/api/auth"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document"
)

const plainTextType = "text/plain; charset=utf-8"

// inlineImageTypes are the only content types besides plain text that are served inline.
var inlineImageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func serveFile(w http.ResponseWriter, r *http.Request, directory workspace.Directory) error {
	name := r.PathValue("path")
	if redact.IsPrivateFile(path.Clean(name)) || redact.IsPrivateFile(directory.ResolveSymlinks(name)) {
		if err := auth.GetPrincipal(r.Context()).RequireAccess(auth.Operate); err != nil {
			return err
		}
	}
	if r.URL.Query().Get("as") == "text" {
		doc, _, err := directory.ReadDocument(r.Context(), name, document.DetectFormat(name))
		if err == nil {
			serveSandboxedContent(w, r, name+".txt", plainTextType, strings.NewReader(doc.Text), time.Time{})
		}
		return err
	}
	file, info, err := directory.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	prefix := make([]byte, 512)
	size, _ := file.ReadAt(prefix, 0) // io.EOF is expected for a short file, and ServeContent reports other errors.
	contentType := http.DetectContentType(prefix[:size])
	switch {
	case slices.Contains(inlineImageTypes, contentType) || strings.HasPrefix(contentType, "text/plain"):
	case strings.HasPrefix(contentType, "text/"):
		contentType = plainTextType
	default:
		contentType = ""
	}
	serveSandboxedContent(w, r, name, contentType, file, info.ModTime())
	return nil
}

// serveSandboxedContent serves content with headers that prevent script execution in the server's origin. If contentType
// is empty, the response is a download.
func serveSandboxedContent(w http.ResponseWriter, r *http.Request, name, contentType string, content io.ReadSeeker, modTime time.Time) {
	disposition := "inline"
	if contentType == "" || r.URL.Query().Has("download") {
		disposition, contentType = "attachment", "application/octet-stream"
	}
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": path.Base(name)}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	http.ServeContent(w, r, "", modTime, content)
}
