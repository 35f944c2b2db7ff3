package db

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const sqlStateReadOnly = "25006"

var (
	errUnreachable = apperror.New(errorcode.Unavailable, "the database cannot be reached; try again")
	errCertificate = apperror.New(errorcode.FailedPrecondition, "the database's TLS certificate is not valid; correct the certificate or the server's database URL")
)

// resourceErrors maps the SQLSTATEs of conditions that end without a change to this server.
var resourceErrors = map[string]error{
	"53000":          apperror.New(errorcode.Unavailable, "the database has insufficient resources; try again"),
	"53100":          apperror.New(errorcode.Unavailable, "the database's disk is full; try again when space is free"),
	"53200":          apperror.New(errorcode.Unavailable, "the database is out of memory; try again"),
	"53300":          apperror.New(errorcode.Unavailable, "the database has too many connections; try again"),
	"58030":          apperror.New(errorcode.Unavailable, "the database has a disk I/O error; try again"),
	sqlStateReadOnly: apperror.New(errorcode.Unavailable, "the database is read-only; try again when it accepts writes"),
}

// ClassifyError adds a problem to a database error: Unavailable if a retry can succeed, and
// FailedPrecondition if the configuration is wrong. Other errors are returned unchanged.
func ClassifyError(err error) error {
	if cause := classifyError(err); cause != nil {
		return errors.Join(cause, err)
	}
	return err
}

func classifyError(err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		if cause := classifyPgError(pgErr); cause != nil {
			return cause
		}
	}
	_, cannotConnect := errors.AsType[*pgconn.ConnectError](err)
	if _, invalid := errors.AsType[*tls.CertificateVerificationError](err); invalid && cannotConnect {
		return errCertificate
	}
	_, network := errors.AsType[*net.OpError](err)
	if cannotConnect || network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) {
		return errUnreachable
	}
	return nil
}

func classifyPgError(err *pgconn.PgError) error {
	if cause := resourceErrors[err.Code]; cause != nil {
		return cause
	}
	if err.SeverityUnlocalized != "FATAL" && err.SeverityUnlocalized != "PANIC" && !strings.HasPrefix(err.Code, "57P") {
		return nil
	}
	// The message of Postgres names the user and the host, and /healthz needs no token.
	var cause string
	switch {
	case strings.HasPrefix(err.Code, "28"):
		cause = "authentication failed"
	case err.Code == "3D000":
		cause = "the database does not exist"
	case err.Code == "42501":
		cause = "permission denied"
	case strings.HasPrefix(err.Code, "22"), strings.HasPrefix(err.Code, "42"):
		cause = "a connection parameter is not valid"
	default:
		return errUnreachable
	}
	return apperror.New(errorcode.FailedPrecondition,
		"Postgres rejects this server's connections: %s (SQLSTATE %s); correct the database URL or the Postgres configuration", cause, err.Code)
}
