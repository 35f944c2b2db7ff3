// Package embeddedpg runs a private Postgres server as a child process. The server
// stops when its owner does, also when the owner is killed.
package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// supervisorScript execs its arguments, and sends them SIGINT (a fast shutdown) if standard
// input closes without a line, as it does when the parent process dies.
const supervisorScript = `exec 9<&0; { read -r _ <&9 || kill -INT $$; } & exec "$@" 9<&- </dev/null`

const superuser = "squadwatch"

// A Server is a running Postgres that listens on loopback.
type Server struct {
	// URL connects as the superuser. Its port differs from start to start.
	URL string

	supervisorInput io.WriteCloser
	binDir          string
	logPath         string
	exited          chan struct{}
}

// Start runs the cluster kept in dir, creating it if need be, and returns once it
// accepts connections. Settings are name=value pairs. The caller makes sure that
// dir has no other owner.
func Start(ctx context.Context, dir string, settings ...string) (*Server, error) {
	return startServer(ctx, dir, findFreePort, settings)
}

// maxPortAttempts bounds the retries when another process binds the chosen port before Postgres does.
const maxPortAttempts = 5

func startServer(ctx context.Context, dir string, choosePort func() (string, error), settings []string) (*Server, error) {
	c, err := openCluster(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer c.dirFile.Close()
	if err := c.initializeCluster(ctx); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		port, err := choosePort()
		if err != nil {
			return nil, err
		}
		address := url.URL{
			Scheme: "postgres", User: url.UserPassword(superuser, c.password),
			Host: net.JoinHostPort("127.0.0.1", port), Path: "/postgres", RawQuery: "sslmode=disable",
		}
		s := &Server{URL: address.String(), binDir: c.binDir, logPath: filepath.Join(dir, "log"), exited: make(chan struct{})}
		if err := s.startProcess(c, port, settings); err != nil {
			return nil, fmt.Errorf("start the embedded Postgres: %w", err)
		}
		if err = s.waitUntilReady(ctx); err == nil {
			return s, nil
		}
		if s.Stop(); attempt == maxPortAttempts || !strings.Contains(s.Err().Error(), "could not create any TCP/IP sockets") {
			return nil, err
		}
	}
}

func (s *Server) startProcess(c *cluster, port string, settings []string) error {
	args := []string{"-c", supervisorScript, "sh", filepath.Join(c.binDir, "postgres"), "-D", c.getChildPath("data"), "-h", "127.0.0.1", "-p", port, "-k", ""}
	// Failed statements would put users' text in the log.
	for _, setting := range append([]string{"log_checkpoints=off", "log_min_error_statement=panic"}, settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := c.newCommand(context.Background(), "/bin/sh", args...)
	cmd.Stdout, cmd.Stderr = log, log
	if s.supervisorInput, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(s.exited)
		_, _ = cmd.Process.Wait() // The log says why it ended.
		_, _ = io.WriteString(s.supervisorInput, "gone\n")
		_ = s.supervisorInput.Close()
	}()
	return nil
}

// waitUntilReady has no timeout, because the duration of crash recovery is unbounded.
func (s *Server) waitUntilReady(ctx context.Context) error {
	for {
		// If another program has the port, it may never answer.
		connectCtx, cancel := context.WithTimeout(ctx, 2*time.Second)
		conn, err := pgconn.Connect(connectCtx, s.URL)
		cancel()
		if err == nil {
			return conn.Close(ctx)
		}
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(pgErr.Code, "28") {
			return fmt.Errorf("the embedded Postgres refuses the password kept in %s", filepath.Dir(s.logPath))
		}
		select {
		case <-s.exited:
			return s.Err()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Stop shuts the server down and waits for it. It is idempotent.
func (s *Server) Stop() {
	_ = s.supervisorInput.Close()
	<-s.exited
}

// Done is closed once the server has exited.
func (s *Server) Done() <-chan struct{} { return s.exited }

// Err returns the last fatal error in the server's log.
func (s *Server) Err() error {
	log, _ := os.ReadFile(s.logPath) // Without a log, the message still names it.
	if i := strings.LastIndex(string(log), "FATAL:"); i >= 0 {
		reason, _, _ := strings.Cut(string(log[i+len("FATAL:"):]), "\n")
		return fmt.Errorf("the embedded Postgres stopped: %s (see %s)", strings.TrimSpace(reason), s.logPath)
	}
	return fmt.Errorf("the embedded Postgres stopped (see %s)", s.logPath)
}

func findFreePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// acquireLock takes the lock that every Postgres process inherits, and so waits
// for the server of a killed owner to finish shutting down.
func acquireLock(ctx context.Context, dir *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("an earlier Postgres is still running in %s", dir.Name())
		case <-time.After(25 * time.Millisecond):
		}
	}
}
