package client

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strconv"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// A Subscription follows an operation until it is stopped, through any number
// of lost connections. Its functions run one at a time on the connection's
// goroutine, and must not block.
type Subscription[T any] struct {
	Query string
	// Vars is called at each start and restart, so it should give the newest cursor. It may be nil.
	Vars func() Variables
	// OnMessage receives each message's data.
	OnMessage func(T)
	// IsFinished reports whether the last message has arrived. Unless it returns true,
	// a stream that the server completes, as a stopping node may, is started again. It may be nil.
	IsFinished func() bool
	// OnDone is called when the stream has finished, or with a permanent error. It may be nil.
	OnDone func(error)
}

// Subscribe starts a subscription, and returns the function that stops it.
func Subscribe[T any](s Subscription[T]) (stop func()) {
	st := &stream{
		buildOperation: func() operation {
			if s.Vars == nil {
				return operation{Query: s.Query}
			}
			return operation{s.Query, s.Vars()}
		},
		onPayload: func(payload jsontext.Value) error {
			var result response[T]
			if err := json.Unmarshal(payload, &result, jsonutil.Lenient); err != nil {
				return fmt.Errorf("decode the subscription message: %w", err)
			}
			if len(result.Errors) == 0 {
				s.OnMessage(result.Data)
			}
			return result.Errors.getFirstError()
		},
		isFinished: s.IsFinished,
		onDone:     s.OnDone,
	}
	pageConnection.enqueue(func() { pageConnection.addStream(st) })
	return func() { pageConnection.enqueue(func() { pageConnection.removeStream(st) }) }
}

// A stream is a type-erased Subscription.
type stream struct {
	buildOperation func() operation
	onPayload      func(payload jsontext.Value) error
	isFinished     func() bool
	onDone         func(error)
	// id is the stream's operation id on the socket. It is empty while the stream is not subscribed.
	id           string
	failureCount int
}

func (c *connection) addStream(st *stream) {
	c.streams[st] = struct{}{}
	c.subscribeStream(st)
	c.ensureOpen()
}

func (c *connection) removeStream(st *stream) {
	c.unsubscribeStream(st)
	delete(c.streams, st)
}

func (c *connection) subscribeStream(st *stream) {
	if _, exists := c.streams[st]; !exists || st.id != "" || !c.acknowledged {
		return
	}
	c.lastID++
	st.id = strconv.Itoa(c.lastID)
	payload, err := json.Marshal(st.buildOperation(), jsonutil.Lenient)
	if err != nil {
		c.handleStreamEnd(st, err)
		return
	}
	c.sendMessage(message{ID: st.id, Type: "subscribe", Payload: payload})
}

func (c *connection) unsubscribeStream(st *stream) {
	if st.id != "" {
		c.sendMessage(message{ID: st.id, Type: "complete"})
		st.id = ""
	}
}

// dispatchToStream passes m to the stream with m.ID, if there is one.
func (c *connection) dispatchToStream(m message) {
	for st := range c.streams {
		if st.id != m.ID {
			continue
		}
		switch m.Type {
		case "next":
			if err := st.onPayload(m.Payload); err != nil {
				c.handleStreamEnd(st, err)
			} else {
				st.failureCount = 0
			}
		case "error":
			var list errorList
			_ = json.Unmarshal(m.Payload, &list, jsonutil.Lenient) // Without a reason, the stream is started again.
			c.handleStreamEnd(st, list.getFirstError())
		case "complete":
			c.handleStreamEnd(st, nil)
		}
		return
	}
}

// handleStreamEnd resubscribes st after a delay, unless it has finished or err is permanent.
func (c *connection) handleStreamEnd(st *stream, err error) {
	c.unsubscribeStream(st)
	finished := err == nil && st.isFinished != nil && st.isFinished()
	if !finished && (err == nil || IsTemporary(err)) {
		st.failureCount++
		c.enqueueAfter(GetBackoffDelay(st.failureCount), func() { c.subscribeStream(st) })
		return
	}
	c.removeStream(st)
	if GetErrorCode(err) == errorcode.Unauthenticated {
		c.setState(SignedOut)
	}
	if st.onDone != nil {
		st.onDone(err)
	}
}
