package transport

import (
	"context"
	"encoding/json/v2"
	"log/slog"
	"runtime/debug"

	"github.com/coder/websocket"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"squadwatch/shared/jsonutil"
)

// startOperation handles a "subscribe" message. The operation, of any type, runs until it ends or the client sends "complete".
func (s *socket) startOperation(ctx context.Context, message clientMessage) error {
	var request Request
	body := message.body
	if message.ID == "" || decodeJSON(message.Payload, &request) != nil {
		body.Release()
		return newCloseError(closeBadRequest, `a "subscribe" message requires "id" and a "payload" object with "query"`)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelByID[message.ID] != nil {
		body.Release()
		return newCloseError(closeDuplicateID, "Subscriber for "+message.ID+" already exists")
	}
	id := message.ID
	writer := newOperationWriter(s, id)
	release, err := s.subscriptionQuota.acquire(ctx)
	if err != nil {
		body.Release()
		return writer.writeErrors(s.presentError(ctx, err))
	}
	ctx, cancel := context.WithCancel(ctx)
	s.cancelByID[id] = &cancel
	s.activeOperations.Go(func() {
		defer cancel()
		defer s.recoverPanic()
		defer release()
		defer body.Release()
		ctx, operation, errs := s.prepareOperation(ctx, &request)
		var err error
		if errs == nil {
			err = s.streamResults(ctx, operation, body, writer.writeNext)
		}
		body.Release()
		// The client may reuse the id and the quota as soon as it receives the final message.
		release()
		switch isCanceled := ctx.Err() != nil; {
		case mustReconnect(ctx, err):
			s.disconnect(resolveCause(ctx, err))
		case !s.cancelOperation(id, &cancel) || isCanceled:
		case errs != nil:
			_ = writer.writeErrors(errs) // A failed write has ended the connection.
		case err != nil:
			_ = writer.writeErrors(s.presentError(ctx, err))
		default:
			_ = writer.writeComplete()
		}
	})
	return nil
}

// cancelOperation cancels and removes the operation id, and reports whether it did.
// If expected is not nil, it does so only if id still maps to expected.
func (s *socket) cancelOperation(id string, expected *context.CancelFunc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel := s.cancelByID[id]
	if cancel == nil || expected != nil && expected != cancel {
		return false
	}
	(*cancel)()
	delete(s.cancelByID, id)
	return true
}

// recoverPanic closes only the panicking operation's connection, as net/http does for requests.
func (s *socket) recoverPanic() {
	if cause := recover(); cause != nil {
		slog.Error("an operation panicked", "cause", cause, "stack", string(debug.Stack()))
		s.disconnect(newCloseError(websocket.StatusInternalError, "internal error"))
	}
}

// An operationWriter writes one operation's messages to a socket.
type operationWriter struct {
	socket *socket
	// prefix is the start of each message, up to the value of "type".
	prefix []byte
}

func newOperationWriter(s *socket, id string) operationWriter {
	quotedID, _ := json.Marshal(id, jsonutil.Lenient) // A string always encodes.
	return operationWriter{s, []byte(`{"id":` + string(quotedID) + `,"type":`)}
}

func (r operationWriter) writeMessage(typeAndKey string, payload []byte) error {
	return r.socket.writeMessage(r.prefix, []byte(typeAndKey), payload, []byte("}"))
}

func (r operationWriter) writeNext(result []byte) error {
	return r.writeMessage(`"next","payload":`, result)
}
func (r operationWriter) writeComplete() error { return r.writeMessage(`"complete"`, nil) }

func (r operationWriter) writeErrors(errs gqlerror.List) error {
	return r.writeMessage(`"error","payload":`, encodeErrors(errs))
}
