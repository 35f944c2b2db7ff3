package apperror

import (
	"log/slog"
	"net/http"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// A Response is the body of a failed HTTP request. It has the shape of a GraphQL
// response, so that clients read errors from every route in one way.
type Response struct {
	Errors []ResponseError `json:"errors"`
}

// An ResponseError is one error in a Response.
type ResponseError struct {
	Message    string `json:"message"`
	Extensions struct {
		Code errorcode.Code `json:"code"`
	} `json:"extensions"`
}

// WriteResponse answers a request with err, and logs it if it is Internal.
func WriteResponse(w http.ResponseWriter, r *http.Request, err error) {
	found := FromError(err)
	if found.Code == errorcode.Internal && r.Context().Err() == nil {
		slog.ErrorContext(r.Context(), "request failed", "path", r.URL.Path, "error", err)
	}
	entry := ResponseError{Message: found.Message}
	entry.Extensions.Code = found.Code
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(GetHTTPStatus(found.Code))
	_ = jsonutil.WriteLine(w, Response{Errors: []ResponseError{entry}}) // The client may be gone.
}
