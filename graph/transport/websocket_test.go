package transport

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	initMessage = `{"type":"connection_init"}`
	ackMessage  = `{"type":"connection_ack"}`
	pingMessage = `{"type":"ping"}`
	// closeHandshakeTimeout is how long coder/websocket waits to write a close frame.
	closeHandshakeTimeout = 5 * time.Second
)

type webSocketClient struct {
	fixture *fixture
	conn    *websocket.Conn
}

// dialWebSocket completes the HTTP handshake. An empty tokenID makes the request anonymous.
func (f *fixture) dialWebSocket(tokenID string, subprotocols ...string) *webSocketClient {
	f.Helper()
	conn, _, err := websocket.Dial(f.Context(), endpointURL, &websocket.DialOptions{
		HTTPClient: f.client, HTTPHeader: http.Header{tokenIDHeader: {tokenID}}, Subprotocols: subprotocols,
	})
	f.assertEqual("dial error", err, nil)
	conn.SetReadLimit(-1)
	f.Cleanup(func() { _ = conn.CloseNow() })
	return &webSocketClient{f, conn}
}

// connectWebSocket returns a connection that the server has acknowledged.
func (f *fixture) connectWebSocket(tokenID string) *webSocketClient {
	f.Helper()
	client := f.dialWebSocket(tokenID, subprotocol)
	client.sendMessage(initMessage)
	client.expectMessage(ackMessage)
	return client
}

func (c *webSocketClient) sendMessage(message string) {
	c.fixture.Helper()
	c.fixture.assertEqual("write error", c.conn.Write(c.fixture.Context(), websocket.MessageText, []byte(message)), nil)
}

func (c *webSocketClient) startSubscription(id string) *fakeSubscription {
	c.sendMessage(formatSubscribe(id, subscriptionQuery))
	return c.fixture.awaitSubscription()
}

func (c *webSocketClient) readMessage() string {
	c.fixture.Helper()
	messageType, message, err := c.conn.Read(c.fixture.Context())
	c.fixture.assertEqual("read error", err, nil)
	c.fixture.assertEqual("message type", messageType, websocket.MessageText)
	return string(message)
}

func (c *webSocketClient) expectMessage(expected string) {
	c.fixture.Helper()
	c.fixture.assertEqual("message", c.readMessage(), expected)
}

func (c *webSocketClient) expectClose(expected websocket.StatusCode) {
	c.fixture.Helper()
	if _, message, err := c.conn.Read(c.fixture.Context()); websocket.CloseStatus(err) != expected {
		c.fixture.Fatalf("got message %q and error %v, expected close code %d", message, err, expected)
	}
}

func formatSubscribe(id, query string) string {
	return `{"id":"` + id + `","type":"subscribe","payload":` + encodeQuery(query) + `}`
}

func formatNext(id, result string) string {
	return `{"id":"` + id + `","type":"next","payload":` + result + `}`
}
func formatComplete(id string) string { return `{"id":"` + id + `","type":"complete"}` }

func TestWebSocketProtocolErrorsCloseTheConnection(t *testing.T) {
	for _, test := range []struct {
		name, tokenID, message string
		isInitialized          bool
		expectedCode           websocket.StatusCode
	}{
		{"subscribe before init", "a", formatSubscribe("1", "{ok}"), false, 4401},
		{"no token", "", initMessage, false, 4403},
		{"invalid token", "", `{"type":"connection_init","payload":{"Authorization":"Bearer invalid"}}`, false, 4403},
		{"init payload not an object", "a", `{"type":"connection_init","payload":1}`, false, 4400},
		{"second init", "a", initMessage, true, 4429},
		{"malformed JSON", "a", `{`, true, 4400},
		{"unknown type", "a", `{"type":"start"}`, true, 4400},
		{"subscribe without id", "a", formatSubscribe("", "{ok}"), true, 4400},
		{"subscribe without payload", "a", `{"id":"1","type":"subscribe"}`, true, 4400},
		{"resolver panic", "a", formatSubscribe("1", "{panic}"), true, websocket.StatusInternalError},
	} {
		t.Run(test.name, func(t *testing.T) {
			runWithFixture(t, defaultLimits, func(f *fixture) {
				client := f.dialWebSocket(test.tokenID, subprotocol)
				if test.isInitialized {
					client.sendMessage(initMessage)
					client.expectMessage(ackMessage)
				}
				client.sendMessage(test.message)
				client.expectClose(test.expectedCode)
			})
		})
	}
}

func TestWebSocketRequiresSubprotocol(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) { f.dialWebSocket("a", "graphql-ws").expectClose(4406) })
}

func TestWebSocketClosesAtInitTimeout(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		start := time.Now()
		f.dialWebSocket("a", subprotocol).expectClose(4408)
		f.assertEqual("time until close", time.Since(start), initTimeout)
	})
}

func TestWebSocketLimitsMessageSizeBeforeInit(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client := f.dialWebSocket("a", subprotocol)
		client.sendMessage(initMessage + strings.Repeat(" ", maxInitBytes+1-len(initMessage)))
		client.expectClose(websocket.StatusMessageTooBig)
	})
}

func TestWebSocketAuthenticatesInitPayload(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		for _, payload := range []string{`{"Authorization":"Bearer ` + adminToken + `"}`, `{"headers":{"authorization":"Bearer ` + adminToken + `"}}`} {
			client := f.dialWebSocket("", subprotocol)
			client.sendMessage(`{"type":"connection_init","payload":` + payload + `}`)
			client.expectMessage(ackMessage)
		}
	})
}

func TestWebSocketOperationLifecycle(t *testing.T) {
	// With one subscription allowed and one id, each operation depends on the release of the previous one.
	runWithFixture(t, Limits{Connections: 1, Subscriptions: 1}, func(f *fixture) {
		client := f.connectWebSocket("a")
		client.sendMessage(formatSubscribe("1", "{ok}"))
		client.expectMessage(formatNext("1", queryResult))
		client.expectMessage(formatComplete("1"))

		client.sendMessage(formatSubscribe("1", "{forbidden}"))
		client.expectMessage(`{"id":"1","type":"error","payload":[{"message":"forbidden field","extensions":{"code":"FORBIDDEN"}}]}`)

		client.startSubscription("1").result <- store.ErrNoRun
		f.assertContains(client.readMessage(), `"code":"NOT_FOUND"`)

		subscription := client.startSubscription("1")
		client.sendMessage(formatComplete("1"))
		f.assertEqual("isCanceled", subscription.isCanceled(), true)

		subscription = client.startSubscription("1")
		for _, cursor := range []string{"1", strings.Repeat("2", 1<<17), "3"} {
			subscription.publishCursor(cursor)
			client.expectMessage(formatNext("1", formatCursorResult(cursor)))
		}
		subscription.result <- nil
		client.expectMessage(formatComplete("1"))
	})
}

func TestWebSocketRejectsDuplicateOperationID(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client := f.connectWebSocket("a")
		subscription := client.startSubscription("1")
		client.sendMessage(formatSubscribe("1", subscriptionQuery))
		client.expectClose(4409)
		f.assertEqual("isCanceled", subscription.isCanceled(), true)
	})
}

func TestWebSocketClosesAfterTransientError(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client := f.connectWebSocket("a")
		client.startSubscription("1").result <- apperror.New(errorcode.Unavailable, "database unavailable")
		client.expectClose(websocket.StatusGoingAway)
	})
}

func TestWebSocketKeepAlive(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client := f.connectWebSocket("a")
		for range 2 * writeTimeout / pingInterval {
			start := time.Now()
			client.expectMessage(pingMessage)
			f.assertEqual("interval", time.Since(start), pingInterval)
		}
		client.sendMessage(`{"type":"pong"}`)
		client.sendMessage(pingMessage)
		client.expectMessage(`{"type":"pong"}`)
	})
}

func TestWebSocketQuotasArePerTokenAndReleasedOnDisconnect(t *testing.T) {
	runWithFixture(t, Limits{Connections: 1, Subscriptions: 1}, func(f *fixture) {
		first := f.connectWebSocket("a")
		subscription := first.startSubscription("1")
		first.sendMessage(formatSubscribe("2", subscriptionQuery))
		f.assertContains(first.readMessage(), `{"id":"2","type":"error","payload":[{"message":"this token has 1 subscriptions open`)

		second := f.dialWebSocket("a", subprotocol)
		second.sendMessage(initMessage)
		second.expectClose(4429)
		f.connectWebSocket("b").startSubscription("1")

		f.assertEqual("isCanceled before disconnect", subscription.isCanceled(), false)
		_ = first.conn.CloseNow()
		f.assertEqual("isCanceled after disconnect", subscription.isCanceled(), true)
		f.connectWebSocket("a").startSubscription("1")
	})
}

func TestWebSocketShutdownRequestsReconnectAndRejectsNewConnections(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client := f.connectWebSocket("a")
		client.startSubscription("1")
		go f.handler.Close()
		client.expectClose(websocket.StatusServiceRestart)

		_, response, err := websocket.Dial(f.Context(), endpointURL, &websocket.DialOptions{HTTPClient: f.client})
		if err == nil || response == nil || response.StatusCode != http.StatusServiceUnavailable {
			f.Fatalf("dial after Close returned error %v, expected status 503", err)
		}
	})
}

func TestWebSocketSlowReaderIsDisconnectedAtWriteTimeout(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		subscription := f.connectWebSocket("a").startSubscription("1")
		start := time.Now()
		subscription.publishCursor("1")
		<-subscription.ctx.Done()
		f.assertEqual("time until disconnect", time.Since(start), pingInterval+writeTimeout)
	})
}

func TestWebSocketSlowReaderDelaysShutdownByCloseHandshakeTimeout(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		f.connectWebSocket("a").startSubscription("1").publishCursor("1")
		synctest.Wait()
		start := time.Now()
		f.handler.Close()
		f.assertEqual("duration of Close", time.Since(start), closeHandshakeTimeout)
	})
}
