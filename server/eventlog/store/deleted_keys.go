package store

import (
	"context"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

// ErrRunDeleted is returned for the key of a deleted external run.
var ErrRunDeleted = apperror.New(errorcode.Deleted, "the run with this key was deleted")

const (
	// insertDeletedKey stores the key hash of run $1. It must run before the run's row is deleted.
	insertDeletedKey = `insert into deleted_run_keys (project, key_hash)
		select project, sha256(convert_to(key, 'UTF8')) from runs where id = $1 and kind = $2 and key is not null
		on conflict do nothing`
	fromDeletedKey = `from deleted_run_keys where project = $1 and key_hash = sha256(convert_to($2, 'UTF8'))`
)

// CheckKeyNotDeleted returns ErrRunDeleted if the project's run with this key was deleted and not created again.
func (w *Writer) CheckKeyNotDeleted(ctx context.Context, project, key string) error {
	return db.ClassifyError(checkKeyNotDeleted(ctx, w.pool, project, key))
}

// ClearDeletedKey allows importers to create the project's run with this key again.
func (w *Writer) ClearDeletedKey(ctx context.Context, project, key string) error {
	return db.ClassifyError(clearDeletedKey(ctx, w.pool, project, key))
}

func checkKeyNotDeleted(ctx context.Context, sql db.Querier, project, key string) error {
	var deleted bool
	if err := sql.QueryRow(ctx, `select exists (select `+fromDeletedKey+`)`, project, key).Scan(&deleted); err != nil || !deleted {
		return err
	}
	return ErrRunDeleted
}

func clearDeletedKey(ctx context.Context, sql db.Querier, project, key string) error {
	_, err := sql.Exec(ctx, `delete `+fromDeletedKey, project, key)
	return err
}

// applyDeletedKeyPolicy enforces spec.UnlessDeleted. Call it after the run's insert,
// which waits for a concurrent DeleteRun of the same key to commit.
func applyDeletedKeyPolicy(ctx context.Context, sql db.Querier, project string, spec NewRun) error {
	switch {
	case spec.Key == "" || spec.Kind != KindExternal:
		return nil
	case spec.UnlessDeleted:
		return checkKeyNotDeleted(ctx, sql, project, spec.Key)
	default:
		return clearDeletedKey(ctx, sql, project, spec.Key)
	}
}
