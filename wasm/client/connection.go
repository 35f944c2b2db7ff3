package client

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// A State is the state of the subscription connection.
type State int32

// The states of the connection. SignedOut is final: the login has been revoked or has expired.
const (
	Connecting State = iota
	Live
	Reconnecting
	SignedOut
)

const (
	// idleTimeout is the time without a message after which the server is pinged. It sends keep-alives every 15 s.
	idleTimeout = 20 * time.Second
	// responseTimeout bounds the wait for a pong or a connection_ack.
	responseTimeout = 8 * time.Second
)

// GetBackoffDelay returns the delay after failureCount consecutive failures.
func GetBackoffDelay(failureCount int) time.Duration {
	ceiling := min(125*time.Millisecond<<min(failureCount, 6), 4*time.Second)
	return ceiling/2 + rand.N(ceiling/2)
}

// CurrentState returns the state of the connection.
func CurrentState() State { return pageConnection.getState() }

// WatchState opens the connection if necessary, and calls onChange with its current
// state and each later one. onChange must not block.
func WatchState(onChange func(State)) (stop func()) {
	pageConnection.enqueue(func() {
		pageConnection.watchers[&onChange] = struct{}{}
		onChange(CurrentState())
		pageConnection.ensureOpen()
	})
	return func() { pageConnection.enqueue(func() { delete(pageConnection.watchers, &onChange) }) }
}

// A connection is the page's one graphql-transport-ws socket. Its fields, except state, are accessed only by functions passed to enqueue.
type connection struct {
	// dial is nil outside the browser, where the connection does nothing.
	dial func(socketEvents) webSocket
	// verifyLogin sends an authenticated HTTP request, and returns its error.
	verifyLogin func(context.Context) error
	// onResume registers a function that is called when the socket may have been lost unnoticed.
	onResume func(func())

	startOnce sync.Once
	queue     chan func()
	state     atomic.Int32

	streams  map[*stream]struct{}
	watchers map[*func(State)]struct{}
	lastID   int

	socket        webSocket
	acknowledged  bool
	lastMessageAt time.Time
	failureCount  int
	// timer is the only pending connection timer: for a reconnect, a ping or a timeout.
	timer *time.Timer
}

type webSocket interface {
	sendText(text string)
	close()
}

var pageConnection = newBrowserConnection()

func newConnection() *connection {
	return &connection{queue: make(chan func(), 1024), streams: map[*stream]struct{}{}, watchers: map[*func(State)]struct{}{}}
}

func (c *connection) getState() State { return State(c.state.Load()) }

type message struct {
	ID      string         `json:"id,omitempty"`
	Type    string         `json:"type"`
	Payload jsontext.Value `json:"payload,omitzero"`
}

func (c *connection) enqueue(f func()) {
	if c.dial == nil {
		return
	}
	c.startOnce.Do(func() {
		c.onResume(func() { c.enqueue(c.checkLiveness) })
		go func() {
			for f := range c.queue {
				f()
			}
		}()
	})
	c.queue <- f
}

func (c *connection) enqueueAfter(delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() { c.enqueue(f) })
}

// setTimer replaces the pending timer.
func (c *connection) setTimer(delay time.Duration, f func()) {
	if c.timer != nil {
		c.timer.Stop()
	}
	var timer *time.Timer
	timer = c.enqueueAfter(delay, func() {
		if c.timer == timer {
			f()
		}
	})
	c.timer = timer
}

func (c *connection) setState(state State) {
	if old := c.getState(); old == state || old == SignedOut {
		return
	}
	c.state.Store(int32(state))
	for onChange := range c.watchers {
		(*onChange)(state)
	}
}

// ensureOpen opens the first socket. After that, c.timer reopens it.
func (c *connection) ensureOpen() {
	if c.timer == nil {
		c.openSocket()
	}
}

func (c *connection) openSocket() {
	if c.getState() == SignedOut {
		return
	}
	var s webSocket
	enqueueIfCurrent := func(f func()) {
		c.enqueue(func() {
			if c.socket == s {
				f()
			}
		})
	}
	s = c.dial(socketEvents{
		onOpen:     func() { enqueueIfCurrent(func() { c.sendMessage(message{Type: "connection_init"}) }) },
		onMessages: func(texts []string) { enqueueIfCurrent(func() { c.handleMessages(texts) }) },
		onClose:    func() { enqueueIfCurrent(c.reconnect) },
	})
	c.socket = s
	c.setTimer(responseTimeout, c.reconnect)
}

func (c *connection) sendMessage(m message) {
	if text, err := json.Marshal(m, jsonutil.Lenient); err == nil && c.socket != nil {
		c.socket.sendText(string(text))
	}
}

func (c *connection) handleMessages(texts []string) {
	for _, text := range texts {
		var m message
		if json.Unmarshal([]byte(text), &m, jsonutil.Lenient) != nil {
			c.reconnect()
			return
		}
		c.handleMessage(m)
	}
}

func (c *connection) handleMessage(m message) {
	c.lastMessageAt = time.Now()
	switch m.Type {
	case "connection_ack":
		c.acknowledged, c.failureCount = true, 0
		for st := range c.streams {
			c.subscribeStream(st)
		}
		c.setState(Live)
		c.schedulePing()
	case "ping":
		c.sendMessage(message{Type: "pong"})
	case "next", "error", "complete":
		c.dispatchToStream(m)
	}
}

// schedulePing pings the server once it has sent nothing for idleTimeout.
func (c *connection) schedulePing() {
	if idleTime := time.Since(c.lastMessageAt); idleTime < idleTimeout {
		c.setTimer(idleTimeout-idleTime, c.schedulePing)
		return
	}
	c.checkLiveness()
}

// checkLiveness reconnects or pings immediately, because a socket can fail without closing.
func (c *connection) checkLiveness() {
	switch {
	case c.socket == nil:
		c.openSocket()
	case c.acknowledged:
		pingSentAt := time.Now()
		c.sendMessage(message{Type: "ping"})
		c.setTimer(responseTimeout, func() {
			if c.lastMessageAt.Before(pingSentAt) {
				c.reconnect()
			} else {
				c.schedulePing()
			}
		})
	}
}

// reconnect closes the socket, and schedules a reconnect.
func (c *connection) reconnect() {
	if !c.acknowledged {
		go c.checkLogin()
	}
	c.socket.close()
	c.socket, c.acknowledged = nil, false
	for st := range c.streams {
		st.id = ""
	}
	c.failureCount++
	c.setState(Reconnecting)
	c.setTimer(GetBackoffDelay(c.failureCount), c.openSocket)
}

// checkLogin verifies the login over HTTP, because browsers hide the status of a failed WebSocket handshake.
func (c *connection) checkLogin() {
	ctx, cancel := context.WithTimeout(context.Background(), responseTimeout)
	defer cancel()
	if GetErrorCode(c.verifyLogin(ctx)) == errorcode.Unauthenticated {
		c.enqueue(func() { c.setState(SignedOut) })
	}
}
