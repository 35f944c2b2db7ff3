package highlight_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"squadwatch/server/api/highlight"
)

func postCode(language, code string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	highlight.NewHandler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/api/highlight?language="+language, strings.NewReader(code)))
	return w
}

func TestHandlerHighlightsCodeAndPreservesText(t *testing.T) {
	spanPattern := regexp.MustCompile(`<span class="[a-z0-9]+">|</span>`)
	for _, testCase := range []struct{ language, code, expected string }{
		{"go", "func f() {} // <b>", `<span class="kd">func</span>`},
		{"main.py", "def f():\r\n  return '<script>'", `<span class="k">def</span>`},
		{"json", `{"路径": "</code><img src=x>"}`, `<span class="nt">`},
		{"c", "int x; // no last newline", `<span class="kt">int</span>`},
		{"no-such-language", "<i>", "&lt;i&gt;"},
	} {
		actual := postCode(testCase.language, testCase.code).Body.String()
		text := spanPattern.ReplaceAllString(actual, "")
		if !strings.Contains(actual, testCase.expected) || strings.Contains(text, "<") || html.UnescapeString(text) != testCase.code {
			t.Errorf("language %s, code %q: got %q, expected the same text with %q", testCase.language, testCase.code, actual, testCase.expected)
		}
	}
}

func TestHandlerRejectsCodeAboveSizeLimit(t *testing.T) {
	if w := postCode("go", strings.Repeat("x", 65<<10)); w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("got status %d, expected 413: %s", w.Code, w.Body)
	}
}
