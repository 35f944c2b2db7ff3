package runner

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	headerTimeout   = 10 * time.Second
	shutdownTimeout = 15 * time.Second
)

// Serve serves on listener until ctx is done. It then cancels the steps in progress, which return failed results.
func (rn *Runner) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: rn.Handler(), ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
		shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		return server.Shutdown(shutdownCtx)
	}
}
