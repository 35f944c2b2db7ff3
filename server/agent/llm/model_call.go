package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"squadwatch/shared/jsonutil"
)

const (
	// usageTimeout is how long to wait for a usage chunk after the finish reason.
	usageTimeout      = 5 * time.Second
	maxErrorBodyBytes = 64 << 10
	bytesPerToken     = 4
)

// A modelCall is one request to one endpoint. It also implements go-openai's HTTP client, to set request fields that
// the library's types lack.
type modelCall struct {
	endpoint
	client   *http.Client
	request  Request
	quirks   quirks
	listener Listener

	// fieldOverrides replace fields of the library's request body; requestBody is the result.
	fieldOverrides map[string]any
	requestBody    []byte
	events         *eventReader
}

// A protocol encodes one API's request and decodes its chunks into a replyBuilder.
type protocol interface {
	openStream(ctx context.Context, client *openai.Client, a *modelCall) (rawStream, error)
	readChunk(chunk gjson.Result, builder *replyBuilder) *callError
}

type rawStream interface {
	RecvRaw() ([]byte, error)
	Close() error
}

func (a *modelCall) execute(ctx context.Context) (Reply, *callError) {
	if err := a.callSemaphore.Acquire(ctx, 1); err != nil {
		return Reply{}, &callError{summary: "was not called"}
	}
	defer a.callSemaphore.Release(1)

	builder := &replyBuilder{onDelta: a.listener.OnDelta}
	callErr := a.readStream(ctx, builder)
	streamCompleted := callErr == nil
	var reply Reply
	if streamCompleted {
		reply, callErr = builder.buildReply(a.request)
	}
	if streamCompleted || builder.usage != nil {
		a.listener.OnUsage(a.computeUsage(builder))
	}
	reply.ProviderData.Origin, reply.ProviderData.Quirks = a.getOrigin(), a.quirks
	if reply.ProviderData.ReasoningContent != nil {
		reply.ProviderData.Quirks |= needsReasoningContent
	}
	return reply, callErr
}

func (a *modelCall) readStream(ctx context.Context, builder *replyBuilder) *callError {
	stallTimeout := cmp.Or(a.StallTimeout, defaultStallTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stallTimer := time.AfterFunc(stallTimeout, func() {
		cancel(&callError{kind: errorProtocol, summary: fmt.Sprintf("sent no data for %v", stallTimeout)})
	})
	defer stallTimer.Stop()

	var api protocol = chatProtocol{}
	if a.selectAPI() == Responses {
		api = &responsesProtocol{streamedItems: map[int64]bool{}}
	}
	config := openai.DefaultConfig(strings.TrimSpace(a.APIKey))
	config.BaseURL, _, _ = strings.Cut(a.BaseURL, "?")
	config.HTTPClient = a
	chunks, err := api.openStream(ctx, openai.NewClientWithConfig(config), a)
	if err != nil {
		return classifyTransportError(ctx, err)
	}
	defer chunks.Close()

	var surrogates surrogateJoiner
	for {
		raw, err := chunks.RecvRaw()
		if err != nil {
			if builder.finishReason != "" || a.events.isDone {
				return nil
			}
			return classifyTransportError(ctx, err)
		}
		stallTimer.Stop() // Time spent in the listener does not count toward stallTimeout.
		chunk := gjson.ParseBytes(surrogates.joinSurrogates(raw))
		if callErr := cmp.Or(api.readChunk(chunk, builder), builder.checkSize()); callErr != nil {
			return callErr
		}
		if builder.finishReason == "" {
			stallTimer.Reset(stallTimeout)
		} else {
			stallTimer.Reset(min(stallTimeout, usageTimeout))
		}
	}
}

// classifyTransportError converts err, from a request or stream that ended prematurely, to a callError.
func classifyTransportError(ctx context.Context, err error) *callError {
	if callErr, ok := errors.AsType[*callError](errors.Join(err, context.Cause(ctx))); ok {
		return callErr
	}
	urlErr, isRequestError := errors.AsType[*url.Error](err)
	socketErr, _ := errors.AsType[*net.OpError](err)
	switch {
	case !isRequestError:
		return &callError{kind: errorTransient, summary: "closed the stream before its reply was complete"}
	case errors.Is(err, io.EOF) || socketErr != nil && (socketErr.Op == "read" || socketErr.Op == "write"):
		return &callError{kind: errorTransient, summary: "closed the connection without a reply"}
	default:
		return &callError{kind: errorUnreachable, summary: "cannot be reached (check OPENAI_BASE_URL, or base_url in config.yaml)", message: urlErr.Err.Error()}
	}
}

// Do sends request with the field overrides applied, and wraps the response body in an eventReader.
func (a *modelCall) Do(request *http.Request) (*http.Response, error) {
	if err := a.rewriteRequest(request); err != nil {
		return nil, &callError{summary: "was not called, because the request body could not be encoded", message: err.Error()}
	}
	if tokens := len(a.requestBody) / bytesPerToken; a.ContextWindow > 0 && tokens > a.ContextWindow {
		return nil, &callError{kind: errorContextOverflow, summary: fmt.Sprintf("has a context_window of %d tokens, and the conversation has about %d", a.ContextWindow, tokens)}
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes)) // On a read error, the status code suffices.
		callErr := parseProviderError(response.StatusCode, string(body))
		callErr.retryAfter = parseRetryAfter(response.Header)
		return nil, callErr
	}
	a.events = newEventReader(response.Body)
	response.Body = a.events
	return response, nil
}

func (a *modelCall) rewriteRequest(request *http.Request) error {
	// Raw values preserve the order of a tool's parameters, which is the order in which models generate arguments.
	var libraryFields map[string]jsontext.Value
	err := json.UnmarshalRead(request.Body, &libraryFields, jsonutil.Lenient)
	if err != nil {
		return err
	}
	body := map[string]any{}
	for name, value := range libraryFields {
		body[name] = value
	}
	for _, fields := range []map[string]any{a.Extra, a.fieldOverrides} {
		for name, value := range fields {
			if body[name] = value; value == nil {
				delete(body, name)
			}
		}
	}
	if a.requestBody, err = json.Marshal(body, jsonutil.Lenient); err != nil {
		return err
	}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(a.requestBody)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(a.requestBody)), int64(len(a.requestBody))
	_, request.URL.RawQuery, _ = strings.Cut(a.BaseURL, "?")
	for name, value := range a.Headers {
		request.Header.Set(name, value)
	}
	return nil
}

// computeUsage returns the usage that the provider reported. A token count that it omitted is estimated from the
// size of the request or the reply, so that the token limit applies. No cost is computed from an estimate.
func (a *modelCall) computeUsage(builder *replyBuilder) Usage {
	var usage Usage
	if builder.usage != nil {
		usage = *builder.usage
	}
	usage.Model = a.Model
	reportedUsage := usage
	usage.InputTokens = cmp.Or(usage.InputTokens, estimateTokens(len(a.requestBody)))
	usage.OutputTokens = cmp.Or(usage.OutputTokens, estimateTokens(builder.byteCount))
	if a.Prices != nil && usage == reportedUsage {
		usage.CostUSD = a.Prices.computeCost(usage)
	}
	return usage
}

func estimateTokens(byteCount int) int { return (byteCount + bytesPerToken - 1) / bytesPerToken }
