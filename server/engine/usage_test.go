package engine_test

import (
	"fmt"
	"net/http"
	"testing"

	"squadwatch/server/engine/state"
	"squadwatch/shared/event"
)

func TestTokenLimitAppliesWhenProviderOmitsUsage(t *testing.T) {
	for _, usage := range []string{`null`, `{"prompt_tokens":0,"completion_tokens":0}`, `{"completion_tokens":1}`} {
		t.Run(usage, func(t *testing.T) {
			node := newFixture(t, fixtureOptions{}, func(modelRequest) modelReply {
				return modelReply{Handler: func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", "text/event-stream")
					const call = `{"index":0,"id":"1","function":{"name":"write_file","arguments":"{\"path\":\"a\",\"content\":\"x\"}"}}`
					_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"tool_calls":[%s]},"finish_reason":"tool_calls"}],"usage":%s}`+"\n\ndata: [DONE]\n\n", call, usage)
				}}
			})
			run := node.awaitEnd(node.startRun(state.StartRunParams{Squad: "solo", Prompt: "Write", Limits: state.Limits{Tokens: 50, Turns: 3}}), event.Failed)
			checkEqual(t, "limit", run.Limit, event.LimitTokens)
			checkEqual(t, "model call count", run.Usage.CallCount, 1)
			checkEqual(t, "estimated input tokens", run.Usage.InputTokens, (len(node.model.Requests()[0].Body)+3)/4)
			checkEqual(t, "output tokens are counted", run.Usage.OutputTokens > 0, true)
			checkEqual(t, "cost", run.Usage.CostUSD(), nil)
		})
	}
}
