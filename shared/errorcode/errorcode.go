// Package errorcode lists the error codes of the API.
package errorcode

// A Code classifies an error. Clients may rely on these values.
type Code string

// The codes.
const (
	Invalid         Code = "BAD_USER_INPUT"
	Unauthenticated Code = "UNAUTHENTICATED"
	Forbidden       Code = "FORBIDDEN"
	NotFound        Code = "NOT_FOUND"
	Conflict        Code = "CONFLICT"
	Deleted         Code = "DELETED"
	LimitExceeded   Code = "LIMIT_EXCEEDED"
	Unavailable     Code = "UNAVAILABLE"
	Internal        Code = "INTERNAL"

	// FailedPrecondition means that a retry fails too, until the configuration or the target changes.
	FailedPrecondition Code = "FAILED_PRECONDITION"
)
