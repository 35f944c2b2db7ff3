package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// runLogTransaction calls prepare in a transaction, then sends the statements that prepare
// queued in writes and the commit as one batch. A transaction that updates log_head must
// do so in writes: the row lock is then released without a round trip to this node.
func (w *Writer) runLogTransaction(ctx context.Context, prepare func(tx pgx.Tx, writes *pgx.Batch) error) error {
	conn, err := w.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	tx, err := conn.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() {
		const idleStatus = 'I'
		if conn.Conn().PgConn().TxStatus() != idleStatus {
			_ = tx.Rollback(ctx) // A failed rollback closes the connection, which also ends the transaction.
		}
	}()
	var writes pgx.Batch
	if err := prepare(tx, &writes); err != nil {
		return err
	}
	if writes.Len() == 0 {
		return tx.Commit(ctx)
	}
	writes.Queue(`commit`)
	return tx.SendBatch(ctx, &writes).Close()
}
