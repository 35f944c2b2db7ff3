package state

import (
	"bytes"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

// An IdempotencyKey holds the hashes of a client's key and of the mutation that it was sent with.
type IdempotencyKey struct{ KeyHash, RequestHash []byte }

// ErrDuplicateRequest means that another transaction has committed the same IdempotencyKey.KeyHash.
var ErrDuplicateRequest = apperror.New(errorcode.Conflict, "a request with this idempotencyKey has already been committed")

var errKeyReused = apperror.New(errorcode.Conflict, "idempotencyKey was already used with another mutation or other arguments; use a new key for each request")

// InsertIdempotencyKey associates key with the locked run, or returns ErrDuplicateRequest.
// It blocks while another transaction is inserting the same key. A nil key is a no-op.
func InsertIdempotencyKey(tx *recorder.Tx, key *IdempotencyKey) error {
	if key == nil {
		return nil
	}
	inserted, err := tx.SQL().Exec(tx.Context(), `insert into idempotency_keys (key_hash, request_hash, run_id) values ($1, $2, $3)
		on conflict do nothing`, key.KeyHash, key.RequestHash, tx.RunID())
	if err == nil && inserted.RowsAffected() == 0 {
		return ErrDuplicateRequest
	}
	return err
}

// FindRunByIdempotencyKey returns the run associated with key, or nil if there is none.
// It returns a Conflict error if key.RequestHash differs from the stored one.
func (r *Repository) FindRunByIdempotencyKey(ctx context.Context, scope store.Scope, key *IdempotencyKey) (*store.Run, error) {
	var runID string
	var requestHash []byte
	err := r.pool.QueryRow(ctx, `select run_id, request_hash from idempotency_keys where key_hash = $1`, key.KeyHash).Scan(&runID, &requestHash)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, db.ClassifyError(err)
	case !bytes.Equal(requestHash, key.RequestHash):
		return nil, errKeyReused
	}
	return r.store.GetRun(ctx, scope, runID)
}
