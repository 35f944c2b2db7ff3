package e2e

import (
	"encoding/json/v2"
	"net/http"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

func encodeFoldState(t *testing.T, state *fold.State) string {
	t.Helper()
	run := *state.Run
	run.ID = ""
	encoded, err := json.Marshal(fold.Snapshot{Run: &run, Items: state.Items()}, jsonutil.Lenient)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestExportIngestsBackToTheSameFold(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("潮 \"tide\" <b>\n", 2000)
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyByTurn(
		llmtest.Reply{Thinking: "Write it down.", Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "tides.txt", "content": long})}},
		llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("read_file", llmtest.Args{"path": "tides.txt"})}},
		llmtest.Reply{Text: long},
	))})
	for _, id := range []string{
		n.StartRun("solo", "List the tides"),
		runIngest(t, n, "", findSample(t, "claude-code/bridge").Path).Get("id").Str,
	} {
		original := n.AwaitEnd(id)
		exported := n.RunCLI("export", id).Stdout
		copied := runIngest(t, n, exported).Get("id").Str
		if actual, expected := encodeFoldState(t, n.AwaitEnd(copied)), encodeFoldState(t, original); copied == id || actual != expected {
			t.Errorf("the copy folds to\n%.3000s\nand the original to\n%.3000s", actual, expected)
		}
		log := n.RunCLI("export", copied, "--format", "log").Stdout
		if log != n.RunCLI("export", id, "--format", "log").Stdout || strings.Contains(log, "left out") {
			t.Errorf("the copy's tool texts are not the original's, whole:\n%.3000s", log)
		}
	}
}

func TestExportsRespectTokenScopeAndEscapeText(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Tides <i>")
	say := func(role, text string) event.Event {
		return event.Event{Detail: &event.Detail{Actor: event.Actor{Role: role}, Category: event.StepOutput, StepID: "s", ItemID: "i", Delta: text, Done: true}}
	}
	n.Append(id, say("writer", "Draft <script>\x1b[2J"), say("reviewer", "Confidential"))
	n.SendHTTP(http.MethodPost, "/api/runs/"+id+"/events", `{"answer":{"text":"Confidential answer"}}`+"\n"+`{"citation":{"source":"https://tides.example/"}}`)
	path := "/api/runs/" + id + "/export?format="

	writer := n.WithToken(n.NewToken("READ", "", "writer").Secret)
	for _, format := range []string{"ndjson", "markdown", "transcript", "log", "transcript&member=writer"} {
		actual := writer.SendHTTP(http.MethodGet, path+format, "").Body
		if !strings.Contains(actual, "Draft") || strings.Contains(actual, "Confidential") || strings.Contains(actual, "reviewer") ||
			strings.Contains(actual, "\x1b") || format != "log" && strings.Contains(actual, "<") {
			t.Errorf("%s:\n%s", format, actual)
		}
	}
	for query, expected := range map[string]int{"report": http.StatusForbidden, "log&member=reviewer": http.StatusNotFound, "pdf": http.StatusBadRequest} {
		if actual := writer.SendHTTP(http.MethodGet, path+query, ""); actual.Status != expected {
			t.Errorf("%s: got %d %s", query, actual.Status, actual.Body)
		}
	}
	if actual := n.WithToken(n.NewToken("READ", "other", "").Secret).SendHTTP(http.MethodGet, path+"ndjson", ""); actual.Status != http.StatusNotFound {
		t.Errorf("another project's token got %d", actual.Status)
	}
	expected := "Confidential answer\n\n## Sources\n\n1. <https://tides.example/> **(not verified: no tool opened this source)**\n\n"
	if actual := n.RunCLI("export", id, "--format", "report").Stdout; actual != expected {
		t.Errorf("the report is %q", actual)
	}
}
