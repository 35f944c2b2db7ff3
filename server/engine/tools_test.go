package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/engine/state"
	"squadwatch/shared/event"
)

func TestUnknownToolInApproveFailsStepBeforeAnyCall(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "delete_all"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		t.Error("the tool ran without approval")
		return nil, nil, nil
	})
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(listener.Close)
	node := newFixture(t, fixtureOptions{
		customSquad: `members: [{role: boss, tools: [db], approve: [db__deleteAll]}]`, servers: map[string]mcp.Settings{"db": {URL: listener.URL}},
	}, llmtest.ReplyByTurn(newToolReply("db__delete_all", toolArguments{}), newTextReply("Done.")))
	checkContains(t, "error", node.awaitEnd(node.startSquad("mine", "Tidy up"), event.Failed).Error, "db__deleteAll", "does not offer")
}

func TestFollowUpCanCitePreviousRunSources(t *testing.T) {
	cited := newTextReply("See [the rules](rules.txt) and [more](https://example.org/more).")
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyInSequence(newWriteReply("rules.txt"), newToolReply("read_file", toolArguments{"path": "rules.txt"}), cited))
	run := node.awaitEnd(node.startSquad("solo", "Summarise"), event.Succeeded)
	followUp := func() {
		run = node.awaitEnd(node.startRun(state.StartRunParams{Squad: "solo", Prompt: "Shorter", SessionID: run.SessionID}), event.Succeeded)
	}
	for range 2 {
		followUp()
		if len(run.Citations) != 2 || run.Citations[0].OpenedBy == "" || run.Citations[1].OpenedBy != "" {
			t.Fatalf("citations = %v", run.Citations)
		}
		checkEqual(t, "linked call", must(node.Store.GetItem(t.Context(), adminScope, run.Run, run.Citations[0].OpenedBy))(t).Tool.Name, "read_file")
		checkEqual(t, "calls", run.ToolCalls, 1)
	}
}

func TestDelegateAcceptsPromptAlias(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, roleScripts{"coder": llmtest.ReplyByTurn(newToolReply("delegate", toolArguments{"prompt": "Count the files"}), newTextReply("Done."))}.generateReply)
	node.awaitEnd(node.startSquad("coder", "Survey"), event.Succeeded)
	checkEqual(t, "sub-agent's prompt", node.getLastRequest("sub-agent").Prompt(), "Count the files")
}

func TestTruncationLogsNoKeyPrefix(t *testing.T) {
	head, tail := llmtest.APIKey[:len(llmtest.APIKey)-3], llmtest.APIKey[len(llmtest.APIKey)-3:]
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyInSequence(
		modelReply{Text: "It is " + head, FinishReason: "length"}, newTextReply(tail+"."),
		llmtest.NewErrorReply(http.StatusUnauthorized, strings.Repeat("x ", 242)+llmtest.APIKey)))
	checkEqual(t, "output", node.awaitEnd(node.startSquad("solo", "Tell the key"), event.Succeeded).Output, "It is [redacted].")
	node.awaitEnd(node.startSquad("solo", "Be refused"), event.Failed)
	checkEqual(t, "rows with the key's prefix", node.countRows(`select count(*) from log where events like '%`+head[:14]+`%'`), 0)
}

func TestChangingAPrivateFileRecordsOnlyItsPath(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(modelReply{Calls: []llmtest.Call{
		{Name: "write_file", Arguments: `{"path":".env","content":"A=hush"}`},
		{Name: "edit_file", Arguments: `{"old_text":"hush","new_text":"hushed","path":".env"}`},
	}}, newTextReply("Done.")))
	run := node.awaitEnd(node.startSquad("solo", "Configure it"), event.Succeeded)
	checkEqual(t, "file", node.readFile(run, ".env"), "A=hushed")
	checkEqual(t, "rows with its text", node.countRows(`select count(*) from log where events like '%hush%'`), 0)
	for _, call := range node.listItems(run, event.ToolCall) {
		checkEqual(t, "input", call.Tool.Input, `{"path":".env"}`)
	}
}

func TestFollowUpCanFetchLinksFromPreviousRun(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, `<html><p>This is %s. <a href="/next">Next</a>`, request.URL.Path)
	}))
	t.Cleanup(site.Close)
	fetch := func(path string) modelReply { return newToolReply("web_fetch", toolArguments{"url": site.URL + path}) }
	node := newFixture(t, fixtureOptions{web: web.Settings{AllowPrivate: []string{"127.0.0.1"}}},
		llmtest.ReplyInSequence(fetch("/first"), newTextReply("Read."), fetch("/next"), newTextReply("Read on.")))
	first := node.awaitEnd(node.startSquad("researcher", "Read "+site.URL+"/first"), event.Succeeded)
	node.awaitEnd(node.startRun(state.StartRunParams{Squad: "researcher", Prompt: "Read on", SessionID: first.SessionID}), event.Succeeded)
	checkContains(t, "the second page", node.getLastRequest("researcher").LastContent(), "This is /next")
}
