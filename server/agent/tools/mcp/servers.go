package mcp

import (
	"context"
	"errors"
	"sync"
	"time"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// connectTimeout includes the time that npx or uvx needs to download a server.
const connectTimeout = time.Minute

// Servers manages the connections to the configured servers. A node connects on a project's first use of a server,
// shares that session among the project's runs, and reconnects if it is lost.
type Servers struct {
	settings map[string]Settings
	// cancel cancels lifetimeCtx, which terminates all processes and sessions. goroutines waits for them.
	lifetimeCtx context.Context
	cancel      context.CancelFunc
	goroutines  sync.WaitGroup

	mu          sync.Mutex
	connections map[connectionKey]*connection
}

// A connectionKey includes the project, because an MCP session can hold state.
type connectionKey struct{ project, name string }

// NewServers returns the servers in settings, without connecting to any.
func NewServers(settings map[string]Settings) *Servers {
	lifetimeCtx, cancel := context.WithCancel(context.Background())
	return &Servers{settings: settings, lifetimeCtx: lifetimeCtx, cancel: cancel, connections: map[connectionKey]*connection{}}
}

// IsConfigured reports whether a server called name is configured.
func (s *Servers) IsConfigured(name string) bool {
	_, configured := s.settings[name]
	return configured
}

func (s *Servers) getConnection(key connectionKey) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connections[key] == nil {
		s.connections[key] = &connection{Settings: s.settings[key.name], name: key.name, lifetimeCtx: s.lifetimeCtx, goroutines: &s.goroutines, sessionLock: make(chan struct{}, 1)}
	}
	return s.connections[key]
}

// Close returns when every session and process has ended.
func (s *Servers) Close() {
	s.cancel()
	s.goroutines.Wait()
}

// ListTools returns the current tools of the server name for project, each named server__tool.
func (s *Servers) ListTools(ctx context.Context, project, name string) ([]loop.Tool, error) {
	if !s.IsConfigured(name) {
		return nil, apperror.New(errorcode.Invalid, "config.yaml has no MCP server named %q.", name)
	}
	conn := s.getConnection(connectionKey{project, name})
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	tools, err := conn.listTools(ctx)
	if errors.Is(err, errSessionLost) {
		tools, err = conn.listTools(ctx)
	}
	if err != nil {
		return nil, apperror.New(errorcode.Unavailable, "The MCP server %s is not available: %v", name, err)
	}
	return tools, nil
}
