package reqbody

import (
	"bytes"
	"net/http"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// ReadContent returns a request's content, decompressed and without a byte order mark. The caller must release the Body.
func ReadContent(w http.ResponseWriter, r *http.Request) ([]byte, *Body, error) {
	encoding := strings.ToLower(r.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" && encoding != "gzip" {
		return nil, nil, apperror.New(errorcode.Invalid, "the content encoding %.20q is not supported; use gzip or none", encoding)
	}
	content, body, err := ProcessBudget.ReadHTTP(w, r, MaxBodyBytes, encoding == "gzip")
	return bytes.TrimPrefix(content, []byte("\uFEFF")), body, err
}
