package store_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/errorcode"
)

func TestClassifyErrorMapsSQLStates(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		severity, sqlState string
		expectedCode       errorcode.Code
		expectedText       string
	}{
		{"ERROR", "53100", errorcode.Unavailable, "disk is full"},
		{"PANIC", "53100", errorcode.Unavailable, "disk is full"},
		{"ERROR", "53200", errorcode.Unavailable, "out of memory"},
		{"FATAL", "53300", errorcode.Unavailable, "too many connections"},
		{"ERROR", "25006", errorcode.Unavailable, "read-only"},
		{"FATAL", "57P01", errorcode.Unavailable, "cannot be reached"},
		{"FATAL", "25P03", errorcode.Unavailable, "cannot be reached"},
		{"FATAL", "28P01", errorcode.FailedPrecondition, "authentication failed"},
		{"FATAL", "42501", errorcode.FailedPrecondition, "permission denied"},
		{"ERROR", "23505", errorcode.Internal, "internal error"},
	} {
		actual := apperror.FromError(db.ClassifyError(&pgconn.PgError{SeverityUnlocalized: test.severity, Code: test.sqlState}))
		if actual.Code != test.expectedCode || !strings.Contains(actual.Message, test.expectedText) {
			t.Errorf("%s %s = %s %q, expected %s %q", test.severity, test.sqlState, actual.Code, actual.Message, test.expectedCode, test.expectedText)
		}
	}
}

func TestMissingDatabaseIsNotRetryable(t *testing.T) {
	t.Parallel()
	address := eventlogtest.Must(url.Parse(pgtest.URL(t)))(t)
	address.Path += "_missing"
	if _, err := pgx.Connect(t.Context(), address.String()); !apperror.HasCode(db.ClassifyError(err), errorcode.FailedPrecondition) {
		t.Errorf("ClassifyError(%v) is not FAILED_PRECONDITION", err)
	}
}

func TestHealthFailsWhileDatabaseIsReadOnly(t *testing.T) {
	t.Parallel()
	log, ctx := eventlogtest.New(t), t.Context()
	runID := log.OpenRun()
	admin := eventlogtest.Must(pgx.Connect(ctx, log.URL))(t)
	defer admin.Close(ctx)
	alterDatabase := `alter database ` + admin.Config().Database + ` set default_transaction_read_only = `
	eventlogtest.Must(admin.Exec(ctx, alterDatabase+`on`))(t)
	log.Store.DB.Pool.Reset()

	_, writeErr := log.Store.DB.Pool.Exec(ctx, `delete from nodes`)
	for _, err := range []error{db.ClassifyError(writeErr), log.Store.DB.CheckHealth(ctx)} {
		if !apperror.HasCode(err, errorcode.Unavailable) || !strings.Contains(apperror.FromError(err).Message, "read-only") {
			t.Fatalf("error = %v, expected UNAVAILABLE that names the read-only database", err)
		}
	}
	eventlogtest.Must(admin.Exec(ctx, alterDatabase+`off`))(t)
	for deadline := time.Now().Add(time.Minute); log.Store.DB.CheckHealth(ctx) != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("CheckHealth = %v after 1 minute, expected nil", log.Store.DB.CheckHealth(ctx))
		}
	}
	log.Append(runID, eventlogtest.NewDelta("item", "text"))
	log.OpenRun()
}
