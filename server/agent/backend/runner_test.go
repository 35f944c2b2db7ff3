package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"squadwatch/server/agent/external"
	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/runner"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/event"
)

const runnerToken = "runner-token-for-tests"

func startServer(t *testing.T, handler http.Handler) Settings {
	t.Helper()
	t.Setenv("RUNNER_TOKEN", runnerToken)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Settings{URL: server.URL, TokenEnv: "RUNNER_TOKEN"}
}

func newRunnerHandler(backend loop.Backend) http.Handler {
	return (&runner.Runner{Token: runnerToken, Backend: backend, Redactor: redact.New(llmtest.APIKey)}).Handler()
}

func newLoopBackend(t *testing.T, replies ...llmtest.Reply) loop.Backend {
	t.Helper()
	model, err := llmtest.New(t, llmtest.ReplyByTurn(replies...)).NewModels().GetModel("")
	if err != nil {
		t.Fatal(err)
	}
	return loop.Loop{Model: model}
}

// removeStreamRoute returns a handler that serves only /v1/run.
func removeStreamRoute(handler http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(runner.RunPath, handler)
	return mux
}

func TestBothRoutesReturnSameResult(t *testing.T) {
	streamingHandler := newRunnerHandler(newLoopBackend(t,
		llmtest.Reply{Thinking: "Save it.", Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "out/a.txt", "content": "甲"})}, InputTokens: 10, OutputTokens: 1},
		llmtest.Reply{Text: "Saved with " + llmtest.APIKey + ".", InputTokens: 20, OutputTokens: 2},
	))
	for thoughts, handler := range map[string]http.Handler{"Save it.": streamingHandler, "": removeStreamRoute(streamingHandler)} {
		fixture := newJobFixture(t)
		fixture.job.Tools = []loop.Tool{{Name: "write_file"}}
		result, err := fixture.runJob(startServer(t, handler))
		if err != nil || !strings.HasPrefix(result.Output, "Saved with ") || fixture.joinTexts(event.StepOutput) != result.Output || fixture.readFile("out/a.txt") != "甲" {
			t.Errorf("got %+v, %v, with step output %q", result, err, fixture.joinTexts(event.StepOutput))
		}
		if strings.Contains(result.Output, llmtest.APIKey[:8]) {
			t.Errorf("the output contains the runner's key: %q", result.Output)
		}
		if usage := runner.SumUsage(result.Usage); usage.InputTokens != 30 || usage.OutputTokens != 3 || fixture.joinTexts(event.Thought) != thoughts || len(fixture.state.Run.Members) != 1 {
			t.Errorf("usage = %+v, with the thoughts %q and %d members", usage, fixture.joinTexts(event.Thought), len(fixture.state.Run.Members))
		}
	}
}

func TestFilesAreTransferredInBothDirections(t *testing.T) {
	fixture := newJobFixture(t)
	for name, content := range map[string]string{"binary": "\xff\x00", "gone": "1", "same": "2", "tree/a/b": "4"} {
		if err := workspace.Directory(fixture.job.Workspace).WriteFile(name, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	_, err := fixture.runJob(startServer(t, newRunnerHandler(New(newShellSettings("cp binary copy; chmod +x copy; rm gone; mkdir gone; echo 3 >gone/file; rm -r tree; echo 5 >tree; "+formatCodexScript("Done."))))))
	info, _ := os.Stat(filepath.Join(fixture.job.Workspace, "copy"))
	if err != nil || fixture.readFile("copy") != "\xff\x00" || info.Mode()&0o100 == 0 || fixture.readFile("gone/file") != "3\n" || fixture.readFile("same") != "2" || fixture.readFile("tree") != "5\n" {
		t.Errorf("got %v, and the copy %q", err, fixture.readFile("copy"))
	}
}

func TestRunnerShellRequiresUnattendedMode(t *testing.T) {
	for unattended, expected := range map[bool]string{true: "ran\n", false: ""} {
		runner := runner.Runner{
			Token: runnerToken, Redactor: redact.New(), Unattended: unattended,
			Shell: shell.NewManager(sandbox.New(t.Context(), sandbox.Settings{Bubblewrap: "absent"}), t.TempDir()),
			Backend: newLoopBackend(t, llmtest.Reply{Calls: []llmtest.Call{
				llmtest.NewCall("shell", llmtest.Args{"command": "echo ran >proof"}),
				llmtest.NewCall("shell", llmtest.Args{"command": "sleep 600", "background": true}),
			}}, llmtest.Reply{Text: "Done."}),
		}
		fixture := newJobFixture(t)
		fixture.job.Tools = []loop.Tool{{Name: "shell"}}
		if _, err := fixture.runJob(startServer(t, runner.Handler())); err != nil || fixture.readFile("proof") != expected {
			t.Errorf("unattended %v gave %v and the file %q", unattended, err, fixture.readFile("proof"))
		}
		if tasks := fixture.state.Run.Tasks; unattended && (len(tasks) != 1 || tasks[0].Status != event.TaskKilled) {
			t.Errorf("tasks = %+v, expected one killed task", tasks)
		}
	}
}

func TestIdleStreamSendsKeepAlives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idleBackend := external.Backend{Execute: func(context.Context, *external.Attempt) (string, error) {
			time.Sleep(4*runner.KeepAliveInterval + time.Second)
			return "Done.", nil
		}}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, runner.StreamPath, strings.NewReader(`{"task":"a"}`))
		request.Header.Set("Authorization", "Bearer "+runnerToken)
		response := httptest.NewRecorder()
		newRunnerHandler(idleBackend).ServeHTTP(response, request)
		if body := response.Body.String(); strings.Count(body, `{"type":"proc","ev":{}}`) != 4 || !strings.Contains(body, `"output":"Done."`) {
			t.Errorf("the stream was\n%s", body)
		}
	})
}

func TestEventsStreamAndCancelPropagatesToModel(t *testing.T) {
	gate, fixture := llmtest.NewGate(), newJobFixture(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fixture.onEvent = func() {
		if fixture.joinTexts(event.Thought) == "Still going." {
			cancel()
		}
	}
	settings := startServer(t, newRunnerHandler(newLoopBackend(t, llmtest.Reply{Thinking: "Still going.", BeforeFinish: gate.WaitUntilOpen})))
	if _, err := New(settings).Run(ctx, fixture.job); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	<-gate.Disconnected
}

func TestInvalidResultFailsOnBothRoutes(t *testing.T) {
	for expected, body := range map[string]string{
		`status is ""`:          `{"output":"a"}`,
		"unmarshal JSON number": `{"status":"SUCCEEDED","output":1}`,
		"not a relative path":   `{"status":"SUCCEEDED","files":[{"path":"../a"}]}`,
		".git/config":           `{"status":"SUCCEEDED","files":[{"path":".git/config"}]}`,
		"usage.inputTokens":     `{"status":"SUCCEEDED","usage":{"inputTokens":-1}}`,
		"limit of 8 MB":         `{"status":"SUCCEEDED","output":"` + strings.Repeat("a", runner.MaxResultBytes) + `"}`,
		"failed: no credits":    `{"status":"failed","error":"no credits"}`,
	} {
		fakeRunner := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == runner.StreamPath {
				fmt.Fprintf(w, `{"type":"result","body":%s}`+"\n", body)
			} else {
				fmt.Fprint(w, body)
			}
		})
		for _, handler := range []http.Handler{fakeRunner, removeStreamRoute(fakeRunner)} {
			if _, err := newJobFixture(t).runJob(startServer(t, handler)); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("got %v, expected %q", err, expected)
			}
		}
	}
}

func TestStreamCannotEndRunAndFailsWithoutResult(t *testing.T) {
	fixture := newJobFixture(t)
	_, err := fixture.runJob(startServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"type":"proc","ev":{"detail":{"role":"leader","stepId":"other","category":"AGENT_THOUGHT","itemId":"1","delta":"Mine."}}}`+"\r\n\n",
			`{"type":"proc","ev":{}}`+"\n", "broken\n", `{"type":"proc","ev":{"status":{"status":"SUCCEEDED"}}}`+"\n")
	})))
	if err == nil || !strings.Contains(err.Error(), "without a result") {
		t.Errorf("got %v", err)
	}
	if item := fixture.state.Items()[0]; item.Text != "Mine." || item.Role != "writer" || item.StepID != "draft" || fixture.state.Run.Status.Ended() {
		t.Errorf("the first item is %+v, and the run %s", item, fixture.state.Run.Status)
	}
	if log := fixture.joinTexts(event.Log); !strings.HasPrefix(log, "Line 4 ") || strings.Contains(log, "|") {
		t.Errorf("the log is %q", log)
	}
}

func TestRunnerRejectsInvalidRequestsAndOversizedResults(t *testing.T) {
	settings := startServer(t, newRunnerHandler(New(newShellSettings("head -c 9000000 /dev/zero | tr '\\0' a >large; "+formatCodexScript("Done.")))))
	for _, c := range []struct {
		token, body string
		status      int
		expected    string
	}{
		{"", `{"task":"a"}`, 401, "token"},
		{runnerToken + "x", `{"task":"a"}`, 401, "token"},
		{runnerToken, `{}`, 400, "task must not be empty"},
		{runnerToken, `{"task":"a","files":[{"path":"/a"}]}`, 400, "not a relative path"},
		{runnerToken, `{"task":"a"}`, 200, `"status":"FAILED","output":"","error":"the result is larger`},
	} {
		for _, path := range []string{runner.RunPath, runner.StreamPath} {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, settings.URL+path, strings.NewReader(c.body))
			request.Header.Set("Authorization", "Bearer "+c.token)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if response.StatusCode != c.status || !strings.Contains(string(body), c.expected) {
				t.Errorf("%s %s: got %s %.200s", path, c.body, response.Status, body)
			}
		}
	}
}

func FuzzParseResult(f *testing.F) {
	f.Add(`{"status":"SUCCEEDED","output":"a","files":[{"path":"a/b","base64":"AA=="}],"usage":{"inputTokens":1}}`)
	f.Fuzz(func(t *testing.T, body string) {
		result, err := runner.ParseResult([]byte(body))
		if err != nil {
			return
		}
		for _, file := range result.Files {
			if !filepath.IsLocal(file.Path) {
				t.Errorf("ParseResult accepted the non-local path %q", file.Path)
			}
		}
	})
}
