package loop_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/loop"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

type (
	reply = llmtest.Reply
	calls = []llmtest.Call
)

var errCrash = errors.New("crashed")

// A fixture runs one job repeatedly, with an in-memory journal and log.
type fixture struct {
	t     *testing.T
	model *llmtest.Server
	job   loop.Job

	mu      sync.Mutex
	state   *fold.State
	entries [][]byte
	// remainingAppends is the number of appends that succeed before errCrash. A negative value means no limit.
	remainingAppends int
}

func newFixture(t *testing.T, model func(llmtest.Request) reply, tools ...loop.Tool) *fixture {
	f := &fixture{t: t, model: llmtest.New(t, model), state: fold.New("run"), remainingAppends: -1}
	f.job = loop.Job{
		Actor: event.Actor{Role: "worker"}, StepID: "step", Instructions: "Be brief.", Prompt: "Do it.", Tools: tools, Journal: f,
		OnEvent: func(e event.Event) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.recordEvents(e)
		},
	}
	return f
}

func (f *fixture) recordEvents(events ...event.Event) {
	for _, e := range events {
		if err := e.Validate(); err != nil {
			f.t.Errorf("invalid event: %v", err)
		}
		f.state.Fold(e)
	}
}

func (f *fixture) Load(context.Context) ([][]byte, error) { return slices.Clone(f.entries), nil }

func (f *fixture) Append(_ context.Context, entry []byte, events ...event.Event) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.remainingAppends == 0 {
		return errCrash
	}
	f.remainingAppends--
	f.entries = append(f.entries, entry)
	f.recordEvents(events...)
	return nil
}

func (f *fixture) runJob(ctx context.Context) (loop.Result, error) {
	models := f.model.NewModels()
	defer models.Close()
	model, err := models.GetModel("")
	if err != nil {
		f.t.Fatal(err)
	}
	return loop.Loop{Model: model}.Run(ctx, f.job)
}

func (f *fixture) assertOutput(expected string) {
	f.t.Helper()
	if result, err := f.runJob(f.t.Context()); err != nil || result.Output != expected {
		f.t.Fatalf("got %q and the error %v; expected %q", result.Output, err, expected)
	}
}

func (f *fixture) assertTexts(category event.Category, expected ...string) {
	f.t.Helper()
	if actual := llmtest.ListItemTexts(f.state, category); !slices.Equal(actual, expected) {
		f.t.Errorf("%s items are %q; expected %q", category, actual, expected)
	}
}

func (f *fixture) assertLogContains(part string) {
	f.t.Helper()
	if log := strings.Join(llmtest.ListItemTexts(f.state, event.Log), "\n"); !strings.Contains(log, part) {
		f.t.Errorf("the log does not contain %q:\n%s", part, log)
	}
}

func (f *fixture) getLastRequest() llmtest.Request {
	requests := f.model.Requests()
	return requests[len(requests)-1]
}

// newTextTool returns a tool that calls run with its "text" argument.
func newTextTool(name string, run func(ctx context.Context, text string) (string, error)) loop.Tool {
	return loop.Tool{Name: name, Run: func(ctx context.Context, call loop.Call) (loop.ToolResult, error) {
		var input struct{ Text string }
		_ = json.Unmarshal(call.Input, &input, jsonutil.Lenient)
		text, err := run(ctx, input.Text)
		return loop.ToolResult{Text: text}, err
	}}
}

var echoTool = newTextTool("echo", func(_ context.Context, text string) (string, error) { return text, nil })

func newCall(name, text string) llmtest.Call {
	return llmtest.NewCall(name, llmtest.Args{"text": text})
}
