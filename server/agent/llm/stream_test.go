package llm_test

import (
	"fmt"
	"strings"
	"testing"

	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/llm/llmtest"
)

func TestFraming(t *testing.T) {
	t.Parallel()
	const chunk = `{"error":null,"created":1.5,"choices":[{"delta":{"content":"Fine."},"finish_reason":"stop"}]}`
	for name, body := range map[string]string{
		"byte order mark":        "\ufeffdata: " + chunk + "\n\n",
		"no last newline":        "data: " + chunk,
		"carriage returns":       ": hi\r\rdata: " + chunk + "\r\r",
		"no blank lines":         "data: {}\ndata: " + chunk + "\ndata: [DONE]\n",
		"data in many lines":     "data: " + strings.ReplaceAll(chunk, ",", ",\r\ndata: ") + "\r\n\r\n",
		"plain-text ping":        "event: ping\ndata: ping\n\ndata: " + chunk + "\n\n",
		"truncated after finish": "data: " + chunk + "\n\ndata: {\"usa",
		"not streamed":           "\n{\n  \"id\": \"x\",\n\n  \"choices\": [{\"message\": {\"content\": \"Fine.\"}}]\n}",
	} {
		server := llmtest.New(t, llmtest.ReplyByTurn(llmtest.RawResponse{Status: 200, Chunks: []string{body}}.ToReply()))
		if reply, err := newConversation(t, server.Provider()).completeTurn(); reply.Text != "Fine." {
			t.Errorf("%s: got %q and %v", name, reply.Text, err)
		}
	}
}

func TestFragmentsAreAssignedToCalls(t *testing.T) {
	t.Parallel()
	// A fragment is index, id, name and arguments.
	for name, c := range map[string]struct {
		fragments [][4]string
		expected  string
	}{
		"no index, continued":        {[][4]string{{"null", "a", "f", `{"n":`}, {"null", "", "", "1}"}, {"null", "b", "f", ""}}, `f{"n":1} f{} `},
		"no index and no id":         {[][4]string{{"null", "", "f", `{"n":1}`}, {"null", "", "f", `{"n":2}`}, {"null", "", "g", ""}}, `f{"n":1} f{"n":2} g{} `},
		"one index, alternating ids": {[][4]string{{"0", "a", "f", `{"n":`}, {"0", "b", "g", `{"n":`}, {"0", "a", "", "1}"}, {"0", "b", "", "2}"}}, `f{"n":1} g{"n":2} `},
		"delayed id and name":        {[][4]string{{"0", "", "", `{"n":`}, {"0", "a", "f", "1}"}}, `f{"n":1} `},
		"arguments repeated at end":  {[][4]string{{"0", "a", "f", `{"n":`}, {"0", "", "", "1}"}, {"0", "a", "f", `{"n":1}`}}, `f{"n":1} `},
		"a placeholder first":        {[][4]string{{"0", "a", "f", "{}"}, {"0", "", "", `{"n":1}`}}, `f{"n":1} `},
		"braces in a string":         {[][4]string{{"0", "a", "f", `{"n":"\"}`}, {"0", "", "", `{"}`}}, `f{"n":"\"}{"} `},
		"nested objects":             {[][4]string{{"0", "a", "f", `{"n":[{},`}, {"0", "", "", `{}]}`}}, `f{"n":[{},{}]} `},
	} {
		var chunks []string
		for _, f := range c.fragments {
			chunks = append(chunks, fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%s,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`, f[0], f[1], f[2], f[3]))
		}
		actual := ""
		for _, call := range newConversation(t, llmtest.New(t, llmtest.ReplyByTurn(llmtest.NewStreamReply(append(chunks, "[DONE]")...))).Provider()).mustCompleteTurn().Calls {
			actual += call.Name + call.Arguments + " "
		}
		if actual != c.expected {
			t.Errorf("%s: got %s", name, actual)
		}
	}
}

func TestEncryptedReasoningIsReplayedButNotEmitted(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t, llmtest.ReplyByTurn(llmtest.NewStreamReply(
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.summary","index":0,"summary":"Shown "}]}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.summary","index":0,"summary":"once."}]}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"AA"},{"type":"reasoning.encrypted","index":0,"data":"BB"}]}}]}`,
		`{"choices":[{"delta":{"content":"Quote </think> freely."}}],"x_groq":{"usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":4,"cost":0.5}}}`, "[DONE]")))
	c := newConversation(t, server.Provider())
	if reply := c.mustCompleteTurn(); c.thinking != "Shown once." || reply.Text != "Quote </think> freely." || c.usages[0].CachedTokens != 4 || *c.usages[0].CostUSD != 0.5 {
		t.Errorf("thinking %q, text %q, usages %+v", c.thinking, reply.Text, c.usages)
	}
	c.mustCompleteTurn()
	assertContains(t, server.Requests()[1].Body, `"summary":"Shown once."`, `"data":"AA"`, `"data":"BB"`)
}

func TestResponses(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t, llmtest.ReplyInSequence(
		llmtest.NewStreamReply(`{"type":"response.created","response":{"error":null}}`,
			`{"type":"response.reasoning_summary_text.delta","output_index":0,"delta":"Lost."}`,
			`{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"Try later"}}}`),
		llmtest.NewStreamReply(
			`{"type":"response.reasoning_summary_text.delta","output_index":0,"delta":"One."}`,
			`{"type":"response.reasoning_summary_part.added","output_index":0,"summary_index":1}`,
			`{"type":"response.reasoning_summary_text.delta","output_index":0,"delta":"Two."}`,
			`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","summary":[{"text":"One."}],"encrypted_content":"SEALED"}}`,
			`{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","id":"fc_1","call_id":"c1","name":"f","arguments":""}}`,
			`{"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"n\":"}`,
			`{"type":"response.function_call_arguments.delta","output_index":1,"delta":"1}"}`,
			`{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","call_id":"c1","name":"f","arguments":"{\"n\":1}"}}`,
			`{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","call_id":"c2","name":"f","arguments":"{\"n\":2}"}}`,
			`{"type":"response.completed","response":{"usage":{"input_tokens":50,"input_tokens_details":{"cached_tokens":20},"output_tokens":7}}}`),
		llmtest.NewErrorReply(400, "Unsupported parameter: 'reasoning.summary'"),
		llmtest.NewStreamReply(`{"type":"response.output_text.delta","delta":"Half"}`,
			`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"message","content":[{"text":"Half"}]}]}}`),
	))
	provider := server.Provider()
	provider.API, provider.Extra = llm.Responses, map[string]any{"reasoning": map[string]any{"effort": "low"}}
	provider.Prices = &llm.Prices{Input: new(1e6), CachedInput: new(0.0), Output: new(2e6)}
	c := newConversation(t, provider)
	if reply := c.mustCompleteTurn(); len(reply.Calls) != 2 || c.thinking != "One.\n\nTwo." || *c.usages[0].CostUSD != 44 {
		t.Errorf("calls %+v, thinking %q, usages %+v", reply.Calls, c.thinking, c.usages)
	}
	if reply := c.mustCompleteTurn(); reply.Text != "Half" || !reply.Truncated || c.usages[1].CostUSD != nil {
		t.Errorf("reply %+v, usages %+v", reply, c.usages)
	}
	requests := server.Requests()
	assertContains(t, requests[0].Path+requests[0].Body, "/v1/responses", `"store":false`, `"strict":false`, `{"effort":"low","summary":"auto"}`)
	assertContains(t, requests[3].Body, `"reasoning":{"effort":"low"}`, `"encrypted_content":"SEALED"},{"type":"function_call","call_id":"c1","name":"f","arguments":"{\"n\":1}"}`,
		`{"type":"function_call_output","call_id":"c2","output":""}`)
}

func TestSurrogatePairSplitAcrossChunksIsJoined(t *testing.T) {
	t.Parallel()
	var chunks []string
	for _, delta := range []string{
		`"reasoning_content":"\ud83e"`, `"reasoning_content":"\udd14"`,
		`"content":"a\\\ud83d"`, `"content":""`, `"content":"\ude00\uD83C"`, `"content":"\uDF75 \ud83d\ude00 \\ud83d"`,
		`"tool_calls":[{"function":{"name":"f","arguments":"{\"n\":\"\ud83d"}}]`, `"tool_calls":[{"function":{"arguments":"\ude00\"}"}}]`,
	} {
		chunks = append(chunks, `{"choices":[{"delta":{`+delta+`}}]}`)
	}
	c := newConversation(t, llmtest.New(t, llmtest.ReplyByTurn(llmtest.NewStreamReply(append(chunks, "[DONE]")...))).Provider())
	if reply := c.mustCompleteTurn(); c.thinking != "🤔" || reply.Text != `a\😀🍵 😀 \ud83d` || reply.Calls[0].Arguments != `{"n":"😀"}` {
		t.Errorf("thinking %q, reply %+v", c.thinking, reply)
	}
}
