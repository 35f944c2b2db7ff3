// Package highlight does syntax highlighting on the server, since the lexers would double the size of the WASM.
package highlight

import (
	"context"
	"html"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	maxCodeBytes     = 64 << 10
	maxLanguageBytes = 256
	// lexerTimeout bounds a backtracking lexer. Code that is not tokenized by then is returned unhighlighted.
	lexerTimeout = 2 * time.Second
)

// NewHandler returns the handler of POST /api/highlight?language=NAME, where NAME is a language or
// a file name and the request body is the code. The response is the code as
// escaped HTML, in spans with chroma's class names.
func NewHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCodeBytes))
		if err != nil {
			apperror.WriteResponse(w, r, apperror.New(errorcode.LimitExceeded, "the code to highlight is larger than the limit of %d KB", maxCodeBytes>>10))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), lexerTimeout)
		defer cancel()
		// The response is a fragment for the page to insert. A browser must not render it as a document.
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, renderHTML(ctx, string(code), r.URL.Query().Get("language"))) // The client may have disconnected.
	})
}

// renderHTML returns highlighted HTML whose text content equals code.
func renderHTML(ctx context.Context, code, language string) (fragment string) {
	var builder strings.Builder
	defer func() {
		_ = recover() // chroma's iterator reports a lexer error by panicking. The remaining code is returned unhighlighted.
		fragment = builder.String() + html.EscapeString(code)
	}()
	for token := range tokenizeCode(code, language) {
		remainingCode, isPrefix := strings.CutPrefix(code, token.Value)
		if !isPrefix || ctx.Err() != nil {
			break // Some lexers append a trailing newline.
		}
		code = remainingCode
		if class := chroma.StandardTypes[token.Type]; class == "" || token.Type == chroma.TextWhitespace {
			builder.WriteString(html.EscapeString(token.Value))
		} else {
			builder.WriteString(`<span class="` + class + `">` + html.EscapeString(token.Value) + "</span>")
		}
	}
	return
}

// tokenizeCode yields the tokens of code, or none if language has no lexer.
func tokenizeCode(code, language string) iter.Seq[chroma.Token] {
	if len(language) <= maxLanguageBytes {
		if lexer := lexers.Get(language); lexer != nil {
			if tokens, err := lexer.Tokenise(code, chroma.WithEnsureLF(false)); err == nil {
				return tokens
			}
		}
	}
	return func(func(chroma.Token) bool) {}
}
