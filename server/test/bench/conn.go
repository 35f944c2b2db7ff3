package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/http"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"squadwatch/shared/jsonutil"
)

// A conn is one keep-alive HTTP connection, for one goroutine. It costs a
// fraction of an http.Client, which matters when the servers share the cores.
// What its methods return is valid until the next call.
type conn struct {
	*node
	socket  net.Conn
	reader  *bufio.Reader
	request []byte
	body    bytes.Buffer
}

// dial returns a connection that is closed when ctx ends.
func (n *node) dial(ctx context.Context) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", n.host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	return &conn{node: n, socket: socket, reader: bufio.NewReader(socket)}, nil
}

// runWorkers runs workers at once, each with its own connection, until all are done or one fails.
func (n *node) runWorkers(ctx context.Context, workers int, work func(ctx context.Context, c *conn, worker int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error {
			c, err := n.dial(ctx)
			if err != nil {
				return err
			}
			return work(ctx, c, worker)
		})
	}
	return group.Wait()
}

// withConnection runs work on a new connection.
func (n *node) withConnection(ctx context.Context, work func(*conn) error) error {
	return n.runWorkers(ctx, 1, func(_ context.Context, c *conn, _ int) error { return work(c) })
}

// sendRequest sends a request with one more header line, and returns the body of a 200 response as it was sent.
func (c *conn) sendRequest(method, path, header string, body []byte) ([]byte, error) {
	c.request = fmt.Appendf(c.request[:0], "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\nContent-Length: %d\r\n\r\n%s",
		method, path, c.host, c.token, header, len(body), body)
	if _, err := c.socket.Write(c.request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := c.body.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %.300s", method, path, response.Status, c.body.Bytes())
	}
	return c.body.Bytes(), nil
}

// postGraphQL sends an encoded GraphQL request, and returns the value at a gjson path in its data.
func (c *conn) postGraphQL(request []byte, path string) (gjson.Result, error) {
	body, err := c.sendRequest(http.MethodPost, "/graphql", "Content-Type: application/json", request)
	if err != nil {
		return gjson.Result{}, err
	}
	value := gjson.GetBytes(body, "data."+path)
	if value.Type == gjson.Null || bytes.Contains(body, []byte(`"errors":`)) {
		return value, fmt.Errorf("asked for %s and got %.300s", path, body)
	}
	return value, nil
}

type variables map[string]any

func (c *conn) runOperation(operation string, vars variables, path string) (gjson.Result, error) {
	request, err := json.Marshal(variables{"query": operation, "variables": vars}, jsonutil.Lenient)
	if err != nil {
		return gjson.Result{}, err
	}
	return c.postGraphQL(request, path)
}

func (c *conn) openRun(title string) (id string, err error) {
	value, err := c.runOperation(openRunOperation, variables{"title": title}, "openRun.id")
	return value.Str, err
}

// getPage returns a page, uncompressed.
func (c *conn) getPage(path string) ([]byte, error) {
	return c.sendRequest(http.MethodGet, path, "Accept: text/html", nil)
}

// An appender records encoded events in a run.
type appender func(c *conn, runID string, events [][]byte) (lastSeq int, err error)

func (c *conn) appendGraphQL(runID string, events [][]byte) (lastSeq int, err error) {
	request := fmt.Appendf(nil, `{"query":"`+appendOperation+`","variables":{"runId":"%s","events":[%s]}}`, runID, bytes.Join(events, []byte(",")))
	value, err := c.postGraphQL(request, "appendEvents.lastSeq")
	return int(value.Int()), err
}

func (c *conn) appendNDJSON(runID string, events [][]byte) (lastSeq int, err error) {
	body, err := c.sendRequest(http.MethodPost, "/api/runs/"+runID+"/events", "Content-Type: application/x-ndjson", bytes.Join(events, []byte("\n")))
	return int(gjson.GetBytes(body, "lastSeq").Int()), err
}
