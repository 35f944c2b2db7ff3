package llm

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"maps"
	"strconv"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
)

// responsesProtocol implements the Responses API, with server-side storage disabled.
type responsesProtocol struct {
	// streamedItems is the set of indexes of the output items whose content has been emitted.
	streamedItems map[int64]bool
	// completedItemCount is the number of completed output items.
	completedItemCount int
}

type responsesItem struct {
	Type      string  `json:"type"`
	Role      Role    `json:"role,omitempty"`
	Content   string  `json:"content,omitempty"`
	Phase     string  `json:"phase,omitempty"`
	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Output    *string `json:"output,omitzero"`
}

func (*responsesProtocol) openStream(ctx context.Context, client *openai.Client, a *modelCall) (rawStream, error) {
	request := openai.CreateResponseRequest{Model: a.Model, Instructions: a.request.Instructions, Store: new(false)}
	if !a.quirks.hasQuirk(noInclude) {
		request.Include = []openai.ResponseInclude{"reasoning.encrypted_content"}
	}
	a.fieldOverrides = map[string]any{"input": encodeResponsesInput(a.request.Messages)}
	// Thinking is returned only if a summary is requested.
	if reasoning, isObject := a.Extra["reasoning"].(map[string]any); !a.quirks.hasQuirk(noSummary) {
		if _, isSet := a.Extra["reasoning"]; isObject || !isSet {
			merged := map[string]any{"summary": "auto"}
			maps.Copy(merged, reasoning)
			a.fieldOverrides["reasoning"] = merged
		}
	}
	// go-openai omits "strict" when it is false, and this API's default is true.
	type function struct {
		Type        string         `json:"type"`
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Strict      bool           `json:"strict"`
	}
	var tools []function
	for _, tool := range a.request.Tools {
		tools = append(tools, function{Type: "function", Name: tool.Name, Description: tool.Description, Parameters: tool.getSchema()})
		a.fieldOverrides["tools"] = tools
	}
	return client.CreateResponseStream(ctx, request)
}

func encodeResponsesInput(messages []Message) []any {
	var input []any
	for _, m := range messages {
		for _, reasoning := range m.ProviderData.ReasoningItems {
			input = append(input, reasoning)
		}
		switch {
		case m.Role == ToolResult:
			input = append(input, responsesItem{Type: "function_call_output", CallID: m.CallID, Output: &m.Text})
		case m.Text != "":
			input = append(input, responsesItem{Type: "message", Role: m.Role, Content: cmp.Or(m.ProviderData.Content, m.Text), Phase: m.ProviderData.Phase})
		}
		for _, call := range m.Calls {
			input = append(input, responsesItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
		}
	}
	return input
}

func (r *responsesProtocol) readChunk(chunk gjson.Result, builder *replyBuilder) *callError {
	if callErr := extractError(chunk); callErr != nil {
		return callErr
	}
	index, delta, item := chunk.Get("output_index").Int(), chunk.Get("delta").Str, chunk.Get("item")
	r.streamedItems[index] = r.streamedItems[index] || delta != ""
	switch openai.ResponseStreamEventType(chunk.Get("type").Str) {
	case openai.ResponseStreamEventOutputTextDelta, openai.ResponseStreamEventRefusalDelta:
		builder.appendText(delta)
	case openai.ResponseStreamEventReasoningSummaryTextDelta, openai.ResponseStreamEventReasoningTextDelta:
		builder.appendThinking(delta)
	case openai.ResponseStreamEventReasoningSummaryPartAdded:
		if chunk.Get("summary_index").Int() > 0 {
			builder.appendThinking("\n\n")
		}
	case openai.ResponseStreamEventFunctionArgumentsDelta:
		builder.appendCall(callFragment{index: strconv.FormatInt(index, 10), arguments: delta})
	case openai.ResponseStreamEventOutputItemAdded:
		if item.Get("type").Str == "function_call" {
			builder.appendCall(parseFunctionCall(index, item, ""))
		}
	case openai.ResponseStreamEventOutputItemDone:
		r.readItem(index, item, builder)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		return r.readFinalResponse(chunk.Get("response"), builder)
	default:
		if chunk.Get("output").IsArray() { // The server sent a non-streaming response.
			return r.readFinalResponse(chunk, builder)
		}
	}
	return nil
}

// readItem reads a completed output item, and emits its content unless it was streamed.
func (r *responsesProtocol) readItem(index int64, item gjson.Result, builder *replyBuilder) {
	r.completedItemCount++
	omitIfStreamed := func(text string) string {
		if r.streamedItems[index] {
			return ""
		}
		return text
	}
	switch item.Get("type").Str {
	case "reasoning":
		builder.appendThinking(omitIfStreamed(cmp.Or(extractText(item.Get("summary")), extractText(item.Get("content")))))
		// An item with only an id would reference data that the provider has not stored.
		if item.Get("encrypted_content").Str != "" || item.Get("content.0").Exists() {
			builder.providerData.ReasoningItems = append(builder.providerData.ReasoningItems, jsontext.Value(item.Raw))
		}
	case "message":
		builder.appendText(omitIfStreamed(extractText(item.Get("content"))))
		builder.providerData.Phase = item.Get("phase").Str
	case "function_call":
		builder.appendCall(parseFunctionCall(index, item, omitIfStreamed(item.Get("arguments").String())))
	}
}

func (r *responsesProtocol) readFinalResponse(response gjson.Result, builder *replyBuilder) *callError {
	builder.recordUsage(response.Get("usage"))
	if reason := response.Get("error"); reason.IsObject() {
		return parseProviderError(0, reason.Raw)
	}
	if r.completedItemCount == 0 {
		for index, item := range response.Get("output").Array() {
			r.readItem(int64(index), item, builder)
		}
	}
	builder.finishReason = cmp.Or(response.Get("incomplete_details.reason").Str, "stop")
	if response.Get("status").Str == "failed" {
		builder.finishReason = "error"
	}
	return nil
}

func parseFunctionCall(index int64, item gjson.Result, arguments string) callFragment {
	return callFragment{index: strconv.FormatInt(index, 10), id: item.Get("call_id").Str, name: item.Get("name").Str, arguments: arguments}
}
