package feed

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
)

// A liveSubscriber is a subscriber at its topic's head. Its goroutine stays blocked while
// broadcasts send to it, which is cheaper than waking one goroutine per subscriber and update.
type liveSubscriber struct {
	view     view
	position position
	// detached receives nil or the send error when broadcasts stop sending to the subscriber.
	detached chan error

	// index and canceled are guarded by topic.mu.
	index    int
	canceled bool
}

// receiveBroadcasts sends updates to subscriberView while it stays at t.head, and returns its last position.
func (t *topic) receiveBroadcasts(ctx context.Context, current position, subscriberView view) (position, error) {
	subscriber := &liveSubscriber{view: subscriberView, position: current, detached: make(chan error, 1)}
	if !t.registerSubscriber(subscriber) {
		return current, nil
	}
	select {
	case err := <-subscriber.detached:
		return subscriber.position, err
	case <-ctx.Done():
	}
	if !t.unregisterSubscriber(subscriber) {
		sendErr := <-subscriber.detached // No send may be in progress after this function returns.
		return subscriber.position, cmp.Or(context.Cause(ctx), sendErr)
	}
	return subscriber.position, context.Cause(ctx)
}

// registerSubscriber adds subscriber to the next broadcast. It returns false if
// subscriber is canceled, is behind t.head or is at a final position.
func (t *topic) registerSubscriber(subscriber *liveSubscriber) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if subscriber.canceled || subscriber.position.updateCount != t.head.updateCount || subscriber.position.isFinal() {
		return false
	}
	subscriber.index, t.liveSubscribers = len(t.liveSubscribers), append(t.liveSubscribers, subscriber)
	return true
}

// unregisterSubscriber cancels subscriber and removes it from the next broadcast. It returns
// false if a running broadcast owns subscriber; that broadcast then signals subscriber.detached.
func (t *topic) unregisterSubscriber(subscriber *liveSubscriber) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	subscriber.canceled = true
	lastIndex := len(t.liveSubscribers) - 1
	if subscriber.index > lastIndex || t.liveSubscribers[subscriber.index] != subscriber {
		return false
	}
	t.liveSubscribers[lastIndex].index = subscriber.index
	t.liveSubscribers[subscriber.index] = t.liveSubscribers[lastIndex]
	t.liveSubscribers[lastIndex], t.liveSubscribers = nil, t.liveSubscribers[:lastIndex]
	return true
}

// A broadcast sends one entry to the subscribers that were registered when it was published.
type broadcast struct {
	topic        *topic
	entry        bufferEntry
	subscribers  []*liveSubscriber
	claimedCount atomic.Int64
}

// runWorker sends to unclaimed subscribers sequentially. It first starts another worker, which
// runs on an idle core or as soon as a send blocks, so a slow subscriber delays no other.
func (b *broadcast) runWorker() {
	subscriber := b.claimSubscriber()
	if subscriber != nil {
		go b.runWorker()
	}
	for ; subscriber != nil; subscriber = b.claimSubscriber() {
		if err := b.sendUpdate(subscriber); err != nil || !b.topic.registerSubscriber(subscriber) {
			subscriber.detached <- err
		}
	}
}

func (b *broadcast) claimSubscriber() *liveSubscriber {
	if i := int(b.claimedCount.Add(1)) - 1; i < len(b.subscribers) {
		return b.subscribers[i]
	}
	return nil
}

// sendUpdate sends the entry to subscriber. It converts a panic to an error of that subscription only.
func (b *broadcast) sendUpdate(subscriber *liveSubscriber) (err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("panic while sending an update to a subscriber: %v\n%s", panicValue, debug.Stack())
		}
	}()
	subscriber.position = b.entry.position
	return subscriber.view.sendLive(b.entry.update)
}
