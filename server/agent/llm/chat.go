package llm

import (
	"cmp"
	"context"
	"encoding/json/jsontext"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
)

// chatProtocol implements the Chat Completions API.
type chatProtocol struct{}

// encodeChatMessage is like go-openai's message type, but encodes empty content and has the reasoning fields.
type chatMessage struct {
	Role             Role             `json:"role"`
	Content          string           `json:"content"`
	ReasoningContent *string          `json:"reasoning_content,omitzero"`
	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningDetails []jsontext.Value `json:"reasoning_details,omitempty"`
	ToolCalls        []chatCall       `json:"tool_calls,omitempty"`
	ToolCallID       string           `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	openai.ToolCall
	ExtraContent jsontext.Value `json:"extra_content,omitzero"`
}

func (chatProtocol) openStream(ctx context.Context, client *openai.Client, a *modelCall) (rawStream, error) {
	var messages []chatMessage
	if a.request.Instructions != "" {
		messages = append(messages, chatMessage{Role: openai.ChatMessageRoleSystem, Content: a.request.Instructions})
	}
	for i, m := range a.request.Messages {
		if a.quirks.hasQuirk(needsAssistantAfterTool) && m.Role == User && i > 0 && a.request.Messages[i-1].Role == ToolResult {
			messages = append(messages, a.encodeChatMessage(Message{Role: Assistant, Text: "I have the results."}))
		}
		messages = append(messages, a.encodeChatMessage(m))
	}
	// The model name bypasses go-openai, which would validate it against OpenAI's rules for any host.
	a.fieldOverrides = map[string]any{"model": a.Model, "messages": messages}

	var request openai.ChatCompletionRequest
	if !a.quirks.hasQuirk(noStreamOptions) {
		request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	for _, tool := range a.request.Tools {
		request.Tools = append(request.Tools, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.getSchema()},
		})
	}
	return client.CreateChatCompletionStream(ctx, request)
}

func (a *modelCall) encodeChatMessage(m Message) chatMessage {
	encoded := chatMessage{Role: m.Role, Content: cmp.Or(m.ProviderData.Content, m.Text), ToolCallID: m.CallID}
	if m.Role == Assistant && a.quirks.hasQuirk(needsReasoningContent) && !a.quirks.hasQuirk(noReasoningContent) {
		encoded.ReasoningContent = cmp.Or(m.ProviderData.ReasoningContent, new(""))
	}
	if a.ReplayReasoning && !a.quirks.hasQuirk(noReasoning) {
		encoded.Reasoning = m.ProviderData.Reasoning
	}
	if !a.quirks.hasQuirk(noReasoningDetails) {
		encoded.ReasoningDetails = m.ProviderData.ReasoningDetails
	}
	for _, call := range m.Calls {
		encodedCall := chatCall{ToolCall: openai.ToolCall{
			ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
		}}
		if !a.quirks.hasQuirk(noExtraContent) {
			encodedCall.ExtraContent = call.Extra
		}
		encoded.ToolCalls = append(encoded.ToolCalls, encodedCall)
	}
	return encoded
}

func (chatProtocol) readChunk(chunk gjson.Result, builder *replyBuilder) *callError {
	choice := chunk.Get("choices.0")
	builder.recordUsage(chunk.Get("x_groq.usage"))
	builder.recordUsage(choice.Get("usage"))
	builder.recordUsage(chunk.Get("usage"))
	if callErr := cmp.Or(extractError(chunk), extractError(choice)); callErr != nil {
		return callErr
	}

	delta := choice.Get("delta")
	if !delta.Exists() && builder.byteCount == 0 && len(builder.calls) == 0 {
		delta = choice.Get("message") // The server sent a non-streaming response.
	}
	builder.appendThinking(builder.reasoning.readDelta(delta))
	for _, part := range delta.Get("content").Array() {
		if part.Get("type").Str == "thinking" {
			builder.appendThinking(extractText(part.Get("thinking")))
		} else {
			builder.appendText(extractText(part))
		}
	}
	builder.appendText(delta.Get("refusal").Str)
	for _, call := range delta.Get("tool_calls").Array() {
		fragment := callFragment{
			index: call.Get("index").String(), id: call.Get("id").String(),
			name: call.Get("function.name").Str, arguments: call.Get("function.arguments").String(),
		}
		if extra := call.Get("extra_content"); extra.IsObject() {
			fragment.extraContent = jsontext.Value(extra.Raw)
		}
		builder.appendCall(fragment)
	}
	builder.finishReason = cmp.Or(choice.Get("finish_reason").Str, builder.finishReason)
	return nil
}

// extractText returns the text of value: a string, a content part, or an array of either.
func extractText(value gjson.Result) string {
	var text string
	for _, part := range value.Array() {
		text += cmp.Or(part.Str, findFirstString(part, "text", "refusal"))
	}
	return text
}
