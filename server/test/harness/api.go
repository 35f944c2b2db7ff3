package harness

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/cli/client"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// Variables are the variables of a GraphQL operation.
type Variables = client.Variables

// An API calls one node with one token.
type API struct {
	URL, Token string
	// Client is for what must not fail the test, and for other goroutines.
	Client *client.Client

	t testing.TB
}

// NewAPI returns the API of the server at url.
func NewAPI(t testing.TB, url, token string) *API {
	return &API{URL: url, Token: token, Client: client.New(url, token), t: t}
}

// WithToken returns the API with another token. With an empty one, HTTP sends none.
func (a *API) WithToken(token string) *API { return NewAPI(a.t, a.URL, token) }

// TryOperation runs a query or mutation, and returns its data or its first error, which is a problem error.
func (a *API) TryOperation(query string, vars Variables) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(a.t.Context(), DefaultTimeout)
	defer cancel()
	var data jsontext.Value
	err := a.Client.Do(ctx, query, vars, &data)
	return gjson.ParseBytes(data), err
}

// Do is Try for an operation that must succeed.
func (a *API) Do(query string, vars Variables) gjson.Result {
	a.t.Helper()
	data, err := a.TryOperation(query, vars)
	if err != nil {
		a.t.Fatalf("%s: %v", query, err)
	}
	return data
}

// A Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// SendHTTP makes a request, without following redirects. Headers are pairs of a name and a value.
func (a *API) SendHTTP(method, path, body string, headers ...string) Response {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), DefaultTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, a.URL+path, strings.NewReader(body))
	requireNoError(a.t, err)
	if a.Token != "" {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	requireNoError(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	requireNoError(a.t, err)
	return Response{response.StatusCode, response.Header, string(text)}
}

// A Token is one that a test has made.
type Token struct{ ID, Secret, PairingPath string }

// NewToken makes a token. Project and role may be empty.
func (a *API) NewToken(access, project, role string) Token {
	a.t.Helper()
	input := Variables{"name": "test " + access, "access": access}
	if project != "" {
		input["project"] = project
	}
	if role != "" {
		input["role"] = role
	}
	made := a.Do(`mutation($input: CreateTokenInput!) { createToken(input: $input) { id secret pairingPath } }`, Variables{"input": input}).Get("createToken")
	return Token{made.Get("id").Str, made.Get("secret").Str, made.Get("pairingPath").Str}
}

// StartRun gives a squad a task, and returns the run's id.
func (a *API) StartRun(squad, task string) string {
	a.t.Helper()
	return a.Do(`mutation($task: String!, $squad: String) { startRun(input: {task: $task, squad: $squad}) { id } }`,
		Variables{"task": task, "squad": squad}).Get("startRun.id").Str
}

// OpenRun opens an outside run, and returns its id.
func (a *API) OpenRun(title string) string {
	a.t.Helper()
	return a.Do(`mutation($title: String!) { openRun(input: {title: $title}) { id } }`, Variables{"title": title}).Get("openRun.id").Str
}

// Append records events that EventInput can express, and returns the run's last seq.
func (a *API) Append(runID string, events ...event.Event) int {
	a.t.Helper()
	return int(a.Do(`mutation($runId: ID!, $events: [EventInput!]!) { appendEvents(runId: $runId, events: $events) { lastSeq } }`,
		Variables{"runId": runID, "events": events}).Get("appendEvents.lastSeq").Int())
}

// FinishRun ends an outside run well.
func (a *API) FinishRun(runID string) {
	a.t.Helper()
	a.Do(`mutation($runId: ID!) { finishRun(runId: $runId, status: SUCCEEDED) { id } }`, Variables{"runId": runID})
}

// RunPath returns the path of a run's squad page.
func (a *API) RunPath(runID string) string {
	a.t.Helper()
	return a.Do(`query($id: ID!) { run(id: $id) { path } }`, Variables{"id": runID}).Get("run.path").Str
}

// AwaitState folds a run's log as it grows, until the state satisfies a condition.
func (a *API) AwaitState(runID, description string, condition func(*fold.State) bool) *fold.State {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), DefaultTimeout)
	defer cancel()
	state, reached := fold.New(runID), errors.New("reached")
	err := a.Client.FollowEvents(ctx, runID, 0, func(events []event.Event) error {
		if state.Fold(events...); condition(state) {
			return reached
		}
		return nil
	}, nil)
	if !errors.Is(err, reached) {
		a.t.Fatalf("waiting for %s: %v; the run is %s at seq %d %s", description, err, state.Run.Status, state.Run.Seq, state.Run.Error)
	}
	return state
}

// AwaitEnd waits for a run to end, however it does, and returns its whole fold.
func (a *API) AwaitEnd(runID string) *fold.State {
	a.t.Helper()
	return a.AwaitState(runID, "the run's end", func(s *fold.State) bool { return s.Run.Status.Ended() })
}
