package db

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// checkSessions makes sure that a connection keeps its session, as LISTEN, locks
// and prepared statements need. Behind a pooler that shares sessions, a
// notification never finds its listener.
func checkSessions(ctx context.Context, pool *pgxpool.Pool) error {
	listener, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer listener.Close(context.WithoutCancel(ctx))
	if _, err := listener.Exec(ctx, `listen squadwatch_probe`); err != nil {
		return err
	}
	if _, err := pool.Exec(ctx, `notify squadwatch_probe`); err != nil {
		return err
	}
	wait, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, err = listener.WaitForNotification(wait); errors.Is(err, context.DeadlineExceeded) {
		return errors.New("LISTEN does not work on this database connection: connect to Postgres directly, or through a pooler in session mode")
	}
	return err
}
