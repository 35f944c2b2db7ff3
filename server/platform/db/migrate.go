package db

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"squadwatch/migrations"
)

// migrate brings our tables and River's up to date. Nodes that start together take turns.
func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	lock, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer lock.Close(context.WithoutCancel(ctx)) // Closing releases the lock.
	if _, err := lock.Exec(ctx, `select pg_advisory_lock(hashtext('squadwatch migrations'))`); err != nil {
		return err
	}

	ours, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), migrations.Files)
	if err != nil {
		return err
	}
	defer ours.Close()
	current, newest, err := ours.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the database's version: %w", err)
	}
	if current > newest {
		return fmt.Errorf("the database has schema version %d and this binary knows only up to %d: run a newer Squadwatch", current, newest)
	}
	if _, err := ours.Up(ctx); err != nil {
		return fmt.Errorf("cannot migrate the database: %w", err)
	}

	rivers, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	if err == nil {
		_, err = rivers.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot migrate the job queue: %w", err)
	}
	return nil
}
