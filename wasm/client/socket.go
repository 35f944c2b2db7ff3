package client

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// The first message after a pause is delivered immediately. Later ones are batched for an
// interval that grows with the message rate, so that a busy page renders ten times a second.
const (
	batchIntervalPerMessage = 10 * time.Millisecond
	minBatchInterval        = 40 * time.Millisecond
	maxBatchInterval        = 100 * time.Millisecond
)

// A browserSocket is the browser's WebSocket to /graphql.
type browserSocket struct {
	jsSocket app.Value
	events   socketEvents
	// messageBuffer is a JavaScript array that onmessage appends to, because a call into WASM costs more than decoding a message.
	messageBuffer app.Value
	handlers      map[string]app.Func
	closed        atomic.Bool
}

type socketEvents struct {
	onOpen, onClose func()
	onMessages      func(texts []string)
}

func newBrowserConnection() *connection {
	c := newConnection()
	if app.IsClient {
		c.dial, c.onResume = dialBrowserSocket, addResumeListener
		c.verifyLogin = func(ctx context.Context) error {
			_, err := Do[struct{}](ctx, "{ viewer { name } }", nil)
			return err
		}
	}
	return c
}

func dialBrowserSocket(events socketEvents) webSocket {
	address := "ws" + strings.TrimPrefix(app.Window().Get("location").Get("origin").String(), "http") + "/graphql"
	s := &browserSocket{jsSocket: app.Window().Get("WebSocket").New(address, "graphql-transport-ws"), events: events, messageBuffer: app.Window().Get("Array").New()}
	s.jsSocket.Set("onmessage", s.messageBuffer.Get("push").Call("bind", s.messageBuffer))
	s.handlers = map[string]app.Func{"open": newCallback(events.onOpen), "close": newCallback(events.onClose), "message": newCallback(s.drainBuffer)}
	for name := range s.handlers {
		s.listenOnce(name)
	}
	return s
}

func (s *browserSocket) listenOnce(event string) {
	s.jsSocket.Call("addEventListener", event, s.handlers[event], map[string]any{"once": true})
}

func (s *browserSocket) drainBuffer() {
	if s.closed.Load() {
		return
	}
	buffered := s.messageBuffer.Call("splice", 0)
	texts := make([]string, buffered.Length())
	for i := range texts {
		texts[i] = buffered.Index(i).Get("data").String()
	}
	s.events.onMessages(texts)
	// A hidden tab renders nothing, and its timers may fire only once a minute.
	if len(texts) == 0 || isTabHidden() {
		s.listenOnce("message")
		return
	}
	time.AfterFunc(min(max(batchIntervalPerMessage*time.Duration(len(texts)), minBatchInterval), maxBatchInterval), s.drainBuffer)
}

func (s *browserSocket) sendText(text string) { s.jsSocket.Call("send", text) }

// close removes the listeners immediately; a dead peer may never answer the closing handshake.
func (s *browserSocket) close() {
	s.closed.Store(true)
	for name, f := range s.handlers {
		s.jsSocket.Call("removeEventListener", name, f)
		f.Release()
	}
	s.jsSocket.Call("close")
}

// addResumeListener calls f whenever the tab becomes visible or the network state changes.
func addResumeListener(f func()) {
	wake := newCallback(func() {
		if !isTabHidden() {
			f()
		}
	})
	app.Window().Get("document").Call("addEventListener", "visibilitychange", wake)
	for _, name := range []string{"online", "offline"} {
		app.Window().Call("addEventListener", name, wake)
	}
}

func isTabHidden() bool { return app.Window().Get("document").Get("hidden").Bool() }

func newCallback(f func()) app.Func {
	return app.FuncOf(func(app.Value, []app.Value) any {
		f()
		return nil
	})
}
