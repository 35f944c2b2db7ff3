package llm

import (
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"
)

// maxReplyBytes limits the total size of a reply's thinking, text and arguments.
const maxReplyBytes = 4 << 20

// A replyBuilder assembles a reply from the chunks of either API, and passes each delta to onDelta.
type replyBuilder struct {
	onDelta   func(Delta)
	byteCount int

	splitter ThinkSplitter
	// rawContent is the content as received; text is the content without thinking.
	rawContent   strings.Builder
	text         textBuffer
	calls        callBuilders
	reasoning    reasoningFields
	providerData providerData
	usage        *Usage
	// finishReason is the provider's finish reason, or "" until it is received.
	finishReason string
}

func (builder *replyBuilder) appendThinking(chunk string) {
	if chunk != "" {
		builder.splitter.hasThinking = true
		builder.emitDeltas(Delta{Kind: Thinking, Text: chunk})
	}
}

func (builder *replyBuilder) appendText(chunk string) {
	builder.rawContent.WriteString(chunk)
	builder.emitDeltas(builder.splitter.Write(chunk)...)
}

func (builder *replyBuilder) appendCall(fragment callFragment) {
	if delta, changed := builder.calls.addFragment(fragment); changed {
		builder.emitDeltas(delta)
	}
}

func (builder *replyBuilder) emitDeltas(deltas ...Delta) {
	for _, delta := range deltas {
		builder.byteCount += len(delta.Text)
		ApplyDeltas(&builder.text, delta)
		builder.onDelta(delta)
	}
}

func (builder *replyBuilder) checkSize() *callError {
	switch {
	case max(builder.byteCount, builder.rawContent.Len()) > maxReplyBytes:
		return &callError{summary: fmt.Sprintf("exceeded the limit of %d MB in one reply", maxReplyBytes>>20)}
	case len(builder.calls) > maxToolCalls:
		return &callError{summary: fmt.Sprintf("exceeded the limit of %d tool calls in one reply", maxToolCalls)}
	default:
		return nil
	}
}

// recordUsage replaces the previous usage, since some providers send a cumulative total in each chunk.
func (builder *replyBuilder) recordUsage(usage gjson.Result) {
	readTokenCount := func(paths ...string) int {
		for _, path := range paths {
			if count := usage.Get(path).Int(); count > 0 {
				return int(min(count, math.MaxInt32))
			}
		}
		return 0
	}
	parsedUsage := Usage{
		InputTokens:  readTokenCount("prompt_tokens", "input_tokens"),
		OutputTokens: readTokenCount("completion_tokens", "output_tokens"),
	}
	if parsedUsage.InputTokens+parsedUsage.OutputTokens == 0 {
		return
	}
	parsedUsage.CachedTokens = min(parsedUsage.InputTokens, readTokenCount(
		"prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens"))
	if cost := usage.Get("cost"); cost.Type == gjson.Number && cost.Num >= 0 && cost.Num < 1e6 {
		parsedUsage.CostUSD = &cost.Num
	}
	builder.usage = &parsedUsage
}

// buildReply returns the reply to request after its stream has completed.
func (builder *replyBuilder) buildReply(request Request) (Reply, *callError) {
	builder.emitDeltas(builder.splitter.Flush()...)
	reply := Reply{Message: Message{Role: Assistant, Text: builder.text.String(), ProviderData: builder.providerData}}
	switch strings.ToLower(builder.finishReason) {
	case "length", "max_tokens", "max_output_tokens", "model_length":
		reply.Truncated = true
	case "error", "abort", "network_error", "insufficient_system_resource":
		return Reply{}, &callError{kind: errorTransient, summary: "ended its reply with the finish reason " + builder.finishReason}
	case "content_filter", "sensitive":
		return Reply{}, &callError{summary: "withheld its reply under its content filter"}
	case "model_context_window_exceeded":
		return Reply{}, &callError{kind: errorContextOverflow, summary: "exceeded its context window while replying"}
	}
	reply.Calls = builder.calls.buildCalls(len(request.Messages), reply.Truncated)
	if len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == "" {
		if reply.Truncated {
			return Reply{}, &callError{kind: errorEmptyReply, summary: "reached its output limit with no answer (raise the limit under extra in config.yaml)"}
		}
		if !request.IsContinuation {
			return Reply{}, &callError{kind: errorEmptyReply, summary: "gave no answer"}
		}
	}
	if builder.splitter.hasTags {
		reply.ProviderData.Content = builder.rawContent.String()
	}
	builder.reasoning.copyToProviderData(&reply.ProviderData)
	return reply, nil
}
