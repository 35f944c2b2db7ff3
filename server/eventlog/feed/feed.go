// Package feed delivers the log to subscribers as it grows.
//
// A node has one LISTEN connection, one topic for each run that has subscribers, and
// one topic for all runs. A topic receives the rows that this node commits directly,
// and reads other nodes' rows from the log after a notification. It folds each row
// once and buffers the latest updates. A subscriber's state is its position. At the
// topic's head it receives broadcasts; behind the head it reads the buffered updates;
// behind the buffer it catches up from the store. It has no queue and delays no other subscriber.
package feed

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/retry"
)

const (
	// pollInterval bounds the delay that a lost notification causes.
	pollInterval = 2 * time.Second
	// retryDelay is the delay after a database error.
	retryDelay = 500 * time.Millisecond
	// allRuns is the key of the topic that follows every run.
	allRuns = ""
)

// A Feed is a node's live view of the log.
type Feed struct {
	store   *store.Store
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu                   sync.Mutex
	topics               map[string]*topic
	notificationHandlers map[string][]func(payload string)
}

// Start returns a Feed that listens for notifications until Close.
func Start(s *store.Store) *Feed {
	f := &Feed{store: s, topics: map[string]*topic{}, notificationHandlers: map[string][]func(string){}}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.Listen(store.LogChannel, func(runIDs string) { f.requestReads(strings.Fields(runIDs)) })
	s.Writer.OnCommit(f.publishLocalRows)
	f.workers.Go(f.runListenLoop)
	f.workers.Go(f.runPollLoop)
	return f
}

// Close stops the feed's goroutines and waits for them. The caller must cancel all subscriptions first.
func (f *Feed) Close() {
	f.cancel()
	f.workers.Wait()
}

// Listen calls handle with the payload of each Store.Notify call for topic, and with
// "" whenever notifications may have been lost. handle must not block.
func (f *Feed) Listen(topic string, handle func(payload string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notificationHandlers[topic] = append(f.notificationHandlers[topic], handle)
}

func (f *Feed) runListenLoop() {
	for {
		err := f.store.Listen(f.ctx, f.notifyAllHandlers, f.dispatchNotification)
		if !retry.Sleep(f.ctx, retryDelay) {
			return
		}
		slog.Warn("the LISTEN connection failed; reconnecting", "error", err)
	}
}

func (f *Feed) dispatchNotification(topic, payload string) {
	f.mu.Lock()
	handlers := f.notificationHandlers[topic]
	f.mu.Unlock()
	for _, handle := range handlers {
		handle(payload)
	}
}

func (f *Feed) notifyAllHandlers() {
	f.mu.Lock()
	topics := slices.Collect(maps.Keys(f.notificationHandlers))
	f.mu.Unlock()
	for _, topic := range topics {
		f.dispatchNotification(topic, "")
	}
}

// requestReads makes the topics of runIDs and of allRuns read the log. Empty runIDs selects every topic.
func (f *Feed) requestReads(runIDs []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(runIDs) == 0 {
		runIDs = slices.Collect(maps.Keys(f.topics))
	}
	for _, id := range append(runIDs, allRuns) {
		if t := f.topics[id]; t != nil {
			t.inbox.requestRead()
		}
	}
}

// publishLocalRows adds rows that this node committed to the inboxes of their topics.
func (f *Feed) publishLocalRows(rows []store.LogRow) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, row := range rows {
		if t := f.topics[row.RunID]; t != nil {
			t.inbox.addRows(row)
		}
	}
	if t := f.topics[allRuns]; t != nil {
		t.inbox.addRows(rows...)
	}
}

// runPollLoop requests a read from every topic each pollInterval, if the log's head has changed.
func (f *Feed) runPollLoop() {
	var lastHead store.Cursor
	for retry.Sleep(f.ctx, pollInterval) {
		if head, err := f.store.Log.GetHead(f.ctx); err == nil && head != lastHead {
			lastHead = head
			f.requestReads(nil)
		}
	}
}

// acquireTopic returns the topic of runID and starts it if necessary. The caller must call releaseTopic.
func (f *Feed) acquireTopic(runID string) *topic {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.topics[runID]
	if t == nil {
		ctx, cancel := context.WithCancel(f.ctx)
		t = newTopic(f.store, runID, cancel)
		f.topics[runID] = t
		f.workers.Go(func() { t.runReadLoop(ctx) })
	}
	t.subscriberCount++
	subscriberGauge.Inc()
	return t
}

func (f *Feed) releaseTopic(t *topic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	subscriberGauge.Dec()
	if t.subscriberCount--; t.subscriberCount == 0 {
		t.cancel()
		delete(f.topics, t.runID)
	}
}
