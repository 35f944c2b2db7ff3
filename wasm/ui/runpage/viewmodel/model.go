// Package viewmodel holds the displayed part of a run: its folded state, and a window of each member's newest items. It
// does not use the DOM.
package viewmodel

import (
	"cmp"
	"slices"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A Lane is a contiguous range of one member's items.
type Lane struct {
	// Items are sorted by FirstSeq. The model modifies the slice in place.
	Items []*fold.Item
	// HasEarlier is true if the member has items before Items[0].
	HasEarlier bool
	// DroppedCount is the number of items that TrimLane has removed. Views use it to keep child indexes stable.
	DroppedCount int
}

func (l *Lane) findIndex(item *fold.Item) (int, bool) {
	return slices.BinarySearchFunc(l.Items, item, func(a, b *fold.Item) int { return cmp.Compare(a.FirstSeq, b.FirstSeq) })
}

// A Model is a run at one replay position. It is not safe for concurrent use.
type Model struct {
	Filter Filter

	state *fold.State
	lanes map[string]*Lane
	// pinnedKeys are the keys of items to retain even if they are in no lane.
	pinnedKeys []string
	// pendingKeys are the keys of items that changed outside the lanes, and may now match Filter.
	pendingKeys []string
	// bufferedEvents holds the events received during a snapshot request.
	bufferedEvents []event.Event
	isBuffering    bool
}

// New returns the model of a snapshot that was taken with the filter.
func New(snapshot *fold.Snapshot, filter Filter) *Model {
	m := &Model{Filter: filter, state: fold.Resume(snapshot.Run), lanes: map[string]*Lane{}}
	m.ExtendLanes(snapshot, nil)
	if filter == (Filter{}) {
		// A member with activity but no items was omitted from snapshot.
		for _, member := range snapshot.Run.Members {
			if lane := m.Lane(member.ID); len(lane.Items) == 0 && member.Activity.Seq > 0 {
				lane.HasEarlier = true
			}
		}
	}
	return m
}

// Run returns the run as of the model's replay position.
func (m *Model) Run() *fold.Run { return m.state.Run }

// Item returns an item that the model holds, or nil.
func (m *Model) Item(key string) *fold.Item { return m.state.Item(key) }

// Lane returns a member's lane.
func (m *Model) Lane(memberID string) *Lane {
	if m.lanes[memberID] == nil {
		m.lanes[memberID] = new(Lane)
	}
	return m.lanes[memberID]
}

// ListItems returns the items of all lanes, sorted by FirstSeq.
func (m *Model) ListItems() []*fold.Item {
	return slices.DeleteFunc(m.state.Items(), func(item *fold.Item) bool { return !m.IsListed(item) })
}

// IsListed reports whether the item is in its member's lane.
func (m *Model) IsListed(item *fold.Item) bool {
	_, isListed := m.Lane(item.Member).findIndex(item)
	return isListed
}

// ApplyFilter returns a new model of the listed items that match filter, for offline copies.
func (m *Model) ApplyFilter(filter Filter) *Model {
	items := slices.DeleteFunc(m.ListItems(), func(item *fold.Item) bool { return !filter.matchesChange(fold.Change{Item: item}) })
	return New(&fold.Snapshot{Run: m.Run(), Items: items}, filter)
}

// PinItems replaces the set of items that are retained and updated even if they are in no lane.
func (m *Model) PinItems(keys ...string) { m.pinnedKeys = keys }

// ApplyEvents folds events into the model, and reports whether all of them were text deltas.
func (m *Model) ApplyEvents(events []event.Event) (isTextOnly bool) {
	if m.isBuffering {
		m.bufferedEvents = append(m.bufferedEvents, events...)
	}
	if m.Filter.Search != "" || m.Filter.Failed {
		for _, e := range events {
			m.trackPendingKey(e.Detail)
		}
	}
	for _, change := range m.state.Fold(events...) {
		m.indexItem(change)
	}
	return !slices.ContainsFunc(events, func(e event.Event) bool {
		return e.Detail == nil || e.Detail.FirstSeq == e.Seq || e.Detail.Tool != nil || e.Detail.EndsItem()
	})
}

// indexItem inserts the changed item into its lane, or releases it if it cannot match the filter.
func (m *Model) indexItem(change fold.Change) {
	item, lane := change.Item, m.Lane(change.Item.Member)
	_, isTask := item.TaskID()
	switch i, isListed := lane.findIndex(item); {
	case isListed:
		lane.Items[i] = item
	case m.Filter.matchesChange(change) && (i > 0 || len(lane.Items) == 0 && change.Previous == nil || !lane.HasEarlier):
		lane.Items = slices.Insert(lane.Items, i, item)
	case isTask || item.Status != fold.ItemStreaming:
		m.releaseItem(item)
	}
}

func (m *Model) trackPendingKey(detail *event.Detail) {
	if detail == nil || detail.FirstSeq > m.Run().Seq {
		return
	}
	_, isTask := event.ParseTaskStepID(detail.StepID)
	if key := detail.ItemKey(); !isTask && m.Item(key) == nil && !slices.Contains(m.pendingKeys, key) {
		m.pendingKeys = append(m.pendingKeys, key)
	}
}

// PendingKeys returns the keys of items that did not match Filter when the model was created, but have changed since.
func (m *Model) PendingKeys() []string { return m.pendingKeys }

// ResolvePendingItems retains the first count pending items, and lists those that match the filter.
func (m *Model) ResolvePendingItems(count int, snapshot *fold.Snapshot, laterEvents []event.Event) {
	m.RetainItems(snapshot, laterEvents)
	m.pendingKeys = m.pendingKeys[count:]
	for _, item := range snapshot.Items {
		m.indexItem(fold.Change{Item: m.Item(item.Key)})
	}
}

func (m *Model) releaseItem(item *fold.Item) {
	if !slices.Contains(m.pinnedKeys, item.Key) {
		m.state.UnloadItem(item.Key)
	}
}

// TrimLane drops the oldest items of member's lane while canDrop returns true.
func (m *Model) TrimLane(memberID string, canDrop func(oldest *fold.Item, itemCount int) bool) {
	// Trimming during a snapshot request would leave a gap between the snapshot and the lane.
	for lane := m.Lane(memberID); !m.isBuffering && len(lane.Items) > 0 && canDrop(lane.Items[0], len(lane.Items)); {
		m.releaseItem(lane.Items[0])
		lane.Items[0] = nil
		lane.Items, lane.HasEarlier, lane.DroppedCount = lane.Items[1:], true, lane.DroppedCount+1
	}
}

// StartBuffering buffers events, to be applied later to a snapshot taken at the returned seq.
func (m *Model) StartBuffering() (seq int) {
	m.isBuffering, m.bufferedEvents = true, nil
	return m.Run().Seq
}

// StopBuffering returns and clears the events buffered since StartBuffering.
func (m *Model) StopBuffering() []event.Event {
	events := m.bufferedEvents
	m.isBuffering, m.bufferedEvents = false, nil
	return events
}

// RetainItems stores the items of snapshot after applying laterEvents to them.
func (m *Model) RetainItems(snapshot *fold.Snapshot, laterEvents []event.Event) {
	staleState := fold.Resume(snapshot.Run, snapshot.Items...)
	staleState.Fold(laterEvents...)
	for _, item := range snapshot.Items {
		m.state.LoadItems(staleState.Item(item.Key))
	}
}

// ExtendLanes calls RetainItems and inserts the items of snapshot into their lanes.
func (m *Model) ExtendLanes(snapshot *fold.Snapshot, laterEvents []event.Event) {
	m.RetainItems(snapshot, laterEvents)
	for _, item := range snapshot.Items {
		lane := m.Lane(item.Member)
		lane.HasEarlier = false
		if i, isListed := lane.findIndex(item); !isListed {
			lane.Items = slices.Insert(lane.Items, i, m.Item(item.Key))
		}
	}
	for _, memberID := range snapshot.MembersWithEarlierItems {
		m.Lane(memberID).HasEarlier = true
	}
}
