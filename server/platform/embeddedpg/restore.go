package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

// ErrNotEmpty means that Restore would mix a dump with other data.
var ErrNotEmpty = errors.New("the database is not empty")

// Restore loads a dump in pg_dump's custom format into the empty database, in one transaction.
func (s *Server) Restore(ctx context.Context, dump io.Reader) error {
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var hasTables bool
	if err := conn.QueryRow(ctx, `select exists (select from pg_stat_user_tables)`).Scan(&hasTables); err != nil {
		return err
	}
	if hasTables {
		return ErrNotEmpty
	}
	program, err := exec.LookPath(filepath.Join(s.binDir, "pg_restore"))
	if err != nil {
		program = "pg_restore" // Some builds of the server come without the client programs.
	}
	config := conn.Config()
	cmd := exec.CommandContext(ctx, program, "--no-owner", "--no-privileges", "--single-transaction", "--dbname", config.Database)
	// The environment keeps the password out of ps.
	cmd.Stdin, cmd.Env = dump, []string{"PGHOST=" + config.Host, fmt.Sprint("PGPORT=", config.Port), "PGUSER=" + config.User, "PGPASSWORD=" + config.Password}
	output, err := cmd.CombinedOutput()
	if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		return fmt.Errorf("nothing was restored: %s", strings.TrimSpace(string(output)))
	}
	return err
}
