package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/andybalholm/brotli"

	"squadwatch/server/platform/apperror"
	"squadwatch/wasm/ui/styles"
)

//go:embed static dist
var embeddedFiles embed.FS

var contentTypes = map[string]string{
	".css":         "text/css; charset=utf-8",
	".graphql":     "text/plain; charset=utf-8",
	".js":          "text/javascript; charset=utf-8",
	".png":         "image/png",
	".svg":         "image/svg+xml",
	".txt":         "text/plain; charset=utf-8",
	".wasm":        "application/wasm",
	".webmanifest": "application/manifest+json",
}

// buildIDPlaceholder is replaced with the build id in static files that refer to other files.
const buildIDPlaceholder = "{{build}}"

// An assetSet holds the static files. Their URLs contain buildID, a hash of all their
// contents, so a browser can cache them indefinitely and never mixes two builds.
type assetSet struct {
	buildID string
	files   map[string]asset
}

// An asset maps a content encoding to a function that returns the encoded content, computed on first use.
type asset map[string]func() ([]byte, error)

func loadAssets() (*assetSet, error) {
	stylesheet, err := styles.BuildStylesheet()
	if err != nil {
		return nil, err
	}
	contents := map[string][]byte{"app.css": stylesheet}
	names, err := fs.Glob(embeddedFiles, "*/*")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if contents[path.Base(name)], err = embeddedFiles.ReadFile(name); err != nil {
			return nil, err
		}
	}
	return newAssetSet(contents), nil
}

// newAssetSet indexes contents, which is keyed by file name. A name ending in .br marks Brotli-compressed content.
func newAssetSet(contents map[string][]byte) *assetSet {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		hash.Write(contents[name])
	}
	a := &assetSet{buildID: hex.EncodeToString(hash.Sum(nil)[:6]), files: map[string]asset{}}
	for storedName, content := range contents {
		name, isCompressed := strings.CutSuffix(storedName, ".br")
		if contentTypes[path.Ext(name)] == "" {
			continue
		}
		readUncompressed := func() ([]byte, error) {
			return bytes.ReplaceAll(content, []byte(buildIDPlaceholder), []byte(a.buildID)), nil
		}
		file := asset{}
		if isCompressed {
			readUncompressed = func() ([]byte, error) { return io.ReadAll(brotli.NewReader(bytes.NewReader(content))) }
			file["br"] = func() ([]byte, error) { return content, nil }
		}
		file["gzip"] = sync.OnceValues(func() ([]byte, error) {
			content, err := readUncompressed()
			if err != nil {
				return nil, err
			}
			return compressGzip(content, gzip.BestCompression)
		})
		file[""] = sync.OnceValues(readUncompressed)
		a.files[name] = file
	}
	return a
}

func compressGzip(content []byte, level int) ([]byte, error) {
	var compressed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&compressed, level)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(content)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}

func (a *assetSet) hasWASM() bool { return a.files["app.wasm"] != nil }

func (a *assetSet) getURLPrefix() string { return "/static/" + a.buildID }

func (a *assetSet) serveVersionedFile(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("build") != a.buildID {
		http.NotFound(w, r)
		return
	}
	a.serveFile(w, r, r.PathValue("name"), "public, max-age=31536000, immutable")
}

func (a *assetSet) serveFile(w http.ResponseWriter, r *http.Request, name, cacheControl string) {
	file := a.files[name]
	if file == nil {
		http.NotFound(w, r)
		return
	}
	encoding := ""
	for _, candidate := range []string{"gzip", "br"} {
		if file[candidate] != nil && acceptsEncoding(r, candidate) {
			encoding = candidate
		}
	}
	content, err := file[encoding]()
	if err != nil {
		apperror.WriteResponse(w, r, err)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Cache-Control", cacheControl)
	header.Set("Vary", "Accept-Encoding")
	header.Set("ETag", `"`+a.buildID+encoding+`"`)
	if encoding != "" {
		header.Set("Content-Encoding", encoding)
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func acceptsEncoding(r *http.Request, encoding string) bool {
	return slices.ContainsFunc(strings.Split(r.Header.Get("Accept-Encoding"), ","), func(entry string) bool {
		name, weight, hasWeight := strings.Cut(strings.ReplaceAll(entry, " ", ""), ";q=")
		return name == encoding && (!hasWeight || strings.Trim(weight, "0.") != "")
	})
}
