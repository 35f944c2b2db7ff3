package main

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"squadwatch/server/platform/embeddedpg"
	"squadwatch/server/platform/randomid"
)

// A cluster is the one Postgres, with its default settings.
type cluster struct {
	server  *embeddedpg.Server
	dir     string
	admin   *pgx.Conn
	pid     int
	version string
}

func startCluster(ctx context.Context) (_ *cluster, err error) {
	c := &cluster{}
	if c.dir, err = os.MkdirTemp("", "squadwatch-bench-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.stop()
		}
	}()
	if c.server, err = embeddedpg.Start(ctx, c.dir, "fsync=on"); err != nil {
		return nil, err
	}
	if c.admin, err = pgx.Connect(ctx, c.server.URL); err != nil {
		return nil, err
	}
	c.version, _, _ = strings.Cut(c.admin.PgConn().ParameterStatus("server_version"), " ")
	backend, err := procfs.NewProc(int(c.admin.PgConn().PID()))
	if err != nil {
		return nil, err
	}
	stat, err := backend.Stat()
	c.pid = stat.PPID
	return c, err
}

func (c *cluster) stop() {
	if c.server != nil {
		c.server.Stop()
	}
	if err := os.RemoveAll(c.dir); err != nil {
		log.Println(err)
	}
}

// newDatabase creates an empty database. Dropping it also makes a checkpoint, so one scenario's writes are not counted in the next.
func (c *cluster) newDatabase(ctx context.Context) (databaseURL string, drop func(), err error) {
	address, err := url.Parse(c.server.URL)
	if err != nil {
		return "", nil, err
	}
	name := "bench_" + randomid.New(26)
	address.Path = "/" + name
	if err := c.execStatement(ctx, "create database "+name); err != nil {
		return "", nil, err
	}
	return address.String(), func() {
		if err := c.execStatement(ctx, "drop database "+name+" with (force)"); err != nil {
			log.Println(err)
		}
	}, nil
}

// execStatement ignores the cancellation of ctx, which would close the connection that later scenarios use.
func (c *cluster) execStatement(ctx context.Context, statement string) error {
	if _, err := c.admin.Exec(context.WithoutCancel(ctx), statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}

// getWALBytes returns the number of bytes written to the write-ahead log.
func (c *cluster) getWALBytes(ctx context.Context) (size float64, err error) {
	err = c.admin.QueryRow(context.WithoutCancel(ctx), "select (pg_current_wal_insert_lsn() - '0/0')::float8").Scan(&size)
	return size, err
}

// getDatabaseBytes returns how many bytes the scenario's databases take on disk.
func (c *cluster) getDatabaseBytes(ctx context.Context) (size float64, err error) {
	err = c.admin.QueryRow(context.WithoutCancel(ctx), "select sum(pg_database_size(oid))::float8 from pg_database where datname like 'bench%'").Scan(&size)
	return size, err
}
