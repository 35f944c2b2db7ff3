package transport

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"squadwatch/server/api/auth"
	"squadwatch/server/api/reqbody"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

const (
	subprotocol = "graphql-transport-ws"
	initTimeout = 10 * time.Second
	// maxInitBytes limits the size of a message before authentication.
	maxInitBytes = 32 << 10
	// closeTimeout is the write timeout of an event stream whose context is done.
	closeTimeout = time.Second
)

// The protocol's close codes.
const (
	closeBadRequest      websocket.StatusCode = 4400
	closeUnauthorized    websocket.StatusCode = 4401
	closeForbidden       websocket.StatusCode = 4403
	closeBadSubprotocol  websocket.StatusCode = 4406
	closeInitTimeout     websocket.StatusCode = 4408
	closeDuplicateID     websocket.StatusCode = 4409
	closeTooManyRequests websocket.StatusCode = 4429
)

type clientMessage struct {
	ID      string         `json:"id"`
	Type    string         `json:"type"`
	Payload jsontext.Value `json:"payload"`
	// body is the message's share of the memory budget. The receiver of the message must release it.
	body *reqbody.Body
}

// A socket is one client's connection.
type socket struct {
	*Handler
	conn *websocket.Conn
	// disconnect closes the connection, with the close code that closeWithCause derives from its argument.
	disconnect context.CancelCauseFunc

	mu               sync.Mutex
	cancelByID       map[string]*context.CancelFunc
	activeOperations sync.WaitGroup
}

// serveWebSocket implements the graphql-transport-ws protocol. It returns after the
// handshake, which frees the request and net/http's buffers while the connection stays open.
func (h *Handler) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	ctx, release := h.authenticator.DetachContext(r.Context())
	ctx, endStream, err := h.beginStream(ctx)
	if err != nil {
		release()
		apperror.WriteResponse(w, r, err)
		return
	}
	cleanup := func() {
		release()
		endStream(nil)
	}
	// auth.IdentifyPrincipal has checked the origin: it ignores a cross-origin cookie and accepts a cross-origin bearer token.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}, InsecureSkipVerify: true})
	if err != nil {
		cleanup()
		return
	}
	s := &socket{Handler: h, conn: conn, cancelByID: map[string]*context.CancelFunc{}}
	ctx, s.disconnect = context.WithCancelCause(ctx)
	closed := make(chan struct{})
	context.AfterFunc(ctx, func() {
		defer close(closed)
		s.closeWithCause(context.Cause(ctx))
	})
	go func() {
		defer cleanup()
		defer func() { <-closed }()
		defer s.recoverPanic()
		s.disconnect(s.serveConnection(ctx))
	}()
}

func (s *socket) closeWithCause(cause error) {
	closeError := websocket.CloseError{Code: websocket.StatusNormalClosure}
	switch {
	case errors.As(cause, &closeError):
	case errors.Is(cause, errShuttingDown):
		closeError = newCloseError(websocket.StatusServiceRestart, cause.Error())
	case apperror.HasCode(cause, errorcode.Unavailable):
		// Clients retry after this code; some do not after StatusTryAgainLater.
		closeError = newCloseError(websocket.StatusGoingAway, apperror.FromError(cause).Message)
	case apperror.HasCode(cause, errorcode.Unauthenticated):
		closeError = newCloseError(closeForbidden, cause.Error())
	case apperror.HasCode(cause, errorcode.LimitExceeded):
		closeError = newCloseError(closeTooManyRequests, cause.Error())
	}
	_ = s.conn.Close(closeError.Code, closeError.Reason) // It closes the connection even if the client does not respond.
}

func newCloseError(code websocket.StatusCode, reason string) websocket.CloseError {
	return websocket.CloseError{Code: code, Reason: reason} // Close truncates a reason to 123 bytes.
}

// serveConnection handles messages until the connection ends, waits for its operations, and returns the cause.
func (s *socket) serveConnection(ctx context.Context) (err error) {
	if s.conn.Subprotocol() != subprotocol {
		return newCloseError(closeBadSubprotocol, "Sec-WebSocket-Protocol must include "+subprotocol)
	}
	authorization, err := s.awaitInit(ctx)
	if err != nil {
		return err
	}
	if authorization != "" {
		var release func()
		if ctx, release, err = s.authenticator.AuthenticateBearer(ctx, authorization); err != nil {
			return resolveCause(context.Background(), err)
		}
		defer release()
		defer context.AfterFunc(ctx, func() { s.disconnect(context.Cause(ctx)) })()
	}
	if err := auth.GetPrincipal(ctx).RequireAccess(auth.Read); err != nil {
		return err
	}
	release, err := s.connectionQuota.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()

	s.conn.SetReadLimit(MaxRequestBytes)
	err = s.writeMessage([]byte(`{"type":"connection_ack"}`))
	s.schedulePing(ctx)
	for err == nil {
		err = s.handleNextMessage(ctx)
	}
	s.disconnect(err)
	s.activeOperations.Wait()
	return err
}

// awaitInit returns the Authorization entry of connection_init's payload, if it has one.
func (s *socket) awaitInit(ctx context.Context) (string, error) {
	s.conn.SetReadLimit(maxInitBytes)
	defer time.AfterFunc(initTimeout, func() {
		s.disconnect(newCloseError(closeInitTimeout, "connection_init was not received within "+initTimeout.String()))
	}).Stop()
	message, err := s.readMessage(ctx)
	if err != nil {
		return "", err
	}
	defer message.body.Release()
	if message.Type != "connection_init" {
		return "", newCloseError(closeUnauthorized, fmt.Sprintf("the first message must be connection_init, got %.40q", message.Type))
	}
	// Some clients nest Authorization under "headers". Names match case-insensitively.
	var payload struct {
		Authorization string
		Headers       struct{ Authorization string }
	}
	if message.Payload != nil && json.Unmarshal(message.Payload, &payload, jsonutil.Lenient) != nil {
		return "", newCloseError(closeBadRequest, "connection_init's payload must be an object, and its Authorization a string")
	}
	return strings.TrimSpace(cmp.Or(payload.Authorization, payload.Headers.Authorization)), nil
}

// readMessage returns the next message that is not a ping or a pong.
func (s *socket) readMessage(ctx context.Context) (clientMessage, error) {
	for {
		data, body, err := s.readFrames(ctx)
		if err != nil {
			return clientMessage{}, err
		}
		message := clientMessage{body: body}
		if json.Unmarshal(data, &message, jsonutil.Lenient) != nil {
			body.Release()
			return message, newCloseError(closeBadRequest, "the message is not valid JSON for "+subprotocol)
		}
		switch message.Type {
		case "pong":
			body.Release()
		case "ping":
			body.Release()
			if err := s.writeMessage([]byte(`{"type":"pong"}`)); err != nil {
				return message, err
			}
		default:
			return message, nil
		}
	}
}

// readFrames reads one message within the memory budget. An Unavailable error makes the client reconnect.
func (s *socket) readFrames(ctx context.Context) ([]byte, *reqbody.Body, error) {
	// Reads get no context, which would cost a registration each; closing the connection unblocks them.
	_, reader, err := s.conn.Reader(context.Background())
	if err != nil {
		return nil, nil, context.Canceled
	}
	var timer *time.Timer
	setDeadline := func(deadline time.Time) {
		if timer != nil {
			timer.Stop()
		}
		if !deadline.IsZero() {
			timer = time.AfterFunc(time.Until(deadline), func() { s.disconnect(reqbody.ErrTimeout) })
		}
	}
	defer setDeadline(time.Time{})
	data, body, err := reqbody.ProcessBudget.Read(ctx, reqbody.Source{Reader: reader, MaxBytes: MaxRequestBytes, SetDeadline: setDeadline})
	if err != nil && !errors.Is(err, reqbody.ErrBusy) {
		err = context.Canceled
	}
	return data, body, err
}

var messageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeMessage sends the concatenation of parts as one message. It blocks while the client is not
// reading, until the write deadline of schedulePing closes the connection.
func (s *socket) writeMessage(parts ...[]byte) error {
	buffer := messageBuffers.Get().(*bytes.Buffer)
	defer messageBuffers.Put(buffer)
	buffer.Reset()
	for _, part := range parts {
		buffer.Write(part)
	}
	// A context with a deadline would cost a timer for each message.
	if s.conn.Write(context.Background(), websocket.MessageText, buffer.Bytes()) != nil {
		s.disconnect(nil)
		return context.Canceled
	}
	return nil
}

// schedulePing sends a ping every pingInterval until ctx is done. A ping queues behind any
// blocked write, so its writeTimeout is the deadline for all writes.
func (s *socket) schedulePing(ctx context.Context) {
	time.AfterFunc(pingInterval, func() {
		if ctx.Err() != nil {
			return
		}
		deadline, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		if s.conn.Write(deadline, websocket.MessageText, []byte(`{"type":"ping"}`)) != nil {
			s.disconnect(nil)
		}
		s.schedulePing(ctx)
	})
}

func (s *socket) handleNextMessage(ctx context.Context) error {
	message, err := s.readMessage(ctx)
	if err != nil {
		return err
	}
	if message.Type == "subscribe" {
		return s.startOperation(ctx, message)
	}
	message.body.Release()
	switch message.Type {
	case "complete":
		s.cancelOperation(message.ID, nil)
		return nil
	case "connection_init":
		return newCloseError(closeTooManyRequests, "connection_init was received twice")
	default:
		return newCloseError(closeBadRequest, fmt.Sprintf("message type %.40q is not a client message of %s", message.Type, subprotocol))
	}
}
