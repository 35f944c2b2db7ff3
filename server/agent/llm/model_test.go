package llm_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/llm/llmtest"
)

// A conversation holds a message history and records the listener callbacks.
type conversation struct {
	t        *testing.T
	model    *llm.Model
	messages []llm.Message
	thinking string
	notices  []string
	usages   []llm.Usage
}

// newConversation uses providers[0] as the default. Each provider's name is its index.
func newConversation(t *testing.T, providers ...llm.Provider) *conversation {
	settings := llm.Settings{Model: "0", Providers: map[string]llm.Provider{}}
	for i, provider := range providers {
		settings.Providers[fmt.Sprint(i)] = provider
	}
	model, err := llm.NewModels(settings).GetModel("")
	if err != nil {
		t.Fatal(err)
	}
	return &conversation{t: t, model: model, messages: []llm.Message{{Role: llm.User, Text: "Go."}}}
}

func (c *conversation) OnUsage(usage llm.Usage) { c.usages = append(c.usages, usage) }
func (c *conversation) OnRetry(notice string)   { c.notices, c.thinking = append(c.notices, notice), "" }
func (c *conversation) OnDelta(delta llm.Delta) {
	if delta.Kind == llm.Thinking {
		c.thinking += delta.Text
	}
}

// completeTurn requests the next reply, and appends an empty result for each of its calls.
func (c *conversation) completeTurn() (llm.Reply, error) {
	reply, err := c.model.Complete(c.t.Context(), llm.Request{Messages: c.messages, Tools: []llm.Tool{{Name: "f"}}}, c)
	c.messages = append(c.messages, reply.Message)
	for _, call := range reply.Calls {
		c.messages = append(c.messages, llm.Message{Role: llm.ToolResult, CallID: call.ID})
	}
	return reply, err
}

func (c *conversation) mustCompleteTurn() llm.Reply {
	c.t.Helper()
	reply, err := c.completeTurn()
	if err != nil {
		c.t.Fatal(err)
	}
	return reply
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if substring, negated := strings.CutPrefix(part, "!"); strings.Contains(text, substring) == negated {
			t.Errorf("expected %s in: %s", part, text)
		}
	}
}

var (
	textReply         = llmtest.Reply{Text: "Fine."}
	thinkingCallReply = llmtest.Reply{Thinking: "Private.", Calls: []llmtest.Call{{Name: "f"}}}
)

func TestFailuresThatAreNotRetried(t *testing.T) {
	t.Parallel()
	for expected, reply := range map[string]llmtest.Reply{
		"rejected the API key":    llmtest.NewErrorReply(401, "Incorrect key"),
		"out of credit":           llmtest.NewErrorReply(429, "insufficient_quota"),
		"usually ends in /v1":     llmtest.NewErrorReply(404, "no route"),
		"Provider error (detail)": llmtest.NewStreamReply(`{"error":{"code":400,"message":"Provider error","metadata":{"raw":"detail"}}}`),
		"in an array":             llmtest.RawResponse{Status: 400, Chunks: []string{`[{"error":{"message":"in an array"}}]`}}.ToReply(),
		"an error line":           llmtest.RawResponse{Status: 200, Chunks: []string{`error: {"code":400,"message":"an error line"}`}}.ToReply(),
		"insufficient balance":    llmtest.NewStreamReply(`{"base_resp":{"status_code":1008,"status_msg":"insufficient balance"}}`),
		"content filter":          {Text: "Well", FinishReason: "content_filter"},
		"retry delay of 1h0m0s":   llmtest.RawResponse{Status: 429, Headers: map[string]string{"Retry-After": "3600"}}.ToReply(),
	} {
		server := llmtest.New(t, llmtest.ReplyByTurn(reply))
		if _, err := newConversation(t, server.Provider()).completeTurn(); err == nil || !strings.Contains(err.Error(), expected) || len(server.Requests()) != 1 {
			t.Errorf("expected %q; got %v after %d requests", expected, err, len(server.Requests()))
		}
	}
}

func TestFailuresThatAreRetried(t *testing.T) {
	t.Parallel()
	for expected, reply := range map[string]llmtest.Reply{
		"not an event stream": llmtest.RawResponse{Status: 200, Chunks: []string{"<html>\n\n<p>Sign in</p>"}}.ToReply(),
		"in words":            llmtest.NewStreamReply(`{"error":"in words"}`),
		"network_error":       {Text: "Half", FinishReason: "network_error"},
		"gave no answer":      {Thinking: "Only thinking."},
		"without a reply":     {Handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"sent no data for 2s": {Handler: func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
				_, _ = fmt.Fprint(w, ": keep-alive\n\n")
				w.(http.Flusher).Flush()
			}
		}},
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			provider := llmtest.New(t, llmtest.ReplyInSequence(reply, textReply)).Provider()
			provider.StallTimeout = 2 * time.Second
			c := newConversation(t, provider)
			if text := c.mustCompleteTurn().Text; text != "Fine." {
				t.Errorf("the reply is %q", text)
			}
			assertContains(t, strings.Join(c.notices, "\n"), expected, "Retrying in")
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	for _, value := range []func() string{
		func() string { return "2" },
		func() string { return time.Now().Add(3 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		startTime := time.Now()
		rateLimitReply := llmtest.RawResponse{Status: 429, Headers: map[string]string{"Retry-After": value()}}.ToReply()
		newConversation(t, llmtest.New(t, llmtest.ReplyInSequence(rateLimitReply, textReply)).Provider()).mustCompleteTurn()
		if elapsed := time.Since(startTime); elapsed < 2*time.Second {
			t.Errorf("elapsed = %v for Retry-After %s, expected at least 2s", elapsed, value())
		}
	}
}

func TestUnreachableProviderFailsAfterThreeCalls(t *testing.T) {
	t.Parallel()
	// The certificate is not trusted, so every request fails.
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	c := newConversation(t, llm.Provider{BaseURL: server.URL + "?key=hidden", Model: "m"})
	_, err := c.completeTurn()
	assertContains(t, fmt.Sprint(err, len(c.notices)), "cannot be reached", "certificate", "!hidden", ". 2")
}

func TestFallbackRequestOmitsPrimaryProviderData(t *testing.T) {
	t.Parallel()
	first := llmtest.New(t, llmtest.ReplyByTurn(thinkingCallReply, llmtest.NewErrorReply(402, "no credit")))
	second := llmtest.New(t, llmtest.ReplyByTurn(llmtest.Reply{Calls: thinkingCallReply.Calls, InputTokens: 1000, OutputTokens: 100}))
	primary, fallback := first.Provider(), second.Provider()
	primary.Fallback, fallback.Fallback = "1", "0"
	fallback.Model, fallback.Prices = "spare", &llm.Prices{Input: new(2.0), Output: new(10.0)}
	c := newConversation(t, primary, fallback)
	for range 3 {
		c.mustCompleteTurn()
	}
	assertContains(t, strings.Join(c.notices, "\n"), "no credit", "Falling back to 1")
	assertContains(t, second.Requests()[0].Body, "!Private.", "!reasoning_content", "!call_0_0")
	if len(first.Requests()) != 2 || c.usages[0].CostUSD != nil || c.usages[1].Model != "spare" || *c.usages[1].CostUSD != 0.003 {
		t.Errorf("%d requests to the primary provider; usages = %+v", len(first.Requests()), c.usages)
	}
}

func TestConcurrencyIsBounded(t *testing.T) {
	t.Parallel()
	var inFlight atomic.Int32
	provider := llmtest.New(t, llmtest.ReplyByTurn(llmtest.Reply{Text: "Fine.", BeforeFinish: func(context.Context) {
		if inFlight.Add(1) > 2 {
			t.Error("more than 2 concurrent calls with Concurrency = 2")
		}
		time.Sleep(50 * time.Millisecond) // Allows a third call to overlap if the limit is not enforced.
		inFlight.Add(-1)
	}})).Provider()
	provider.Concurrency = 2
	shared := newConversation(t, provider)
	var group sync.WaitGroup
	for range 8 {
		c := *shared
		group.Go(func() {
			if _, err := c.completeTurn(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestProviderSettingsApplyToRequest(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t, llmtest.ReplyByTurn(llmtest.NewStreamReply(
		`{"choices":[{"delta":{"reasoning":"Plain.","tool_calls":[{"function":{"name":"f"}}]}}]}`, "[DONE]")))
	provider := server.Provider()
	provider.Model, provider.ReplayReasoning, provider.Headers = "ada", true, map[string]string{"X-Title": "t"}
	provider.Extra = map[string]any{"temperature": 0, "thinking": map[string]any{"type": "enabled"}, "stream_options": nil}
	c := newConversation(t, provider)
	c.mustCompleteTurn()
	c.mustCompleteTurn()
	request := server.Requests()[1]
	assertContains(t, request.Body, `"model":"ada"`, `"temperature":0`, `"thinking":{"type":"enabled"}`, "!stream_options", `"reasoning":"Plain."`, "!null")
	assertContains(t, fmt.Sprint(request.Header), "X-Title:[t]", "Bearer "+llmtest.APIKey)
}

func TestRejectedFieldsAreOmittedFromLaterRequests(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t, func(request llmtest.Request) llmtest.Reply {
		for _, field := range []string{"stream_options", "reasoning_content"} {
			if strings.Contains(request.Body, field) {
				return llmtest.NewErrorReply(422, "property '"+field+"' is unsupported")
			}
		}
		return thinkingCallReply
	})
	c := newConversation(t, server.Provider())
	for range 3 {
		c.mustCompleteTurn()
	}
	if len(server.Requests()) != 5 {
		t.Errorf("%d requests; notices: %q", len(server.Requests()), c.notices)
	}
}

func TestEmptyReasoningContentIsSentOnceUsedOrRequired(t *testing.T) {
	t.Parallel()
	callReply := llmtest.Reply{Calls: thinkingCallReply.Calls}
	for _, second := range []llmtest.Reply{thinkingCallReply, llmtest.NewErrorReply(400, "The reasoning_content in the thinking mode must be passed back")} {
		server := llmtest.New(t, llmtest.ReplyInSequence(callReply, second, callReply))
		c := newConversation(t, server.Provider())
		for range 3 {
			c.mustCompleteTurn()
		}
		assertContains(t, server.Requests()[2].Body, `"reasoning_content":""`)
	}
}

func TestAssistantMessageIsInsertedAfterToolResultIfRequired(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t, llmtest.ReplyInSequence(thinkingCallReply, llmtest.NewErrorReply(400, "Unexpected role 'user' after role 'tool'"), textReply))
	c := newConversation(t, server.Provider())
	c.mustCompleteTurn()
	c.messages = append(c.messages, llm.Message{Role: llm.User, Text: "Hurry."})
	c.mustCompleteTurn()
	if messages := server.Requests()[2].Messages; len(messages) != 5 || messages[3].Role != "assistant" {
		t.Errorf("messages = %+v, expected 5 with an assistant message at index 3", messages)
	}
}
