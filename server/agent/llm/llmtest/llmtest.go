// Package llmtest gives tests a scripted OpenAI-compatible endpoint on loopback.
//
//	model := llmtest.New(t, llmtest.ReplyByTurn(
//		llmtest.Reply{Thinking: "A file will do.", Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "a.txt", "content": "a"})}},
//		llmtest.Reply{Text: "Saved."},
//	))
package llmtest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/llm/script"
)

// Aliases of the types in package script.
type (
	Request = script.Request
	Reply   = script.Reply
	Call    = script.Call
	Args    = script.Args
)

// The model name and key that Env gives.
const (
	ModelName = "test-model"
	APIKey    = "test-key-4f1c9a7e2b"
)

// A Server is a running endpoint.
type Server struct {
	// URL is the base URL, ending in /v1.
	URL string

	mu       sync.Mutex
	requests []Request
}

// New starts an endpoint that is closed when the test ends. model may be called concurrently.
func New(t testing.TB, model func(Request) Reply) *Server {
	t.Helper()
	s := &Server{}
	httpServer := httptest.NewServer(script.Model(func(request Request) Reply {
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		return model(request)
	}))
	t.Cleanup(func() {
		httpServer.CloseClientConnections()
		httpServer.Close()
	})
	s.URL = httpServer.URL + "/v1"
	return s
}

// Env returns the environment that points a Squadwatch server at the endpoint.
func (s *Server) Env() []string {
	return []string{"OPENAI_BASE_URL=" + s.URL, "OPENAI_API_KEY=" + APIKey, "SQUADWATCH_MODEL=" + ModelName}
}

// Provider returns the endpoint's settings.
func (s *Server) Provider() llm.Provider {
	return llm.Provider{BaseURL: s.URL, APIKey: APIKey, Model: ModelName}
}

// NewModels returns models whose default is the endpoint.
func (s *Server) NewModels() *llm.Models {
	return llm.NewModels(llm.Settings{Model: "test", Providers: map[string]llm.Provider{"test": s.Provider()}})
}

// Requests returns the requests received so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// NewCall returns a call of the tool.
func NewCall(tool string, args Args) Call { return script.NewCall(tool, args) }

// ReplyByTurn returns a model that selects from replies by the request's turn index, repeating the last reply. A retried or
// resumed request therefore gets the same reply.
func ReplyByTurn(replies ...Reply) func(Request) Reply {
	return func(request Request) Reply { return replies[min(request.TurnIndex(), len(replies)-1)] }
}

// ReplyInSequence returns a model that returns replies in request order, repeating the last reply.
func ReplyInSequence(replies ...Reply) func(Request) Reply {
	var mu sync.Mutex
	requestCount := 0
	return func(Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		requestCount++
		return replies[min(requestCount, len(replies))-1]
	}
}

// NewErrorReply returns a reply that is an HTTP error in OpenAI's form.
func NewErrorReply(status int, message string) Reply {
	return Reply{Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"error":{"message":%q}}`, message)
	}}
}

// A Gate keeps streams open: set Reply.BeforeFinish to its WaitUntilOpen method.
type Gate struct {
	// Blocked is closed when a stream first blocks, and Disconnected when a client first disconnects from a blocked stream.
	Blocked, Disconnected <-chan struct{}
	// Open unblocks all current and future streams.
	Open func()

	opened                         <-chan struct{}
	signalReached, signalAbandoned func()
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	g := &Gate{}
	g.Blocked, g.signalReached = newSignal()
	g.Disconnected, g.signalAbandoned = newSignal()
	g.opened, g.Open = newSignal()
	return g
}

// WaitUntilOpen blocks until the gate is open or ctx is done.
func (g *Gate) WaitUntilOpen(ctx context.Context) {
	g.signalReached()
	select {
	case <-g.opened:
	case <-ctx.Done():
		g.signalAbandoned()
	}
}

func newSignal() (<-chan struct{}, func()) {
	done := make(chan struct{})
	return done, sync.OnceFunc(func() { close(done) })
}
