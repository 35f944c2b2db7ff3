package engine_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/engine"
	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/platform/redact"
	"squadwatch/server/test/pgtest"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const defaultTimeout = 2 * time.Minute

var adminScope = store.Unrestricted

// A fixture is one node, in this process, with a scripted model.
type fixture struct {
	*engine.Engine
	t       *testing.T
	model   *llmtest.Server
	options fixtureOptions
}

type fixtureOptions struct {
	// customSquad is the YAML of the squad "mine".
	customSquad          string
	settings             engine.Settings
	servers              map[string]mcp.Settings
	web                  web.Settings
	databaseURL, dataDir string
}

func newFixture(t *testing.T, options fixtureOptions, model func(modelRequest) modelReply) *fixture {
	t.Helper()
	t.Parallel()
	options.databaseURL, options.dataDir = pgtest.URL(t), t.TempDir()
	return (&fixture{t: t, model: llmtest.New(t, model), options: options}).startPeer()
}

// startPeer starts another node on the same database, data directory and model.
func (f *fixture) startPeer() *fixture {
	t := f.t
	t.Helper()
	squads := t.TempDir()
	if f.options.customSquad != "" {
		requireNoError(t, os.WriteFile(filepath.Join(squads, "mine.yaml"), []byte(f.options.customSquad), 0o600))
	}
	db := must(store.Open(t.Context(), f.options.databaseURL))(t)
	t.Cleanup(db.Close)
	logFeed := feed.Start(db)
	t.Cleanup(logFeed.Close)
	servers := mcp.NewServers(f.options.servers)
	t.Cleanup(servers.Close)
	engine := must(engine.New(engine.Options{
		Settings: f.options.settings, Catalog: must(definition.Load(squads, servers.IsConfigured))(t),
		Store: db, Recorder: recorder.New(db, redact.New(llmtest.APIKey)), Feed: logFeed, DataDir: must(datadir.Open(f.options.dataDir))(t),
		Models: f.model.NewModels(), MCP: servers, WebClient: must(web.New(f.options.web))(t),
		Shell: shell.NewManager(sandbox.New(t.Context(), sandbox.Settings{}), t.TempDir()),
	}))(t)
	requireNoError(t, engine.Start(t.Context()))
	t.Cleanup(engine.Stop)
	return &fixture{Engine: engine, t: t, model: f.model, options: f.options}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		requireNoError(t, err)
		return value
	}
}

func checkEqual[T comparable](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s = %v, expected %v", description, actual, expected)
	}
}

func checkContains(t *testing.T, description, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", description, part, text)
		}
	}
}

func checkErrorCode(t *testing.T, err error, code errorcode.Code, part string) {
	t.Helper()
	if !apperror.HasCode(err, code) || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, expected %s with %q", err, code, part)
	}
}

func receiveSignal(t *testing.T, description string, signal <-chan struct{}) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(defaultTimeout):
		t.Fatalf("timed out waiting for %s", description)
	}
}

// waitUntil polls condition until it returns true, and fails the test after defaultTimeout.
func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), defaultTimeout)
	defer cancel()
	for ticks := time.Tick(25 * time.Millisecond); !condition(); <-ticks {
		if ctx.Err() != nil {
			t.Fatalf("timed out waiting for %s", description)
		}
	}
}

func (f *fixture) startSquad(name, prompt string) *store.Run {
	f.t.Helper()
	return f.startRun(state.StartRunParams{Squad: name, Prompt: prompt})
}

func (f *fixture) startRun(params state.StartRunParams) *store.Run {
	f.t.Helper()
	return must(f.StartRun(f.t.Context(), adminScope, params))(f.t)
}

func (f *fixture) awaitRun(run *store.Run, description string, condition func(*store.Run) bool) *store.Run {
	f.t.Helper()
	waitUntil(f.t, description, func() bool {
		run = must(f.Store.GetRun(f.t.Context(), adminScope, run.ID))(f.t)
		return condition(run) || run.Status.Ended()
	})
	if !condition(run) {
		f.t.Fatalf("waiting for %s, the run ended as %s: %s", description, run.Status, run.Error)
	}
	return run
}

func (f *fixture) awaitEnd(run *store.Run, expected event.RunStatus) *store.Run {
	f.t.Helper()
	return f.awaitRun(run, string(expected), func(run *store.Run) bool { return run.Status == expected })
}

func (f *fixture) awaitApprovals(run *store.Run, count int) []*fold.Approval {
	f.t.Helper()
	return f.awaitRun(run, "approvals", func(run *store.Run) bool { return len(run.PendingApprovals()) == count }).PendingApprovals()
}

func (f *fixture) listItems(run *store.Run, category event.Category) []*fold.Item {
	f.t.Helper()
	filter := store.ItemFilter{Categories: []event.Category{category}}
	return must(f.Store.ListItems(f.t.Context(), adminScope, run.Run, filter, pagination.Page{First: pagination.MaxSize}))(f.t).Nodes
}

func (f *fixture) readLogText(run *store.Run) string {
	var lines []string
	for _, item := range f.listItems(run, event.Log) {
		lines = append(lines, item.Text)
	}
	return strings.Join(lines, "\n")
}

func (f *fixture) getWorkspacePath(run *store.Run, name string) string {
	return filepath.Join(f.options.dataDir, "workspaces", run.ID, name)
}

func (f *fixture) readFile(run *store.Run, name string) string {
	f.t.Helper()
	return string(must(os.ReadFile(f.getWorkspacePath(run, name)))(f.t))
}

// countRows runs a query that counts rows.
func (f *fixture) countRows(query string) (rows int) {
	f.t.Helper()
	requireNoError(f.t, f.Store.DB.Pool.QueryRow(f.t.Context(), query).Scan(&rows))
	return rows
}

// listRequests returns the requests that members with the role have made.
func (f *fixture) listRequests(role string) []modelRequest {
	return slices.DeleteFunc(f.model.Requests(), func(req modelRequest) bool { return getRole(req) != role })
}

func (f *fixture) getLastRequest(role string) modelRequest {
	f.t.Helper()
	requests := f.listRequests(role)
	if len(requests) == 0 {
		f.t.Fatalf("role %s made no model request", role)
	}
	return requests[len(requests)-1]
}

func getRole(req modelRequest) string {
	firstSentence, _, _ := strings.Cut(req.SystemPrompt(), ".")
	return firstSentence[strings.LastIndex(firstSentence, " ")+1:]
}

// roleScripts maps roles to model scripts. A role without a script replies "From the ROLE."
type roleScripts map[string]func(modelRequest) modelReply

func (s roleScripts) generateReply(req modelRequest) modelReply {
	if script := s[getRole(req)]; script != nil {
		return script(req)
	}
	return newTextReply("From the " + getRole(req) + ".")
}

func newTextReply(text string) modelReply { return modelReply{Text: text} }

func newToolReply(tool string, input toolArguments) modelReply {
	return modelReply{Calls: []llmtest.Call{llmtest.NewCall(tool, input)}}
}

func newStepArguments(id, role string, needs ...string) toolArguments {
	return toolArguments{"id": id, "role": role, "title": "Do " + id, "instructions": "Instructions for " + id, "needs": needs}
}

func newPlanScript(steps ...toolArguments) func(modelRequest) modelReply {
	return llmtest.ReplyByTurn(newToolReply("submit_plan", toolArguments{"steps": append([]toolArguments{}, steps...)}))
}

type (
	modelRequest  = llmtest.Request
	modelReply    = llmtest.Reply
	toolArguments = llmtest.Args
)
