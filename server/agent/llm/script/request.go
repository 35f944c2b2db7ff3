// Package script implements a scripted model: it serves OpenAI's Chat Completions protocol with replies computed by a
// function. The demo and the tests use it.
package script

import (
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// A Request is a parsed Chat Completions request.
type Request struct {
	Path   string
	Header http.Header
	// Body is the request's JSON as it was sent.
	Body     string
	Model    string
	Messages []Message
	// Tools lists the names of the available tools.
	Tools []string
}

// A Message is one entry in a request's history.
type Message struct{ Role, Content string }

func parseRequest(r *http.Request, body string) Request {
	request := Request{Path: r.URL.Path, Header: r.Header, Body: body, Model: gjson.Get(body, "model").Str}
	for _, name := range gjson.Get(body, "tools.#.function.name").Array() {
		request.Tools = append(request.Tools, name.Str)
	}
	for _, message := range gjson.Get(body, "messages").Array() {
		content := message.Get("content")
		text := content.Str
		for _, part := range content.Get("#.text").Array() {
			text += part.Str
		}
		request.Messages = append(request.Messages, Message{Role: message.Get("role").Str, Content: text})
	}
	return request
}

// SystemPrompt returns the system prompt.
func (r Request) SystemPrompt() string { return getFirstOrEmpty(r.ListContentsByRole("system")) }

// Prompt returns the first user message.
func (r Request) Prompt() string { return getFirstOrEmpty(r.ListContentsByRole("user")) }

// LastContent returns the content of the newest message.
func (r Request) LastContent() string {
	if len(r.Messages) == 0 {
		return ""
	}
	return r.Messages[len(r.Messages)-1].Content
}

// TurnIndex returns the number of assistant messages in the request.
func (r Request) TurnIndex() int { return len(r.ListContentsByRole("assistant")) }

// ToolResults returns the results of all tool calls so far.
func (r Request) ToolResults() []string { return r.ListContentsByRole("tool") }

// HasTool reports whether tool is in Tools.
func (r Request) HasTool(tool string) bool { return slices.Contains(r.Tools, tool) }

// ListContentsByRole returns the contents of a role's messages, oldest first.
func (r Request) ListContentsByRole(role string) []string {
	var contents []string
	for _, message := range r.Messages {
		if message.Role == role {
			contents = append(contents, message.Content)
		}
	}
	return contents
}

func getFirstOrEmpty(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return texts[0]
}
