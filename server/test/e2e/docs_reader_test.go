package e2e

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/cli/client"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A exampleRunner tries a page's examples, with a node and everything else that they take for granted.
type exampleRunner struct {
	*harness.Node
	t *testing.T
	// projectDir is the folder in which commands run.
	projectDir string
	env        []string
	// hosts gives the loopback server that stands in for each origin.
	hosts   map[string]string
	tokenID string
}

const (
	docsAnswer = "The tide turns at noon."
	docsFile   = "tides.txt"
	// longRunningPrompt is the task of a run that stays at work.
	longRunningPrompt = "Keep at it"
)

// docsSquad has the members and steps that examples name.
const docsSquad = `
members:
  - { role: searcher }
  - { role: writer, tools: [write_file], approve: [write_file] }
steps:
  - { id: first, role: searcher }
  - { id: second, role: searcher }
  - { id: draft, role: writer }
`

func replyToExample(request llmtest.Request) llmtest.Reply {
	use := func(tool string, args llmtest.Args) llmtest.Reply {
		return llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall(tool, args)}}
	}
	switch busy, opening := strings.Contains(request.Prompt(), longRunningPrompt), request.TurnIndex() == 0; {
	case busy && opening && request.HasTool("shell"):
		return use("shell", llmtest.Args{"command": "sleep 600", "background": true})
	case opening && request.HasTool("write_file"):
		return use("write_file", llmtest.Args{"path": docsFile, "content": docsAnswer})
	case opening && request.HasTool("list_files"):
		return use("list_files", llmtest.Args{})
	case busy:
		return llmtest.Reply{Text: docsAnswer, BeforeFinish: func(ctx context.Context) { <-ctx.Done() }}
	default:
		return llmtest.Reply{Text: docsAnswer}
	}
}

func newExampleRunner(t *testing.T, page docsPage) *exampleRunner {
	t.Helper()
	model := llmtest.New(t, replyToExample)
	node := harness.Start(t, harness.Options{Model: model, Config: map[string]string{"squads/busy.yaml": docsSquad}})
	sample := func(name string) string { return strings.Join(readFixtureLines(t, name), "") }
	stream := sample("ag-ui/bridge.sse")
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(stream)) }))
	t.Cleanup(agent.Close)

	harness.WriteFiles(t, node.Home, map[string]string{
		".claude/projects/shop/session.jsonl":  sample("claude-code-transcript/bridge.jsonl"),
		".codex/sessions/2026/rollout-1.jsonl": sample("codex-rollout/bridge.jsonl"),
	})
	r := &exampleRunner{
		Node: node, t: t, tokenID: node.NewToken("READ", "", "").ID,
		hosts: map[string]string{"https://api.deepseek.com": model.URL, "http://localhost:8000": agent.URL, "http://127.0.0.1:7420": node.URL},
		projectDir: harness.WriteFiles(t, t.TempDir(), map[string]string{
			"regulations/batteries.md": "Importers keep records.", "rules.pdf": "%PDF-1.7", "input.json": "{}",
			"session.jsonl": sample("pi/bridge.jsonl"), "traces.jsonl": sample("otel/bridge.jsonl"),
			"first.jsonl": sample("codex/bridge.jsonl"), "second.jsonl": sample("codex/bridge.jsonl"),
			"tides.ndjson": readDocsPage(t, "docs/events.md").listBlocks("json")[0],
		}),
	}
	// Each agent is a script that prints a sample of its format.
	programs := t.TempDir()
	for path, format := range map[string]string{
		programs + "/claude": "claude-code", programs + "/codex": "codex", programs + "/pi": "pi", programs + "/zero": "zero",
		r.projectDir + "/my-agent": "squadwatch",
	} {
		if err := os.WriteFile(path, []byte("#!/bin/sh\ncat <<'END'\n"+sample(format+"/bridge.jsonl")+"END\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(harness.GetBinaryPath(t), filepath.Join(programs, "squadwatch")); err != nil {
		t.Fatal(err)
	}
	r.env = append(model.Env(), "HOME="+node.Home, "PATH="+programs+":"+os.Getenv("PATH"), "SQUADWATCH_RUNNER_TOKEN="+node.Token)
	// Only the pages that name these variables have them; on the others, commands find the node by themselves.
	if strings.Contains(strings.Join(page.listBlocks("sh"), ""), "$SQUADWATCH_") {
		r.env = append(r.env, "SQUADWATCH_URL="+node.URL, "SQUADWATCH_TOKEN="+node.Token)
	}
	r.startScript("git init -q && git add . && git -c user.name=Reader -c user.email=reader@example.com commit -qm Start").RequireSuccess()
	r.openDraft()
	r.FinishRun(r.openDraft())
	return r
}

// openDraft opens a run in which a writer is at work, and returns its id.
func (r *exampleRunner) openDraft() string {
	id := r.OpenRun("Tides")
	r.Append(id, event.Event{Detail: &event.Detail{
		Actor: event.Actor{Role: "writer"}, Category: event.ToolCall, StepID: "draft", ItemID: "1", Delta: docsAnswer,
		Tool: &event.Tool{Name: "write_file", Status: event.ToolCalling},
	}})
	return id
}

// getNewestRunField returns a field of the run that was made last, which is the one that an example means.
func (r *exampleRunner) getNewestRunField(field string) string {
	return r.Do(`{ runs(first: 1) { nodes { id sessionId } } }`, nil).Get("runs.nodes.0." + field).Str
}

// runGraphQL runs an operation, or for a subscription waits for its first message.
func (r *exampleRunner) runGraphQL(operation string) {
	r.t.Log(operation)
	vars := r.prepareOperation(operation)
	for _, name := range []string{"run", "runId"} {
		vars[name] = r.getNewestRunField("id")
	}
	if !strings.HasPrefix(operation, "subscription") {
		r.Do(operation, vars).ForEach(func(field, value gjson.Result) bool {
			if value.Type == gjson.Null {
				r.t.Errorf("%s is null", field)
			}
			return true
		})
		return
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), harness.DefaultTimeout)
	defer cancel()
	arrived := errors.New("arrived")
	subscription := client.Subscription[jsontext.Value]{
		Query: operation, Vars: func() harness.Variables { return vars }, OnMessage: func(jsontext.Value) error { return arrived },
	}
	if err := subscription.Follow(ctx, r.Client); !errors.Is(err, arrived) {
		r.t.Errorf("no message came: %v", err)
	}
}

// prepareOperation brings about the moment that an operation acts on, and returns its ids.
func (r *exampleRunner) prepareOperation(operation string) harness.Variables {
	switch {
	case strings.Contains(operation, "decideApproval"):
		run := r.AwaitState(r.StartRun("busy", longRunningPrompt), "two searchers and a request", func(s *fold.State) bool {
			return len(s.Run.Approvals) > 0 && s.Run.FindMember("searcher-2") != nil
		}).Run
		return harness.Variables{"approval": run.Approvals[0].ApprovalID}
	case strings.Contains(operation, "rerun"):
		r.Do(`mutation($id: ID!) { cancelRun(runId: $id) { id } }`, harness.Variables{"id": r.StartRun("busy", longRunningPrompt)})
	case strings.Contains(operation, "killTask"):
		id := r.StartRun("coder", longRunningPrompt)
		run := r.AwaitState(id, "a task or a request", func(s *fold.State) bool { return len(s.Run.Tasks)+len(s.Run.Approvals) > 0 }).Run
		for _, request := range run.Approvals { // There is one where there is no sandbox.
			r.Do(`mutation($run: ID!, $id: ID!) { decideApproval(input: {runId: $run, approvalId: $id, approve: true}) { status } }`,
				harness.Variables{"run": id, "id": request.ApprovalID})
		}
		run = r.AwaitState(id, "a task", func(s *fold.State) bool { return len(s.Run.Tasks) > 0 }).Run
		return harness.Variables{"taskId": run.Tasks[0].TaskID}
	}
	return harness.Variables{}
}
