package mcp

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"squadwatch/server/platform/process"
	"squadwatch/shared/event"
	"squadwatch/shared/textutil"
)

// A serverTransport is usable until the context that opened it is cancelled.
type serverTransport struct {
	transport sdk.Transport
	// waitForError, called after that cancellation, returns the server process's failure, if any.
	waitForError func() error
}

func (c *connection) openHTTPTransport(context.Context) (serverTransport, error) {
	client := &http.Client{
		Transport: headerTransport(c.Headers),
		CheckRedirect: func(next *http.Request, previousRequests []*http.Request) error {
			if next.URL.Host != previousRequests[0].URL.Host || len(previousRequests) > 5 {
				return http.ErrUseLastResponse // The configured headers must not be sent to another host.
			}
			return nil
		},
	}
	return serverTransport{
		transport:    &sdk.StreamableClientTransport{Endpoint: c.URL, HTTPClient: client, DisableStandaloneSSE: true},
		waitForError: func() error { return nil },
	}, nil
}

type headerTransport map[string]string

func (h headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// openStdioTransport starts the command in an empty temporary directory, which is also its HOME.
func (c *connection) openStdioTransport(sessionCtx context.Context) (serverTransport, error) {
	home, err := os.MkdirTemp("", "squadwatch-mcp-")
	if err != nil {
		return serverTransport{}, err
	}
	stdin, requests, err := os.Pipe()
	if err != nil {
		_ = os.Remove(home)
		return serverTransport{}, err
	}
	responses, stdout := io.Pipe()
	context.AfterFunc(sessionCtx, func() { _ = responses.Close() })
	env := map[string]string{"PATH": os.Getenv("PATH"), "LANG": "C.UTF-8", "HOME": home}
	maps.Copy(env, c.Env)

	exitErr := make(chan error, 1)
	c.goroutines.Go(func() {
		defer os.RemoveAll(home)
		defer stdout.Close()
		defer stdin.Close()
		var stderr tailBuffer
		exit, err := process.Run(sessionCtx, process.Spec{
			Args: append([]string{c.Command}, c.Args...), Dir: home, Env: process.FormatEnvironment(env),
			Stdin: stdin, Stdout: stdout, Stderr: &stderr,
		})
		if err == nil && exit.Signal == "" {
			err = fmt.Errorf("%s exited with code %d: %s", c.Command, exit.Code, textutil.FormatPreview(string(stderr), stderrTailBytes))
		}
		exitErr <- err
	})
	return serverTransport{transport: &sdk.IOTransport{Reader: responses, Writer: requests}, waitForError: func() error { return <-exitErr }}, nil
}

const stderrTailBytes = 1 << 10

// A tailBuffer retains the last stderrTailBytes written to it.
type tailBuffer string

func (t *tailBuffer) Write(p []byte) (int, error) {
	*t = tailBuffer(event.TruncateStart(string(*t)+string(p), stderrTailBytes))
	return len(p), nil
}
