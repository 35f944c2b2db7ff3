// Package server constructs and starts the components of one node. Stop stops all that Start started.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"squadwatch/graph"
	"squadwatch/graph/model"
	"squadwatch/graph/transport"
	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/api/auth"
	"squadwatch/server/api/ingest"
	"squadwatch/server/api/otlp"
	"squadwatch/server/demo"
	"squadwatch/server/engine"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/redact"
	"squadwatch/server/platform/version"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/server/workspace/sandbox"
)

// Options are a node's listener, storage and configuration.
type Options struct {
	Listener    net.Listener
	DatabaseURL string
	DataDir     *datadir.Dir
	Setup       *Setup
	AdminToken  string
	// Demo replaces the configured models with a script.
	Demo bool
	// AbandonedKeyID names a lost encryption key that the node may start without.
	AbandonedKeyID string
}

// A Server is a running node.
type Server struct {
	services       graph.Services
	httpServer     *http.Server
	graphqlHandler *transport.Handler
	// stopFuncs holds the stop function of each started component, in start order.
	stopFuncs []func()
}

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// abortDelay is how long Stop may use the database after its context has ended.
	abortDelay = 1500 * time.Millisecond
)

// Start returns once the node serves requests. ctx bounds only the startup.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := new(Server)
	if err := s.startComponents(ctx, options); err != nil {
		s.stopComponents()
		return nil, err
	}
	return s, nil
}

func (s *Server) startComponents(ctx context.Context, options Options) error {
	if err := s.startLog(ctx, options); err != nil {
		return err
	}
	if err := s.startEngine(ctx, options); err != nil {
		return err
	}
	if options.Demo {
		if err := s.startDemoRun(ctx); err != nil {
			return fmt.Errorf("cannot start the demo run: %w", err)
		}
	}
	traceReceiver := otlp.NewReceiver(s.services.Store, s.services.Recorder)
	s.startBackground(traceReceiver.RunTimeouts)
	s.startBackground(func(ctx context.Context) { ingest.RunTimeouts(ctx, s.services.Store, s.services.Recorder) })

	limits := options.Setup.Config.Connections
	s.graphqlHandler = graph.NewHandler(&s.services, transport.Limits{Connections: limits.PerToken, Subscriptions: limits.SubscriptionsPerToken})
	handler, err := s.newRouter(traceReceiver)
	if err != nil {
		return err
	}
	s.httpServer = &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	go func() {
		if err := s.httpServer.Serve(options.Listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the HTTP listener failed", "error", err)
		}
	}()
	return nil
}

func (s *Server) startLog(ctx context.Context, options Options) error {
	logStore, err := store.Open(ctx, options.DatabaseURL)
	if err != nil {
		return err
	}
	s.registerStopFunc(logStore.Close)
	if err := options.DataDir.Verify(ctx, state.NewRepository(logStore)); err != nil {
		return err
	}
	if err := options.DataDir.VerifyKey(ctx, state.NewRepository(logStore), options.AbandonedKeyID); err != nil {
		return err
	}
	secrets := append(options.Setup.listSecrets(), options.AdminToken)
	// A short password, such as "postgres", can be a common word, which must not be redacted.
	const minRedactedPasswordBytes = 12
	if password := logStore.DB.Pool.Config().ConnConfig.Password; len(password) >= minRedactedPasswordBytes {
		secrets = append(secrets, password)
	}
	s.services = graph.Services{
		Store: logStore, Recorder: recorder.New(logStore, redact.New(secrets...)), Feed: feed.Start(logStore), Auth: auth.New(logStore.DB.Pool, options.AdminToken),
		Workspaces: workspace.New(options.DataDir.Path), Repositories: gitrepo.NewStore(options.DataDir.Path),
	}
	s.registerStopFunc(s.services.Feed.Close)
	s.registerStopFunc(s.services.Auth.Close)
	return s.services.Auth.CheckAdminToken(ctx)
}

func (s *Server) startEngine(ctx context.Context, options Options) error {
	settings := options.Setup.Config
	commandSandbox := sandbox.New(ctx, settings.Shell, s.listPrivatePaths(options)...)
	if sandboxErr := commandSandbox.ProbeError(); sandboxErr != nil {
		slog.Warn("commands have no sandbox, so each will wait for approval", "reason", sandboxErr)
	}
	if options.Demo {
		demoModel, err := demo.Start(commandSandbox.ProbeError() == nil)
		if err != nil {
			return err
		}
		s.registerStopFunc(func() { demoModel.Close() })
		settings.Models = demoModel.Settings()
	}
	webClient, err := web.New(settings.Web)
	if err != nil {
		return err
	}
	models, mcpServers := llm.NewModels(settings.Models), mcp.NewServers(settings.MCP)
	s.registerStopFunc(models.Close)
	s.registerStopFunc(mcpServers.Close)
	engine, err := engine.New(engine.Options{
		Settings: settings.Runs, Catalog: options.Setup.Squads, DataDir: options.DataDir,
		Store: s.services.Store, Recorder: s.services.Recorder, Feed: s.services.Feed,
		Models: models, MCP: mcpServers, WebClient: webClient, Shell: shell.NewManager(commandSandbox, filepath.Join(options.DataDir.Path, "scratch")),
	})
	if err == nil {
		err = engine.Start(ctx)
	}
	if err != nil {
		return err
	}
	s.registerStopFunc(engine.Stop)
	s.services.Engine = engine
	s.services.ServerInfo = model.Server{
		Version: version.Current, Model: model.NullIfZero(settings.Models.Providers[settings.Models.Model].Model),
		Scripted: options.Demo, WebSearch: webClient.CanSearch(), Sandbox: commandSandbox.ProbeError() == nil,
	}
	return nil
}

// listPrivatePaths returns the paths that the sandbox must hide from commands.
func (s *Server) listPrivatePaths(options Options) []string {
	paths := []string{options.DataDir.Path, options.Setup.Dir}
	if defaultDataDir, err := datadir.GetDefaultPath(); err == nil {
		paths = append(paths, defaultDataDir)
	}
	if host := s.services.Store.DB.Pool.Config().ConnConfig.Host; filepath.IsAbs(host) {
		paths = append(paths, host)
	}
	return paths
}

func (s *Server) registerStopFunc(stop func()) { s.stopFuncs = append(s.stopFuncs, stop) }

// startBackground calls run in a goroutine, with a context that is cancelled when the node stops.
func (s *Server) startBackground(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var goroutines sync.WaitGroup
	goroutines.Go(func() { run(ctx) })
	s.registerStopFunc(func() {
		cancel()
		goroutines.Wait()
	})
}

// Stop tells subscribers to reconnect, drains requests until ctx ends, and transfers running steps to other nodes.
func (s *Server) Stop(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { time.AfterFunc(abortDelay, s.services.Store.DB.Abort) })()
	var streams sync.WaitGroup
	streams.Go(s.graphqlHandler.Close)
	err := s.httpServer.Shutdown(ctx)
	if err != nil {
		err = s.httpServer.Close()
	}
	s.services.Engine.Stop()
	streams.Wait()
	s.stopComponents()
	return err
}

func (s *Server) stopComponents() {
	for _, stop := range slices.Backward(s.stopFuncs) {
		stop()
	}
	s.stopFuncs = nil
}
