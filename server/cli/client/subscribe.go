package client

import (
	"bufio"
	"context"
	"io"
	"strings"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/retry"
	"squadwatch/server/platform/sse"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// readTimeout is three of the server's keep-alive intervals.
const readTimeout = 45 * time.Second

// A Subscription follows a GraphQL subscription whose messages decode into T.
type Subscription[T any] struct {
	Query string
	// Vars is called for each connection, and so can give the latest cursor.
	Vars func() Variables
	// OnMessage receives the messages in order. An error from it ends the subscription.
	OnMessage func(T) error
	// OnDisconnect, if set, is called when a connection that delivered a message fails.
	OnDisconnect func(error)
}

// Follow returns nil when the server completes the subscription. Once a message
// has come, it reconnects for as long as the server is unavailable.
func (s Subscription[T]) Follow(ctx context.Context, c *Client) error {
	delays := retry.NewBackoff(100*time.Millisecond, 3*time.Second)
	var handlerErr error
	hasReceived, isConnected := false, false
	for {
		err := c.readStream(ctx, s.Query, s.Vars(), func(data []byte) error {
			var message T
			if err := decodeResponse(data, &message); err != nil {
				return err
			}
			hasReceived, isConnected = true, true
			delays.Reset()
			handlerErr = s.OnMessage(message)
			return handlerErr
		})
		// A database crash can surface as an internal error.
		if handlerErr != nil || ctx.Err() != nil || !hasReceived || !apperror.HasCode(err, errorcode.Unavailable) && !apperror.HasCode(err, errorcode.Internal) {
			return err
		}
		if isConnected && s.OnDisconnect != nil {
			s.OnDisconnect(err)
		}
		isConnected = false
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return context.Cause(ctx)
		}
	}
}

// readStream reads one connection in the graphql-sse protocol's distinct connections mode.
func (c *Client) readStream(ctx context.Context, query string, vars Variables, onMessage func(data []byte) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	readTimer := time.AfterFunc(readTimeout, func() { cancel(apperror.New(errorcode.Unavailable, "the server has stopped answering")) })
	defer readTimer.Stop()
	response, err := c.postOperation(ctx, query, vars, "text/event-stream")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return c.wrapNetworkError(ctx, err)
		}
		return onMessage(body)
	}
	for lines := bufio.NewReader(response.Body); ; {
		readTimer.Reset(readTimeout)
		line, err := lines.ReadBytes('\n')
		readTimer.Stop() // The time that each takes is not the server's.
		if err != nil {
			return c.wrapNetworkError(ctx, err)
		}
		switch kind, value := sse.ParseLine(line); {
		case kind == sse.Event && string(value) == "complete":
			return nil
		case kind == sse.Data && len(value) > 0:
			if err := onMessage(value); err != nil {
				return err
			}
		}
	}
}

// FollowEvents passes the run's events after afterSeq to onMessage, once and in
// order, and returns nil after the run's last event. onDisconnect may be nil.
func (c *Client) FollowEvents(ctx context.Context, runID string, afterSeq int, onMessage func([]event.Event) error, onDisconnect func(error)) error {
	type message struct {
		RunEvents []struct{ Payload event.Event }
	}
	return Subscription[message]{
		Query: `subscription($runId: ID!, $afterSeq: Int) { runEvents(runId: $runId, afterSeq: $afterSeq) { payload } }`,
		Vars:  func() Variables { return Variables{"runId": runID, "afterSeq": afterSeq} },
		OnMessage: func(m message) error {
			events := make([]event.Event, len(m.RunEvents))
			for i, entry := range m.RunEvents {
				events[i], afterSeq = entry.Payload, entry.Payload.Seq
			}
			return onMessage(events)
		},
		OnDisconnect: onDisconnect,
	}.Follow(ctx, c)
}
