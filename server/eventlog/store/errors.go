package store

import (
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// ErrNoRun is returned for a run that does not exist or is outside the caller's scope.
var ErrNoRun = apperror.New(errorcode.NotFound, "there is no run with this id")

var errNoSession = apperror.New(errorcode.NotFound, "there is no session with this id")
