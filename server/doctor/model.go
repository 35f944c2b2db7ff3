package doctor

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"squadwatch/server/agent/llm"
)

const modelTimeout = 2 * time.Minute

func checkModels(ctx context.Context, settings llm.Settings, addFinding func(Finding)) {
	if !settings.IsConfigured() {
		addFinding(newFailedFinding("model", errors.New("no model is configured"),
			"Set SQUADWATCH_MODEL, OPENAI_API_KEY and, unless it is OpenAI's, OPENAI_BASE_URL; or list providers in config.yaml. `serve --demo` needs none."))
		return
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Providers)) {
		// Each provider is checked in isolation, so that no fallback hides its errors.
		isolatedModels := llm.NewModels(llm.Settings{Model: name, Providers: map[string]llm.Provider{name: settings.Providers[name]}})
		checkModel(ctx, isolatedModels, name, addFinding)
		isolatedModels.Close()
	}
}

// checkModel runs one tool turn: the model calls a tool, and receives the result with its own thinking.
func checkModel(ctx context.Context, models *llm.Models, name string, addFinding func(Finding)) {
	const fixEndpoint = "Check the base URL, key and model name: OPENAI_BASE_URL, OPENAI_API_KEY and SQUADWATCH_MODEL, or the provider in config.yaml."
	const fixTools = "Choose a model that can call tools. OpenAI's reasoning models need `api: responses`; vLLM needs --enable-auto-tool-choice, and llama.cpp --jinja."
	ctx, cancel := context.WithTimeoutCause(ctx, modelTimeout, fmt.Errorf("%s did not finish within %v", name, modelTimeout))
	defer cancel()
	model, err := models.GetModel(name)
	if err != nil {
		addFinding(newFailedFinding("model", err, fixEndpoint))
		return
	}

	request := llm.Request{
		Messages: []llm.Message{{Role: llm.User, Text: "Call the list_files tool, and then tell me the file's name."}},
		Tools: []llm.Tool{{
			Name: "list_files", Description: "List the files in the workspace.",
			Parameters: jsontext.Value(`{"type":"object","properties":{"path":{"type":"string"}}}`),
		}},
	}
	reply, toolErr := model.Complete(ctx, request, noopListener{})
	if toolErr != nil {
		// If a request without tools succeeds, tool calling caused the error.
		plain := llm.Request{Messages: []llm.Message{{Role: llm.User, Text: "Say OK."}}}
		if _, err := model.Complete(ctx, plain, noopListener{}); err != nil {
			addFinding(newFailedFinding("model", err, fixEndpoint))
			return
		}
	}
	addFinding(newPassedFinding("model", "%s accepts the key, and %s answers", name, model.ID()))

	switch {
	case toolErr != nil:
	case len(reply.Calls) == 0:
		toolErr = fmt.Errorf("%s answered in words when it was asked to call a tool", model.ID())
	case reply.Calls[0].Malformed:
		toolErr = fmt.Errorf("%s called a tool with arguments that are not a JSON object", model.ID())
	default:
		request.Messages = append(request.Messages, reply.Message)
		for _, call := range reply.Calls {
			request.Messages = append(request.Messages, llm.Message{Role: llm.ToolResult, CallID: call.ID, Text: "notes.md"})
		}
		_, toolErr = model.Complete(ctx, request, noopListener{})
	}
	if toolErr != nil {
		addFinding(newFailedFinding("tool calling", toolErr, fixTools))
		return
	}
	addFinding(newPassedFinding("tool calling", "%s calls a tool and takes its result", model.ID()))
}

// noopListener ignores a model call's callbacks.
type noopListener struct{}

func (noopListener) OnDelta(llm.Delta) {}
func (noopListener) OnUsage(llm.Usage) {}
func (noopListener) OnRetry(string)    {}
