// Package remote is the client of the runner protocol.
package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/native"
	"squadwatch/server/agent/external"
	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/runner"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// runnerClient has no overall timeout, since a step's duration is unbounded, and follows no redirects.
var runnerClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A client sends a job and a copy of the workspace to a runner, and applies the returned file changes.
type client struct{ external.Settings }

// New returns a backend that sends jobs to the runner at settings.URL.
func New(settings external.Settings) loop.Backend {
	return external.Backend{Execute: client{settings}.execute}
}

func (c client) execute(ctx context.Context, a *external.Attempt) (string, error) {
	files, err := runner.ReadFiles(a.Workspace)
	if err != nil {
		return "", err
	}
	stepRequest := runner.Request{
		Prompt: a.Prompt, Instructions: a.Instructions, PreviousExchanges: a.PreviousExchanges,
		Role: a.Actor.Role, StepID: a.StepID, Tools: []string{}, Files: files,
	}
	for _, tool := range a.Tools {
		stepRequest.Tools = append(stepRequest.Tools, tool.Name)
	}
	body, err := json.Marshal(stepRequest, jsonutil.Lenient)
	if err != nil {
		return "", err
	}
	responseBody, err := c.fetchResult(ctx, a, body)
	if err != nil {
		return "", c.wrapError(err)
	}
	result, err := runner.ParseResult(responseBody)
	if err != nil {
		return "", c.wrapError(fmt.Errorf("invalid result: %w", err))
	}
	if unreportedUsage := result.Usage.Subtract(runner.SumUsage(a.Usage)); unreportedUsage.InputTokens+unreportedUsage.OutputTokens > 0 {
		unreportedUsage.Actor, unreportedUsage.CallID = a.Actor, a.IDPrefix+"result"
		a.Emit(event.Event{Usage: &unreportedUsage})
	}
	if err := runner.WriteFiles(a.Workspace, result.Files); err != nil {
		return "", c.wrapError(fmt.Errorf("write the result's files: %w", err))
	}
	if result.Status == event.Failed {
		return "", c.wrapError(errors.New(cmp.Or(event.TruncateEnd(result.Error, external.MaxErrorBytes), "the result has status FAILED and an empty error field")))
	}
	return result.Output, nil
}

// wrapError names the runner only by its host, since the rest of its URL may hold a secret.
func (c client) wrapError(cause error) error {
	code := errorcode.FailedPrecondition
	if urlErr, ok := errors.AsType[*url.Error](cause); ok {
		code, cause = errorcode.Unavailable, urlErr.Err
	}
	parsedURL, _ := url.Parse(c.URL) // The settings are valid.
	return apperror.New(code, "The runner at %s failed: %v", parsedURL.Host, cause)
}

var errRouteNotFound = errors.New("HTTP 404 for " + runner.RunPath)

// fetchResult returns the JSON of the runner's result.
func (c client) fetchResult(ctx context.Context, a *external.Attempt, request []byte) ([]byte, error) {
	stream, err := c.postJSON(ctx, runner.StreamPath, request)
	if err == nil {
		defer stream.Close()
		return readStream(stream, a.NewDecoder(native.Format))
	}
	if !errors.Is(err, errRouteNotFound) {
		return nil, err
	}
	responseBody, err := c.postJSON(ctx, runner.RunPath, request)
	if err != nil {
		return nil, err
	}
	defer responseBody.Close()
	return io.ReadAll(io.LimitReader(responseBody, runner.MaxResultBytes+1))
}

func (c client) postJSON(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	token := strings.TrimSpace(os.Getenv(c.TokenEnv))
	if token == "" {
		return nil, fmt.Errorf("the token variable %s is empty; set it in the server's environment", c.TokenEnv)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := runnerClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, errRouteNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("the token in %s was rejected (HTTP %d)", c.TokenEnv, response.StatusCode)
	default:
		errorBody, _ := io.ReadAll(io.LimitReader(response.Body, external.MaxErrorBytes)) // On a read error, the status code suffices.
		return nil, errors.New(strings.TrimSpace("HTTP " + response.Status + " " + gjson.GetBytes(errorBody, "errors.0.message").Str))
	}
}

// readStream passes a stream's events to the decoder, and returns the body of its result.
func readStream(stream io.Reader, events io.WriteCloser) ([]byte, error) {
	defer events.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, adapter.MaxLineBytes)
	for lines.Scan() {
		var line runner.StreamLine
		switch err := json.Unmarshal(lines.Bytes(), &line, jsonutil.Lenient); {
		case err != nil: // The decoder reports an invalid line with its number, and skips a blank line.
			line.Event = bytes.Clone(lines.Bytes())
		case line.Type == runner.ResultLine:
			return line.Body, nil
		case line.Type != runner.EventLine:
			line.Event = nil
		}
		if _, err := events.Write(append(line.Event, '\n')); err != nil {
			return nil, err
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("the stream was interrupted without a result: %w", err)
	}
	return nil, errors.New("the stream ended without a result")
}
