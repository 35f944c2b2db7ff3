package script

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/sashabaranov/go-openai"

	"squadwatch/shared/jsonutil"
)

// A Reply is one turn of the model. It streams in the order of its fields.
type Reply struct {
	Thinking string
	Text     string
	Calls    []Call
	// BeforeFinish, if set, is called after the fields above are sent. The stream stays open until it returns.
	BeforeFinish func(ctx context.Context)
	// InputTokens and OutputTokens default to a quarter of the bytes of the request and of the reply.
	InputTokens, OutputTokens int
	// FinishReason is the finish_reason. It defaults to "stop" or "tool_calls".
	FinishReason string

	// ChunkDelay is the delay before each chunk.
	ChunkDelay time.Duration
	// Handler, if set, handles the request, and all other fields are ignored.
	Handler http.HandlerFunc
}

// A Call is a tool call. Arguments is JSON text.
type Call struct{ Name, Arguments string }

// Args are a call's arguments.
type Args map[string]any

// NewCall returns a call of tool. It panics if args cannot be encoded as JSON.
func NewCall(tool string, args Args) Call {
	arguments, err := json.Marshal(args, jsonutil.Lenient)
	if err != nil {
		panic(err)
	}
	return Call{Name: tool, Arguments: string(arguments)}
}

// A Model computes the reply to a request. As an HTTP handler, it serves every path.
type Model func(Request) Reply

func (m Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := parseRequest(r, string(body))
	reply := m(request)
	if reply.Handler != nil {
		reply.Handler(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	s := replyStream{writer: w, chunkDelay: reply.ChunkDelay, model: request.Model}
	s.streamReply(r.Context(), request, reply)
}

const (
	// chunkRuneCount is the number of runes in one delta.
	chunkRuneCount = 12
	bytesPerToken  = 4
)

type (
	streamDelta  = openai.ChatCompletionStreamChoiceDelta
	streamChoice = openai.ChatCompletionStreamChoice
)

type replyStream struct {
	writer     http.ResponseWriter
	chunkDelay time.Duration
	model      string
	sentBytes  int
}

func (s *replyStream) streamReply(ctx context.Context, request Request, reply Reply) {
	s.sendChunk(streamChoice{Delta: streamDelta{Role: openai.ChatMessageRoleAssistant}}, nil)
	s.streamText(ctx, reply.Thinking, func(chunk string) streamDelta { return streamDelta{ReasoningContent: chunk} })
	s.streamText(ctx, reply.Text, func(chunk string) streamDelta { return streamDelta{Content: chunk} })
	finishReason := openai.FinishReasonStop
	for i, call := range reply.Calls {
		finishReason = openai.FinishReasonToolCalls
		s.sendChunk(streamChoice{Delta: streamDelta{ToolCalls: []openai.ToolCall{{
			Index: &i, ID: fmt.Sprintf("call_%d_%d", request.TurnIndex(), i),
			Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Name},
		}}}}, nil)
		s.streamText(ctx, call.Arguments, func(chunk string) streamDelta {
			return streamDelta{ToolCalls: []openai.ToolCall{{Index: &i, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Arguments: chunk}}}}
		})
	}
	if reply.BeforeFinish != nil {
		reply.BeforeFinish(ctx)
	}
	usage := openai.Usage{
		PromptTokens:     cmp.Or(reply.InputTokens, len(request.Body)/bytesPerToken),
		CompletionTokens: cmp.Or(reply.OutputTokens, s.sentBytes/bytesPerToken+1),
	}
	usage.TotalTokens = usage.PromptTokens + usage.CompletionTokens
	s.sendChunk(streamChoice{FinishReason: cmp.Or(openai.FinishReason(reply.FinishReason), finishReason)}, &usage)
	s.writeEvent("[DONE]")
}

// streamText sends text in chunks of chunkRuneCount runes, until ctx is done.
func (s *replyStream) streamText(ctx context.Context, text string, newDelta func(chunk string) streamDelta) {
	s.sentBytes += len(text)
	for chunk := range slices.Chunk([]rune(text), chunkRuneCount) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.chunkDelay):
			s.sendChunk(streamChoice{Delta: newDelta(string(chunk))}, nil)
		}
	}
}

func (s *replyStream) sendChunk(c streamChoice, usage *openai.Usage) {
	chunk, _ := json.Marshal(openai.ChatCompletionStreamResponse{ // These types always marshal.
		ID: "scripted", Object: "chat.completion.chunk", Model: s.model, Choices: []streamChoice{c}, Usage: usage,
	}, jsonutil.Lenient)
	s.writeEvent(string(chunk))
}

// writeEvent ignores write errors: they mean that the client has disconnected, which also cancels the request context.
func (s *replyStream) writeEvent(data string) {
	_, _ = fmt.Fprintf(s.writer, "data: %s\n\n", data)
	_ = http.NewResponseController(s.writer).Flush()
}
