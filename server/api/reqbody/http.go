package reqbody

import (
	"errors"
	"io"
	"net/http"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const retryAfterSeconds = "2"

// ReadHTTP is Read for an HTTP request. With an Unavailable error it also sets the Retry-After header.
func (b *Budget) ReadHTTP(w http.ResponseWriter, r *http.Request, maxBytes int, isGzip bool) ([]byte, *Body, error) {
	if r.ContentLength > int64(maxBytes) {
		return nil, nil, newTooLargeError(maxBytes)
	}
	content, body, err := b.Read(r.Context(), Source{Reader: r.Body, MaxBytes: maxBytes, IsGzip: isGzip, SetDeadline: func(deadline time.Time) {
		_ = http.NewResponseController(w).SetReadDeadline(deadline) // It fails only without an open connection.
	}})
	if errors.Is(err, ErrBusy) {
		// Many clients read the response only after sending the whole body. The last chunk's deadline still applies.
		_, _ = io.CopyN(io.Discard, r.Body, int64(maxBytes))
	}
	if apperror.HasCode(err, errorcode.Unavailable) {
		w.Header().Set("Retry-After", retryAfterSeconds)
	}
	return content, body, err
}
