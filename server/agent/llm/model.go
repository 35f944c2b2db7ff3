package llm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"squadwatch/server/platform/retry"
)

const (
	// A transient error allows maxTransientCalls calls. Other retryable errors, and a provider with a fallback, allow
	// maxFailedCalls.
	maxTransientCalls = 6
	maxFailedCalls    = 3
	initialBackoff    = 500 * time.Millisecond
	maxRetryAfter     = 5 * time.Minute
)

const emptyReplyPrompt = "Your last reply had neither an answer nor a tool call. Go on with the task, or give your answer now."

// A Model is a provider with its fallbacks.
type Model struct {
	models        *Models
	fallbackChain []endpoint
}

// ID returns the model's id at its provider.
func (m *Model) ID() string { return m.fallbackChain[0].Model }

// Complete streams the next reply to listener and returns it. Except for ctx's error, errors are apperror values;
// LimitExceeded means that the conversation exceeds the context window. After an error, the deltas already delivered
// are invalid.
func (m *Model) Complete(ctx context.Context, request Request, listener Listener) (Reply, error) {
	// Start at the endpoint of the last reply, so that a conversation stays on its fallback.
	lastReply := findLastReply(request.Messages)
	start := max(0, slices.IndexFunc(m.fallbackChain, func(e endpoint) bool { return e.getOrigin() == lastReply.Origin }))
	chain := slices.Concat(m.fallbackChain[start:], m.fallbackChain[:start])
	for {
		reply, callErr := m.completeWithRetries(ctx, chain[0], len(chain) > 1, request, listener)
		switch {
		case callErr == nil:
			return reply, nil
		case ctx.Err() != nil:
			return Reply{}, context.Cause(ctx)
		case callErr.kind == errorContextOverflow || len(chain) == 1:
			return Reply{}, callErr.toAppError(chain[0])
		}
		listener.OnRetry(fmt.Sprintf("%v Falling back to %s.", callErr.toAppError(chain[0]), chain[1].name))
		chain = chain[1:]
	}
}

// completeWithRetries calls endpoint e until a call succeeds, the error is permanent, or the retry limit is reached.
func (m *Model) completeWithRetries(ctx context.Context, e endpoint, hasFallback bool, request Request, listener Listener) (Reply, *callError) {
	history := convertHistory(e.getOrigin(), request.Messages)
	lastReply := findLastReply(history)
	knownQuirks := lastReply.Quirks
	request.Messages = history
	backoff := retry.NewBackoff(initialBackoff, maxRetryAfter)
	for failureCount := 0; ; {
		a := modelCall{endpoint: e, client: m.models.client, request: request, quirks: knownQuirks, listener: listener}
		reply, callErr := a.execute(ctx)
		if callErr == nil || ctx.Err() != nil {
			return reply, callErr
		}
		modelErrors.WithLabelValues(e.name).Inc()
		if updatedQuirks, adjustment := knownQuirks.inferFromError(callErr, a.requestBody); updatedQuirks != knownQuirks {
			knownQuirks = updatedQuirks
			listener.OnRetry(fmt.Sprintf("%v Retrying %s.", callErr.toAppError(e), adjustment))
			continue
		}

		failureCount++
		maxCallCount := callErr.getMaxCalls(lastReply.Origin != "")
		if hasFallback {
			maxCallCount = min(maxCallCount, maxFailedCalls)
		}
		if failureCount >= maxCallCount || callErr.retryAfter > maxRetryAfter {
			return Reply{}, callErr
		}
		if callErr.kind == errorEmptyReply {
			request.Messages = append(slices.Clip(history), Message{Role: User, Text: emptyReplyPrompt})
		}
		delay := max(backoff.NextBackOff(), callErr.retryAfter)
		listener.OnRetry(fmt.Sprintf("%v Retrying in %.1f s (attempt %d of %d).", callErr.toAppError(e), delay.Seconds(), failureCount+1, maxCallCount))
		if !retry.Sleep(ctx, delay) {
			return Reply{}, callErr
		}
	}
}

// findLastReply returns the provider data of the last message that has any.
func findLastReply(messages []Message) providerData {
	for _, m := range slices.Backward(messages) {
		if m.ProviderData.Origin != "" {
			return m.ProviderData
		}
	}
	return providerData{}
}
