package transport

import (
	"testing"
	"testing/synctest"
	"time"

	"squadwatch/server/eventlog/feed"
)

func TestSubscriptionsShareExecutionOnlyWithinOneScope(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		update := &feed.Update{Cursor: "1"}
		for _, subscriber := range []struct {
			tokenID             string
			expectedRenderCount int64
		}{{"a", 1}, {"a", 1}, {"b", 2}} {
			client, subscription := f.subscribeSSE(subscriber.tokenID)
			subscription.updates <- update
			client.expectEvent(formatNextEvent(formatCursorResult("1")))
			f.assertEqual("renderCount", f.executor.renderCount.Load(), subscriber.expectedRenderCount)
		}
	})
}

func TestSlowReaderDoesNotDelaySubscribersOfTheSameUpdate(t *testing.T) {
	runWithFixture(t, defaultLimits, func(f *fixture) {
		slowClient, fastClient := f.connectWebSocket("a"), f.connectWebSocket("a")
		slowSubscription, fastSubscription := slowClient.startSubscription("1"), fastClient.startSubscription("1")
		update, start := &feed.Update{Cursor: "1"}, time.Now()
		slowSubscription.updates <- update
		synctest.Wait() // slowSubscription has rendered update and is blocked in its write.

		fastSubscription.updates <- update
		fastClient.expectMessage(formatNext("1", formatCursorResult("1")))
		f.assertEqual("delay", time.Since(start), 0)
		f.assertEqual("renderCount", f.executor.renderCount.Load(), 1)
		slowClient.expectMessage(formatNext("1", formatCursorResult("1")))
	})
}
