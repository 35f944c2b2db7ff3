package recorder

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const (
	// maxBufferedBytes is the size at which an item's buffered text is emitted before its interval ends.
	maxBufferedBytes = 256 << 10
)

// A Coalescer merges a token stream into frames. An item's first delta and all other events are emitted immediately, and
// later deltas at most once per event.FrameInterval. It has no clock or goroutine, and is not safe for concurrent use.
type Coalescer struct {
	// GetHoldbackLength, if set, returns the length of the suffix of text that could be a secret's prefix. That suffix stays
	// buffered, so that the complete secret can be redacted.
	GetHoldbackLength func(text string) int

	items []*streamingItem
	ready []event.Event
}

type streamingItem struct {
	// identity is a detail with only the fields that name the item.
	identity event.Detail
	text     []byte
	hasFrame bool
	// hasNewText is whether text has grown since the last frame, and lastDeltaAt is when it last did.
	hasNewText  bool
	lastDeltaAt time.Time
	nextFrameAt time.Time
}

// Add buffers e. An event with a Key is never merged.
func (c *Coalescer) Add(e event.Event, now time.Time) {
	if e.Detail == nil {
		if fold.EndsItems(&e) {
			c.flushItems(func(d *event.Detail) bool { return isEndedBy(d, &e) })
		}
		c.ready = append(c.ready, e)
		return
	}
	d := *e.Detail
	identity := event.Detail{Actor: d.Actor, Category: d.Category, StepID: d.StepID, ItemID: d.ItemID}
	// An empty Member and a Member equal to Role name the same item, whose text must stay in order.
	c.flushItems(func(other *event.Detail) bool {
		return isSameItem(other, &identity) && (e.Key != "" || *other != identity)
	})
	if e.Key != "" {
		c.ready = append(c.ready, e)
		return
	}
	i := slices.IndexFunc(c.items, func(item *streamingItem) bool { return item.identity == identity })
	if i < 0 {
		i, c.items = len(c.items), append(c.items, &streamingItem{identity: identity})
	}
	item := c.items[i]
	if d.Content != nil {
		item.text, d.Content = append(item.text[:0], *d.Content...), new("")
	}
	item.text, item.lastDeltaAt = append(item.text, d.Delta...), e.At
	item.hasNewText = item.hasNewText || d.Delta != ""
	d.Delta = ""
	if d.EndsItem() {
		c.items = slices.Delete(c.items, i, i+1)
	}
	if d != identity || !now.Before(item.nextFrameAt) || len(item.text) > maxBufferedBytes {
		c.emitFrame(item, d, d.EndsItem(), now)
	}
}

func isSameItem(a, b *event.Detail) bool {
	return a.ItemID == b.ItemID && a.StepID == b.StepID && a.Category == b.Category && a.MemberID() == b.MemberID()
}

// isEndedBy reports whether e, which ends items, ends the one that d names.
func isEndedBy(d *event.Detail, e *event.Event) bool {
	switch {
	case e.Status != nil:
		return true
	case e.Actor().MemberID() != d.MemberID():
		return false
	case e.Task != nil:
		task, _ := event.ParseTaskStepID(d.StepID)
		return task == e.Task.TaskID
	default:
		return e.Phase == nil || cmp.Or(e.Phase.StepID, strconv.Itoa(e.Phase.StepIndex)) == d.StepID
	}
}

// emitFrame moves item's buffered text into d, and adds d to the ready events.
func (c *Coalescer) emitFrame(item *streamingItem, d event.Detail, isFinal bool, now time.Time) {
	text := string(item.text)
	if !isFinal && c.GetHoldbackLength != nil && len(text) <= maxBufferedBytes {
		text = text[:len(text)-c.GetHoldbackLength(text)]
	}
	item.text, item.hasNewText = item.text[:copy(item.text, item.text[len(text):])], false
	// The first frame is emitted even if empty, so that items keep their creation order.
	if text == "" && d == item.identity && item.hasFrame {
		return
	}
	item.hasFrame = true
	if text != "" {
		item.nextFrameAt = now.Add(event.FrameInterval)
	}
	// Merging valid deltas can exceed event.MaxText, which would fail validation.
	for len(text) > event.MaxTextBytes {
		head := item.identity
		head.Content, d.Content = d.Content, nil
		head.Delta = cmp.Or(event.TruncateEnd(text, event.MaxTextBytes), text[:event.MaxTextBytes])
		c.ready, text = append(c.ready, event.Event{At: item.lastDeltaAt, Detail: &head}), text[len(head.Delta):]
	}
	d.Delta = text
	c.ready = append(c.ready, event.Event{At: item.lastDeltaAt, Detail: &d})
}

// flushItems emits all buffered text of the items that match, and removes them.
func (c *Coalescer) flushItems(matches func(*event.Detail) bool) {
	c.items = slices.DeleteFunc(c.items, func(item *streamingItem) bool {
		if !matches(&item.identity) {
			return false
		}
		c.emitFrame(item, item.identity, true, time.Time{})
		return true
	})
}

// TakeReadyEvents removes and returns the events that are ready at now. next is the time of the next frame, or zero if none is pending.
func (c *Coalescer) TakeReadyEvents(now time.Time) (ready []event.Event, next time.Time) {
	for _, item := range c.items {
		switch {
		case !item.hasNewText:
		case !now.Before(item.nextFrameAt):
			c.emitFrame(item, item.identity, false, now)
		case next.IsZero() || item.nextFrameAt.Before(next):
			next = item.nextFrameAt
		}
	}
	ready, c.ready = c.ready, nil
	return ready, next
}

// Drain removes and returns all buffered events.
func (c *Coalescer) Drain() []event.Event {
	c.flushItems(func(*event.Detail) bool { return true })
	ready, _ := c.TakeReadyEvents(time.Time{})
	return ready
}
