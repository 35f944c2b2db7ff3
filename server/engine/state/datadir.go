package state

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ClaimDataDir records the id of the database's data directory unless one is
// recorded already, and returns the recorded one.
func (r *Repository) ClaimDataDir(ctx context.Context, id string) (recorded string, err error) {
	err = r.pool.QueryRow(ctx, `insert into data_directory (id) values ($1)
		on conflict (one) do update set id = data_directory.id returning id`, id).Scan(&recorded)
	return recorded, err
}

// UpdateKeyCheck calls update with a ciphertext of the database's key, or with nil if the database has no
// encrypted data, and stores the ciphertext that it returns. Concurrent calls are serialized. It requires ClaimDataDir.
func (r *Repository) UpdateKeyCheck(ctx context.Context, update func(keyCheck []byte) ([]byte, error)) error {
	return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		// Every run with encrypted data has an execution. While key_check is null, the newest request substitutes for it.
		var keyCheck []byte
		err := tx.QueryRow(ctx, `select case when exists (select from executions) then coalesce(key_check,
				(select request from executions join runs on runs.id = run_id order by created_at desc, runs.id desc limit 1)) end
			from data_directory for update`).Scan(&keyCheck)
		if err != nil {
			return err
		}
		if keyCheck, err = update(keyCheck); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `update data_directory set key_check = $1`, keyCheck)
		return err
	})
}
