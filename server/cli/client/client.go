// Package client talks to a Squadwatch server over HTTP. Every error that the
// server or the network causes is an apperror.Error; the code Unavailable is retryable.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/discovery"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// Variables are the variables of a GraphQL operation.
type Variables map[string]any

// A Client is safe for concurrent use.
type Client struct {
	url, token string

	mu sync.Mutex
	// local is the local server that was last used.
	local discovery.Server
}

// New returns a client. An empty serverURL or token is taken, at each request, from the
// newest server that this user runs on this machine. The client then stays with
// that server's data directory, through restarts.
func New(serverURL, token string) *Client {
	if serverURL != "" && !strings.Contains(serverURL, "://") {
		serverURL = "http://" + serverURL
	}
	return &Client{url: strings.TrimRight(serverURL, "/"), token: strings.TrimSpace(token)}
}

// FindLocalServer returns the server on this machine that the client talks to.
func (c *Client) FindLocalServer() (discovery.Server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	servers := discovery.ListServers()
	i := slices.IndexFunc(servers, func(s discovery.Server) bool {
		return (c.url == "" || s.URL == strings.Replace(c.url, "//localhost:", "//127.0.0.1:", 1)) &&
			(c.local.DataDir == "" || c.local.DataDir == s.DataDir)
	})
	switch {
	case i >= 0:
		c.local = servers[i]
		return c.local, nil
	case c.url != "" && c.local.URL == "":
		return c.local, apperror.New(errorcode.Unauthenticated, "set SQUADWATCH_TOKEN to a token for %s, which is not a server that you run on this machine", c.url)
	default:
		return c.local, apperror.New(errorcode.Unavailable, "no Squadwatch server is running here: start one with `squadwatch serve`, or set SQUADWATCH_URL and SQUADWATCH_TOKEN")
	}
}

func (c *Client) resolveEndpoint() (serverURL, token string, err error) {
	if c.url != "" && c.token != "" {
		return c.url, c.token, nil
	}
	local, err := c.FindLocalServer()
	return cmp.Or(c.url, local.URL), cmp.Or(c.token, local.Token), err
}

// BuildURL returns the address of a path on the server.
func (c *Client) BuildURL(path string) string {
	serverURL, _, _ := c.resolveEndpoint() // An unavailable server keeps its last address.
	return serverURL + path
}

// Request calls a plain HTTP route. The path is escaped already, and may have a
// query. Any status but 2xx is an error; otherwise the caller closes the body.
func (c *Client) Request(ctx context.Context, method, path, contentType string, body io.Reader) (*http.Response, error) {
	header := http.Header{}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	return c.sendRequest(ctx, method, path, header, body)
}

func (c *Client) sendRequest(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	serverURL, token, err := c.resolveEndpoint()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, serverURL+path, body)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, apperror.New(errorcode.Invalid, "%q is not an http or https address", serverURL)
	}
	request.Header = header
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, c.wrapNetworkError(ctx, err)
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	var failure apperror.Response
	if json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &failure, jsonutil.Lenient) == nil && len(failure.Errors) > 0 {
		return nil, convertError(failure)
	}
	code := errorcode.Internal
	if response.StatusCode >= http.StatusBadGateway {
		code = errorcode.Unavailable
	}
	return nil, apperror.New(code, "%s answered %s", serverURL, response.Status)
}

func (c *Client) wrapNetworkError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return apperror.New(errorcode.Unavailable, "cannot reach the Squadwatch server at %s: %v", c.BuildURL(""), err)
}

// Do runs a query or mutation, and decodes its data into out unless that is nil.
func (c *Client) Do(ctx context.Context, query string, vars Variables, out any) error {
	response, err := c.postOperation(ctx, query, vars, "application/json")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return c.wrapNetworkError(ctx, err)
	}
	return decodeResponse(body, out)
}

func (c *Client) postOperation(ctx context.Context, query string, vars Variables, accept string) (*http.Response, error) {
	body, err := json.Marshal(struct {
		Query     string    `json:"query"`
		Variables Variables `json:"variables,omitempty"`
	}{query, vars}, jsonutil.Lenient)
	if err != nil {
		return nil, err
	}
	return c.sendRequest(ctx, http.MethodPost, "/graphql", http.Header{"Content-Type": {"application/json"}, "Accept": {accept}}, bytes.NewReader(body))
}

func decodeResponse(body []byte, out any) error {
	result := struct {
		apperror.Response
		Data any `json:"data"`
	}{Data: out}
	if err := json.Unmarshal(body, &result, jsonutil.Lenient); err != nil {
		return apperror.New(errorcode.Internal, "the server's answer is not the expected GraphQL response: %v", err)
	}
	if len(result.Errors) > 0 {
		return convertError(result.Response)
	}
	return nil
}

func convertError(failure apperror.Response) error {
	first := failure.Errors[0]
	return &apperror.Error{Code: cmp.Or(first.Extensions.Code, errorcode.Internal), Message: first.Message}
}

// Fingerprint identifies the URL and token that c was created with, without revealing the token.
func (c *Client) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(c.url+"\n"+c.token)))
}
