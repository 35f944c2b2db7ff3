package transport

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	pingComment   = ": ping\n\n"
	completeEvent = "event: complete\ndata:\n\n"
)

// An sseClient is the response to a request that accepts an event stream.
type sseClient struct {
	fixture  *fixture
	response *http.Response
	reader   *bufio.Reader
}

func (f *fixture) requestSSE(tokenID, query string) *sseClient {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, endpointURL, strings.NewReader(encodeQuery(query)))
	f.assertEqual("request error", err, nil)
	request.Header = http.Header{"Content-Type": {mediaTypeJSON}, "Accept": {mediaTypeEventStream}, tokenIDHeader: {tokenID}}
	response, err := f.client.Do(request)
	f.assertEqual("response error", err, nil)
	f.Cleanup(func() { _ = response.Body.Close() })
	return &sseClient{f, response, bufio.NewReader(response.Body)}
}

// subscribeSSE starts a subscription and reads its initial ping.
func (f *fixture) subscribeSSE(tokenID string) (*sseClient, *fakeSubscription) {
	f.Helper()
	client := f.requestSSE(tokenID, subscriptionQuery)
	f.assertEqual("status", client.response.StatusCode, http.StatusOK)
	client.expectEvent(pingComment)
	return client, f.awaitSubscription()
}

func (c *sseClient) expectEvent(expected string) {
	c.fixture.Helper()
	var event string
	for !strings.HasSuffix(event, "\n\n") {
		line, err := c.reader.ReadString('\n')
		c.fixture.assertEqual("read error", err, nil)
		event += line
	}
	c.fixture.assertEqual("event", event, expected)
}

// readRemainder returns the stream up to its end, without pings.
func (c *sseClient) readRemainder() string {
	c.fixture.Helper()
	return strings.ReplaceAll(c.fixture.readBody(c.reader), pingComment, "")
}

func formatNextEvent(result string) string { return "event: next\ndata: " + result + "\n\n" }

func TestSSESendsResultsThenComplete(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		f.assertEqual("query stream", f.requestSSE("a", "{ok}").readRemainder(), formatNextEvent(queryResult)+completeEvent)

		client, subscription := f.subscribeSSE("a")
		f.assertContains(client.response.Header.Get("Content-Type"), mediaTypeEventStream)
		subscription.publishCursor("") // This update has no message.
		subscription.publishCursor("1")
		client.expectEvent(formatNextEvent(formatCursorResult("1")))
		subscription.result <- nil
		f.assertEqual("remainder", client.readRemainder(), completeEvent)
	})
}

func TestSSESendsPermanentErrorsThenComplete(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		f.assertEqual("stream", f.requestSSE("a", "{forbidden}").readRemainder(),
			formatNextEvent(`{"errors":[{"message":"forbidden field","extensions":{"code":"FORBIDDEN"}}]}`)+completeEvent)

		client, subscription := f.subscribeSSE("a")
		subscription.result <- store.ErrNoRun
		f.assertContains(client.readRemainder(), `"NOT_FOUND"}}]}`+"\n\n"+completeEvent)
	})
}

func TestSSEOmitsCompleteAfterTransientError(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client, subscription := f.subscribeSSE("a")
		subscription.result <- apperror.New(errorcode.Unavailable, "database unavailable")
		f.assertEqual("remainder", client.readRemainder(), ": reconnect\n\n")
	})
}

func TestSSEPingsAtEveryInterval(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client, _ := f.subscribeSSE("a")
		for range 2 * writeTimeout / pingInterval {
			start := time.Now()
			client.expectEvent(pingComment)
			f.assertEqual("interval", time.Since(start), pingInterval)
		}
	})
}

func TestSSEQuotasArePerTokenAndReleasedOnDisconnect(t *testing.T) {
	for resourceName, limits := range map[string]Limits{"connections": {1, 2}, "subscriptions": {2, 1}} {
		runWithFixture(t, limits, func(f *fixture) {
			first, subscription := f.subscribeSSE("a")
			f.assertContains(f.requestSSE("a", subscriptionQuery).readRemainder(), "has 1 "+resourceName+" open")
			f.subscribeSSE("b")

			_ = first.response.Body.Close()
			f.assertEqual("isCanceled", subscription.isCanceled(), true)
			f.subscribeSSE("a")
		})
	}
}

func TestSSEShutdownRequestsReconnectAndRejectsNewStreams(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		client, _ := f.subscribeSSE("a")
		go f.handler.Close()
		f.assertEqual("remainder", client.readRemainder(), ": reconnect\n\n")
		f.assertEqual("status", f.requestSSE("a", subscriptionQuery).response.StatusCode, http.StatusServiceUnavailable)
	})
}

func TestSSESlowReaderIsDisconnectedAtWriteTimeout(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		_, subscription := f.subscribeSSE("a")
		start := time.Now()
		subscription.publishCursor("1")
		<-subscription.ctx.Done()
		f.assertEqual("time until disconnect", time.Since(start), writeTimeout)
	})
}

func TestSSESlowReaderDelaysShutdownByCloseTimeout(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		_, subscription := f.subscribeSSE("a")
		subscription.publishCursor("1")
		synctest.Wait()
		start := time.Now()
		f.handler.Close()
		f.assertEqual("duration of Close", time.Since(start), closeTimeout)
	})
}
