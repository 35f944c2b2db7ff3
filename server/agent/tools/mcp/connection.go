package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/version"
)

// A connection holds one project's session with one server, and reopens it on demand.
type connection struct {
	Settings
	name        string
	lifetimeCtx context.Context
	goroutines  *sync.WaitGroup

	// sessionLock guards session. It is a channel so that acquiring it can be cancelled.
	sessionLock chan struct{}
	session     *session
}

type session struct {
	*sdk.ClientSession
	// lifetimeCtx is cancelled when the session closes, and cancel closes the session.
	lifetimeCtx context.Context
	cancel      context.CancelFunc
}

var errSessionLost = errors.New("its tools could not be listed")

func (c *connection) listTools(ctx context.Context) ([]loop.Tool, error) {
	current, err := c.getSession(ctx)
	if err != nil {
		return nil, err
	}
	var tools []loop.Tool
	for mcpTool, err := range current.Tools(ctx, nil) {
		if err != nil {
			if ctx.Err() == nil {
				current.cancel()
			}
			return nil, fmt.Errorf("%w: %w", errSessionLost, err)
		}
		tool, err := c.adaptTool(mcpTool)
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func (c *connection) getSession(ctx context.Context) (*session, error) {
	select {
	case c.sessionLock <- struct{}{}:
		defer func() { <-c.sessionLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.session == nil || c.session.lifetimeCtx.Err() != nil {
		newSession, err := c.openSession(ctx)
		if err != nil {
			return nil, err
		}
		c.session = newSession
	}
	return c.session, nil
}

func (c *connection) openSession(ctx context.Context) (*session, error) {
	sessionCtx, cancel := context.WithCancel(c.lifetimeCtx)
	openTransport := c.openHTTPTransport
	if c.Command != "" {
		openTransport = c.openStdioTransport
	}
	transport, err := openTransport(sessionCtx)
	if err != nil {
		cancel()
		return nil, err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "squadwatch", Version: version.Current},
		&sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	clientSession, err := client.Connect(ctx, transport.transport, nil)
	if err != nil {
		cancel()
		return nil, cmp.Or(transport.waitForError(), err)
	}
	c.goroutines.Go(func() {
		_ = clientSession.Wait() // The next use of the session reports the error.
		cancel()
	})
	c.goroutines.Go(func() {
		<-sessionCtx.Done()
		_ = clientSession.Close()
	})
	return &session{ClientSession: clientSession, lifetimeCtx: sessionCtx, cancel: cancel}, nil
}
