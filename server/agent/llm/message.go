// Package llm calls OpenAI-compatible models through the Chat Completions or Responses API. It normalizes provider
// differences into one stream format and one reply type, and implements retries and fallback.
package llm

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
)

// A Role identifies the author of a message.
type Role string

// The roles.
const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// A Message is one entry in a conversation. Its JSON encoding has every field that a provider requires in later
// requests.
type Message struct {
	Role Role `json:"role"`
	// Text excludes thinking.
	Text  string `json:"text,omitempty"`
	Calls []Call `json:"calls,omitempty"`
	// CallID is the ID of the call that a ToolResult message belongs to.
	CallID       string       `json:"callId,omitempty"`
	ProviderData providerData `json:"native,omitzero"`
}

// A Call is a model's request to use a tool.
type Call struct {
	// ID is unique within its message.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is always a JSON object.
	Arguments string `json:"arguments"`
	// Malformed is true if the model's arguments were not a JSON object. The call must not run.
	Malformed bool `json:"malformed,omitzero"`
	// Extra is the call's extra_content, which contains Gemini's thought signature.
	Extra jsontext.Value `json:"extra,omitzero"`
}

// providerData is the provider-specific part of a reply. It is sent back unchanged, and only to Origin.
type providerData struct {
	Origin string `json:"origin"`
	// Content is the text with its think tags, if it had any.
	Content          string           `json:"content,omitempty"`
	ReasoningContent *string          `json:"reasoningContent,omitzero"`
	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningDetails []jsontext.Value `json:"reasoningDetails,omitempty"`
	// ReasoningItems and Phase belong to the Responses API.
	ReasoningItems []jsontext.Value `json:"reasoningItems,omitempty"`
	Phase          string           `json:"phase,omitempty"`
	// Quirks are the quirks detected for Origin in this conversation.
	Quirks quirks `json:"quirks,omitzero"`
}

// A Tool is the definition of a function that the model may call.
type Tool struct {
	Name, Description string
	// Parameters is a JSON Schema. Nil means that there are none.
	Parameters jsontext.Value
}

func (t Tool) getSchema() jsontext.Value {
	if len(t.Parameters) == 0 {
		return jsontext.Value(`{"type":"object","properties":{}}`)
	}
	return t.Parameters
}

// A Request asks for the next message of a conversation.
type Request struct {
	Instructions string
	Messages     []Message
	Tools        []Tool
	// IsContinuation is true if the request continues a truncated answer. The reply may then be empty.
	IsContinuation bool
}

// A Reply is a model's complete message. It has text or calls, unless Request.IsContinuation is true.
type Reply struct {
	Message
	// Truncated is true if the reply reached the output limit.
	Truncated bool `json:"cut,omitzero"`
}

// Usage is the token count and cost of one model call. InputTokens includes CachedTokens. InputTokens and OutputTokens
// are estimates if the provider omitted them.
type Usage struct {
	Model                                   string
	InputTokens, CachedTokens, OutputTokens int
	// CostUSD is nil when it is not known.
	CostUSD *float64
}

// DeltaKind identifies the part of a reply that a Delta extends.
type DeltaKind int

// The kinds of delta.
const (
	Thinking DeltaKind = iota
	Text
	// TextWasThinking discards all previous Text deltas. Its Text field contains that text, reclassified as thinking.
	TextWasThinking
	// ToolArguments begins or continues a call.
	ToolArguments
)

// A Delta is an increment of a streaming reply.
type Delta struct {
	Kind DeltaKind
	Text string
	// CallIndex is the index in Reply.Calls, and ToolName the tool's name once received. Both are set only for Arguments.
	CallIndex int
	ToolName  string
}

// A Listener receives the progress of Complete, on the caller's goroutine.
type Listener interface {
	OnDelta(Delta)
	// OnUsage is called for each model call that succeeded or was billed.
	OnUsage(Usage)
	// OnRetry invalidates all previous deltas. notice describes the error and the next action.
	OnRetry(notice string)
}

// convertHistory returns messages without the provider data and call IDs of origins other than origin.
func convertHistory(origin string, messages []Message) []Message {
	converted := make([]Message, len(messages))
	var newCallIDs map[string]string
	for i, m := range messages {
		switch {
		case m.Role == Assistant && m.ProviderData.Origin == origin:
			newCallIDs = nil
		case m.Role == Assistant:
			newCallIDs = map[string]string{}
			portableMessage := Message{Role: Assistant, Text: m.Text}
			for _, call := range m.Calls {
				newCallIDs[call.ID] = deriveCallID(i, len(portableMessage.Calls))
				portableMessage.Calls = append(portableMessage.Calls, Call{ID: newCallIDs[call.ID], Name: call.Name, Arguments: call.Arguments})
			}
			m = portableMessage
		case newCallIDs != nil:
			m.CallID = newCallIDs[m.CallID]
		}
		converted[i] = m
	}
	return converted
}

// deriveCallID derives a call ID from messageIndex and callIndex. Mistral requires exactly nine alphanumeric
// characters.
func deriveCallID(messageIndex, callIndex int) string {
	sum := sha256.Sum256(fmt.Append(nil, messageIndex, callIndex))
	return hex.EncodeToString(sum[:])[:9]
}
