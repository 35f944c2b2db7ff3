package embeddedpg_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/embeddedpg"
)

func startAndConnect(t *testing.T, dir string) (*embeddedpg.Server, *pgx.Conn) {
	t.Helper()
	server, err := embeddedpg.Start(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	conn, err := pgx.Connect(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return server, conn
}

func TestDataSurvivesARestartBelowAPrivateDirectory(t *testing.T) {
	private := t.TempDir()
	if err := os.Chmod(private, 0o700); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(private, "with space")
	server, conn := startAndConnect(t, dir)
	if _, err := conn.Exec(t.Context(), "CREATE TABLE kept AS SELECT 7 AS n"); err != nil {
		t.Fatal(err)
	}
	config := conn.Config()
	config.Password = "postgres"
	if _, err := pgx.ConnectConfig(t.Context(), config); err == nil {
		t.Error("connected with a wrong password")
	}
	server.Stop()

	server, conn = startAndConnect(t, dir)
	var n int
	if err := conn.QueryRow(t.Context(), "SELECT n FROM kept").Scan(&n); err != nil || n != 7 {
		t.Fatalf("after a restart: %d, %v", n, err)
	}
	server.Stop()

	if err := os.WriteFile(filepath.Join(dir, "data", "PG_VERSION"), []byte("9\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := embeddedpg.Start(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "Postgres 9, which made this data") {
		t.Errorf("with another major version: %v", err)
	}
}
