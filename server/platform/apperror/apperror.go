// Package apperror defines the errors that are shown to users: a stable code and a
// sentence that names the cause. Any other error is reported as Internal, and
// its text stays in the server's log.
package apperror

import (
	"errors"
	"fmt"
	"net/http"

	"squadwatch/shared/errorcode"
)

// An Error is an error whose message is safe to show to users.
type Error struct {
	Code    errorcode.Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an Error with code and a formatted message.
func New(code errorcode.Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// FromError returns the Error in err's chain, or an Internal one that reveals nothing.
func FromError(err error) *Error {
	if found, ok := errors.AsType[*Error](err); ok {
		return found
	}
	return &Error{Code: errorcode.Internal, Message: "internal error; the server's log has the details"}
}

// HasCode reports whether err is an Error with code.
func HasCode(err error, code errorcode.Code) bool { return err != nil && FromError(err).Code == code }

// GetHTTPStatus returns the HTTP status for code.
func GetHTTPStatus(code errorcode.Code) int {
	switch code {
	case errorcode.Invalid:
		return http.StatusBadRequest
	case errorcode.Unauthenticated:
		return http.StatusUnauthorized
	case errorcode.Forbidden:
		return http.StatusForbidden
	case errorcode.NotFound:
		return http.StatusNotFound
	case errorcode.Conflict:
		return http.StatusConflict
	case errorcode.Deleted:
		return http.StatusGone
	case errorcode.LimitExceeded:
		return http.StatusRequestEntityTooLarge
	case errorcode.FailedPrecondition:
		return http.StatusUnprocessableEntity
	case errorcode.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
