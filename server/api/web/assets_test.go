package web

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"

	"squadwatch/wasm/ui"
)

func TestAssetsAreServedInAcceptedEncoding(t *testing.T) {
	var compressed bytes.Buffer
	writer := brotli.NewWriter(&compressed)
	_, _ = io.WriteString(writer, "module")
	_ = writer.Close()
	assets := newAssetSet(map[string][]byte{"app.wasm.br": compressed.Bytes()})

	for acceptEncoding, expected := range map[string]string{"gzip, deflate, br": "br", "gzip": "gzip", "br;q=0, gzip;q=0.5": "gzip", "": ""} {
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", acceptEncoding)
		assets.serveFile(response, request, "app.wasm", "no-cache")

		var body io.Reader = response.Body
		switch expected {
		case "br":
			body = brotli.NewReader(body)
		case "gzip":
			body, _ = gzip.NewReader(body)
		}
		content, err := io.ReadAll(body)
		if actual := response.Header().Get("Content-Encoding"); actual != expected || string(content) != "module" || err != nil {
			t.Errorf("Accept-Encoding %q: got content %q, Content-Encoding %q, error %v", acceptEncoding, content, actual, err)
		}
	}
}

func TestBuildIDChangesWithFileContent(t *testing.T) {
	oldAssets := newAssetSet(map[string][]byte{"sw.js": []byte(buildIDPlaceholder), "app.css": []byte("a")})
	newAssets := newAssetSet(map[string][]byte{"sw.js": []byte(buildIDPlaceholder), "app.css": []byte("b")})
	if workerScript, _ := newAssets.files["sw.js"][""](); oldAssets.buildID == newAssets.buildID || string(workerScript) != newAssets.buildID {
		t.Errorf("build ids are %s and %s, sw.js contains %s; expected distinct ids and the second in sw.js", oldAssets.buildID, newAssets.buildID, workerScript)
	}
}

func TestPageWithoutWASMShowsBuildInstructions(t *testing.T) {
	site := &Site{assets: newAssetSet(nil)}
	response := httptest.NewRecorder()
	site.writeAppPage(response, httptest.NewRequest(http.MethodGet, "/", nil), http.StatusOK, ui.Boot{})
	if page := response.Body.String(); !strings.Contains(page, "make build") || strings.Contains(page, "wasm_exec.js") {
		t.Errorf("page = %s", page)
	}
}
