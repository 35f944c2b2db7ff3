// Package pgtest gives each test an empty Postgres database of its own.
package pgtest

import (
	"context"
	"errors"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/embeddedpg"
	"squadwatch/server/platform/randomid"
)

// DatabaseURLVariable names the environment variable that points tests at a running server.
const DatabaseURLVariable = "SQUADWATCH_TEST_DATABASE_URL"

// URL returns the address of a new, empty database that is dropped when the test
// ends. It is on the server that Variable names, or else on a temporary one.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv(DatabaseURLVariable)
	if server == "" {
		server = sharedServer.acquire(t)
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s: %v", DatabaseURLVariable, err)
	}
	name := "test_" + randomid.New(26)
	execute(t, server, "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() { execute(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

func execute(t testing.TB, server, statement string) {
	t.Helper()
	ctx := context.Background() // The test's context has ended by the time of its cleanup.
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		t.Fatalf("connect to the test Postgres: %v", err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// StartTemporary starts a server for tests. Stopping it removes its files.
func StartTemporary(ctx context.Context) (serverURL string, stop func() error, err error) {
	dir, err := os.MkdirTemp("", "squadwatch-pgtest-")
	if err != nil {
		return "", nil, err
	}
	server, err := embeddedpg.Start(ctx, dir, "fsync=off", "max_connections=500")
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	return server.URL, func() error {
		server.Stop()
		return os.RemoveAll(dir)
	}, nil
}

// sharedServer is the process's temporary server, which runs while any test uses it.
var sharedServer temporaryServer

type temporaryServer struct {
	mu    sync.Mutex
	users int
	url   string
	stop  func() error
}

func (s *temporaryServer) acquire(t testing.TB) string {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		var err error
		if s.url, s.stop, err = StartTemporary(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	s.users++
	t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.users--; s.users == 0 {
			if err := s.stop(); err != nil {
				t.Error(err)
			}
		}
	})
	return s.url
}
