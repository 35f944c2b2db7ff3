package client

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// fakeServer replaces the browser's WebSocket and records what the client sends.
type fakeServer struct {
	t *testing.T
	// The connection's goroutine writes these, and tests read them after synctest.Wait.
	sockets  []*fakeSocket
	states   []State
	loginErr error
	resume   func()
}

type fakeSocket struct {
	events   socketEvents
	messages []message
	isClosed bool
}

func (s *fakeSocket) sendText(text string) {
	var sent message
	_ = json.Unmarshal([]byte(text), &sent) // An invalid message has no Type, which no test expects.
	s.messages = append(s.messages, sent)
}

func (s *fakeSocket) close() { s.isClosed = true }

// runWithFakeServer runs test in virtual time, with an open and acknowledged connection.
func runWithFakeServer(t *testing.T, test func(*testing.T, *fakeServer)) {
	synctest.Test(t, func(t *testing.T) {
		server, previous := &fakeServer{t: t}, pageConnection
		pageConnection = newConnection()
		pageConnection.dial = func(events socketEvents) webSocket {
			server.sockets = append(server.sockets, &fakeSocket{events: events})
			return server.getSocket()
		}
		pageConnection.verifyLogin = func(context.Context) error { return server.loginErr }
		pageConnection.onResume = func(resume func()) { server.resume = resume }
		defer func() {
			pageConnection.enqueue(runtime.Goexit)
			synctest.Wait()
			pageConnection = previous
		}()
		WatchState(func(state State) { server.states = append(server.states, state) })
		synctest.Wait()
		server.acceptSocket()
		test(t, server)
	})
}

func (s *fakeServer) getSocket() *fakeSocket { return s.sockets[len(s.sockets)-1] }

func (s *fakeServer) acceptSocket() {
	s.getSocket().events.onOpen()
	s.expectMessage("connection_init")
	s.sendMessages(`{"type":"connection_ack"}`)
}

func (s *fakeServer) sendMessages(texts ...string) {
	s.getSocket().events.onMessages(texts)
	synctest.Wait()
}

func (s *fakeServer) closeSocket() {
	s.getSocket().events.onClose()
	synctest.Wait()
}

// expectMessage removes and returns the oldest message on the current socket, which must have expectedType.
func (s *fakeServer) expectMessage(expectedType string) message {
	s.t.Helper()
	synctest.Wait()
	socket := s.getSocket()
	if len(socket.messages) == 0 || socket.messages[0].Type != expectedType {
		s.t.Fatalf("the client sent %+v, expected %s", socket.messages, expectedType)
	}
	first := socket.messages[0]
	socket.messages = socket.messages[1:]
	return first
}

func advanceTime(duration time.Duration) {
	pageConnection.enqueue(func() {}) // This orders the test's accesses before those of the connection's timers.
	time.Sleep(duration)
	synctest.Wait()
}

const maxBackoff = 4 * time.Second

func formatEventMessage(id string, seq int, body string) string {
	return fmt.Sprintf(`{"id":%q,"type":"next","payload":{"data":{"runEvents":[{"payload":{"seq":%d,%s}}]}}}`, id, seq, body)
}

const answerBody, finalBody = `"answer":{"text":"a"}`, `"status":{"status":"SUCCEEDED"}`

func TestFollowRunResumesAfterLastSeqUntilTheRunEnds(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, server *fakeServer) {
		var batchSizes []int
		FollowRun("run", 4, func(events []event.Event) { batchSizes = append(batchSizes, len(events)) }, func(err error) { t.Error(err) })
		expectSubscription := func(afterSeq int64) string {
			t.Helper()
			request := server.expectMessage("subscribe")
			if actual := gjson.GetBytes(request.Payload, "variables.afterSeq").Int(); actual != afterSeq {
				t.Fatalf("afterSeq is %d, expected %d", actual, afterSeq)
			}
			return request.ID
		}
		id := expectSubscription(4)
		server.sendMessages(formatEventMessage(id, 5, answerBody), formatEventMessage(id, 6, answerBody))

		oldSocket := server.getSocket()
		server.closeSocket()
		advanceTime(maxBackoff)
		server.acceptSocket()
		id = expectSubscription(6)
		oldSocket.events.onMessages([]string{formatEventMessage(id, 99, answerBody)})

		// A stopping node completes a subscription whose run has not ended.
		server.sendMessages(`{"id":"` + id + `","type":"complete"}`)
		server.expectMessage("complete")
		advanceTime(maxBackoff)
		id = expectSubscription(6)
		server.sendMessages(formatEventMessage(id, 7, finalBody), `{"id":"`+id+`","type":"complete"}`)
		server.expectMessage("complete")
		advanceTime(maxBackoff)

		if !slices.Equal(batchSizes, []int{2, 1}) || len(server.getSocket().messages) > 0 {
			t.Errorf("batch sizes are %v, expected [2 1]; later messages are %+v, expected none", batchSizes, server.getSocket().messages)
		}
		if expected := []State{Connecting, Live, Reconnecting, Live}; !slices.Equal(server.states, expected) {
			t.Errorf("states are %v, expected %v", server.states, expected)
		}
	})
}

func TestOnlyTemporaryErrorsAreRetried(t *testing.T) {
	for code, isRetried := range map[errorcode.Code]bool{errorcode.Unavailable: true, errorcode.Internal: true, errorcode.NotFound: false, errorcode.Forbidden: false} {
		runWithFakeServer(t, func(t *testing.T, server *fakeServer) {
			var finalErr error
			Subscribe(Subscription[struct{}]{Query: "query", OnDone: func(err error) { finalErr = err }})
			id := server.expectMessage("subscribe").ID
			server.sendMessages(fmt.Sprintf(`{"id":%q,"type":"error","payload":[{"message":"m","extensions":{"code":%q}}]}`, id, code))
			server.expectMessage("complete")
			advanceTime(maxBackoff)
			if messages := server.getSocket().messages; isRetried != (len(messages) == 1) || isRetried == (GetErrorCode(finalErr) == code) {
				t.Errorf("%s: the client sent %+v and ended with %v", code, messages, finalErr)
			}
		})
	}
}

func TestStoppedSubscriptionIsNotResubscribed(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, server *fakeServer) {
		stop := Subscribe(Subscription[struct{}]{Query: "query"})
		server.expectMessage("subscribe")
		server.closeSocket()
		stop()
		advanceTime(maxBackoff)
		server.acceptSocket()
		if messages := server.getSocket().messages; len(messages) > 0 {
			t.Errorf("the client sent %+v, expected nothing", messages)
		}
	})
}

func TestSocketIsReplacedOnlyIfPingIsUnanswered(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, server *fakeServer) {
		socket := server.getSocket()
		advanceTime(idleTimeout)
		server.expectMessage("ping")
		server.sendMessages(`{"type":"pong"}`)
		if advanceTime(responseTimeout); socket.isClosed {
			t.Fatal("the socket was closed although the ping was answered")
		}
		server.resume()
		server.expectMessage("ping")
		if advanceTime(responseTimeout + maxBackoff); !socket.isClosed || len(server.sockets) != 2 {
			t.Errorf("isClosed is %v with %d sockets, expected a closed socket and a new one", socket.isClosed, len(server.sockets))
		}
	})
}

func TestRevokedLoginStopsReconnecting(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, server *fakeServer) {
		server.loginErr = &Error{Code: errorcode.Unauthenticated}
		server.closeSocket()
		advanceTime(maxBackoff)
		server.closeSocket()
		if advanceTime(time.Hour); CurrentState() != SignedOut || len(server.sockets) != 2 {
			t.Errorf("state is %v after %d sockets, expected SignedOut after 2", CurrentState(), len(server.sockets))
		}
	})
}
