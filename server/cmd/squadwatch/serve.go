package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"squadwatch/server"
	"squadwatch/server/api/auth"
	"squadwatch/server/cli/client"
	"squadwatch/server/config"
	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/discovery"
	"squadwatch/server/platform/embeddedpg"
	"squadwatch/server/platform/version"
)

// Both timeouts are below the 10 seconds that container runtimes allow before they send SIGKILL.
const (
	stopTimeout = 8 * time.Second
	exitTimeout = 9800 * time.Millisecond
)

type serveFlags struct {
	addr, dataDir, configDir, databaseURL, demo, logFormat, logLevel string

	abandonedKeyID string
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server, and print a link that logs one browser in.

The admin token is SQUADWATCH_TOKEN, or else one that is made and kept in the data directory.
Connect a model with SQUADWATCH_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY, or in config.yaml.`,
		Example: `  squadwatch serve --demo
  squadwatch serve --addr 0.0.0.0:7420 --data-dir /srv/squadwatch --database-url postgres://db/squadwatch`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := startLogging(f.logFormat, f.logLevel); err != nil {
				return err
			}
			return runServer(cmd.Context(), f, cmd.OutOrStdout())
		},
	}
	dataDir, _ := datadir.GetDefaultPath() // Without a home, serve asks for the flag.
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "addr", "127.0.0.1:7420", "the `HOST:PORT` to listen on")
	flags.StringVar(&f.dataDir, "data-dir", dataDir, "the `DIR` for workspaces, keys and the embedded database")
	flags.StringVar(&f.configDir, "config-dir", config.DefaultDir(), "the `DIR` with config.yaml and squads/")
	flags.StringVar(&f.databaseURL, "database-url", "", "the `URL` of a Postgres database (default $SQUADWATCH_DATABASE_URL, or the embedded one)")
	flags.StringVar(&f.abandonedKeyID, "abandon-key", "", "start without the lost encryption key with this `ID`, which the startup error gives")
	flags.StringVar(&f.demo, "demo", "false", "use a scripted model; --demo=auto does so only if no model is configured")
	flags.Lookup("demo").NoOptDefVal = "true"
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func startLogging(format, levelName string) error {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return errors.New("--log-level is debug, info, warn or error")
	}
	switch options := (&slog.HandlerOptions{Level: level}); format {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, options)))
	default:
		return errors.New("--log-format is text or json")
	}
	return nil
}

// runServer returns when ctx has ended and everything it started has stopped.
func runServer(ctx context.Context, f serveFlags, out io.Writer) error {
	options, err := f.buildOptions()
	if err != nil {
		return err
	}
	options.AbandonedKeyID = f.abandonedKeyID
	if options.Listener, err = openListener(f.addr); err != nil {
		return err
	}
	defer options.Listener.Close()
	local := discovery.Server{URL: getLocalURL(options.Listener), Token: options.AdminToken, DataDir: options.DataDir.Path}

	var database *embeddedpg.Database
	var databaseDone <-chan struct{}
	if options.DatabaseURL == "" {
		if database, err = embeddedpg.StartInDataDir(ctx, options.DataDir.Path); err != nil {
			return err
		}
		defer database.Stop()
		options.DatabaseURL, local.DatabaseURL, databaseDone = database.URL, database.URL, database.Done()
	}
	node, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	if unregister, err := discovery.Register(local); err != nil {
		slog.Warn("commands on this machine will need SQUADWATCH_URL and SQUADWATCH_TOKEN", "error", err)
	} else {
		defer unregister()
	}
	printStartupMessage(ctx, out, options, local)

	select {
	case <-ctx.Done():
	case <-databaseDone:
		err = database.Err()
	}
	slog.Info("stopping")
	return errors.Join(err, stopWithinTimeout(context.WithoutCancel(ctx), node.Stop))
}

// stopWithinTimeout calls stop with a context that ends after stopTimeout, and returns
// by exitTimeout even if stop does not. Other nodes then recover the steps as after a crash.
func stopWithinTimeout(ctx context.Context, stop func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	stopped := make(chan error, 1)
	go func() { stopped <- stop(ctx) }()
	select {
	case err := <-stopped:
		return err
	case <-time.After(exitTimeout):
		slog.Warn("exiting before shutdown has finished", "timeout", exitTimeout)
		return nil
	}
}

func printStartupMessage(ctx context.Context, out io.Writer, options server.Options, local discovery.Server) {
	slog.Info("serving", "version", version.Current, "addr", options.Listener.Addr().String(), "dataDir", local.DataDir)
	model := ""
	switch {
	case options.Demo:
		model = " with a scripted model"
	case !options.Setup.Config.Models.IsConfigured():
		model = " with no model, so it can only listen to outside agents (set SQUADWATCH_MODEL to connect one, or pass --demo)"
	}
	fmt.Fprintf(out, "\nSquadwatch is running%s.\n", model)
	if isOutputLogged(options.Listener) {
		fmt.Fprintln(out, "For a link that logs you in, run: squadwatch login")
		return
	}
	link, err := client.New(local.URL, local.Token).CreateLoginLink(ctx)
	if err != nil {
		slog.Warn("no login link could be made; `squadwatch login` tries again", "error", err)
		return
	}
	fmt.Fprintf(out, "Log in with this link, which works once:\n\n  %s\n\n", link)
}

// isOutputLogged reports whether standard output may go to a service's log, whose readers must not become admins:
// it is systemd's journal, or it is no terminal and other machines can reach the server.
func isOutputLogged(listener net.Listener) bool {
	var stdout syscall.Stat_t
	if syscall.Fstat(syscall.Stdout, &stdout) == nil && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stdout.Dev, stdout.Ino) {
		return true
	}
	return !isTerminal(os.Stdout) && !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
}

func (f serveFlags) buildOptions() (options server.Options, err error) {
	options = server.Options{
		DatabaseURL: cmp.Or(f.databaseURL, os.Getenv("SQUADWATCH_DATABASE_URL")),
		AdminToken:  strings.TrimSpace(os.Getenv("SQUADWATCH_TOKEN")),
	}
	if options.Setup, err = server.LoadSetup(f.configDir); err != nil {
		return options, err
	}
	if f.demo == "auto" {
		options.Demo = !options.Setup.Config.Models.IsConfigured()
	} else if options.Demo, err = strconv.ParseBool(f.demo); err != nil {
		return options, errors.New("--demo is true, false or auto")
	}
	if f.dataDir == "" {
		return options, errors.New("there is no home directory to keep the data in: pass --data-dir")
	}
	if options.DataDir, err = datadir.Open(f.dataDir); err == nil && options.AdminToken == "" {
		options.AdminToken, err = options.DataDir.LoadAdminToken(auth.NewSecret())
	}
	return options, err
}

func openListener(addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, fmt.Errorf("--addr takes HOST:PORT, such as 127.0.0.1:7420, not %q", addr)
	}
	listener, err := net.Listen("tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is taken, already in use by another program: stop that, or choose another port with --addr", addr)
	}
	return listener, err
}

// getLocalURL returns the URL at which this machine can connect to listener.
func getLocalURL(listener net.Listener) string {
	addr := *listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}
