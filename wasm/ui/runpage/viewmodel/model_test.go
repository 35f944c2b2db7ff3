package viewmodel_test

import (
	"slices"
	"strconv"
	"testing"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// An eventLog assigns Seq and Began to details as the recorder does.
type eventLog struct {
	events    []event.Event
	firstSeqs map[string]int
}

func (l *eventLog) appendDetail(d event.Detail) []event.Event {
	seq := len(l.events) + 1
	if l.firstSeqs[d.ItemKey()] == 0 {
		l.firstSeqs[d.ItemKey()] = seq
	}
	d.FirstSeq = l.firstSeqs[d.ItemKey()]
	l.events = append(l.events, event.Event{Seq: seq, Detail: &d})
	return l.events[seq-1:]
}

func (l *eventLog) appendThought(id, delta string) []event.Event {
	return l.appendDetail(event.Detail{Actor: event.Actor{Role: "w"}, Category: event.Thought, StepID: "s", ItemID: id, Delta: delta})
}

// takeSnapshot returns the current run with the items in the index range [start, end).
func (l *eventLog) takeSnapshot(start, end int) *fold.Snapshot {
	state := fold.New("r")
	state.Fold(l.events...)
	snapshot := &fold.Snapshot{Run: state.Run, Items: state.Items()[start:end]}
	if start > 0 {
		snapshot.MembersWithEarlierItems = []string{"w"}
	}
	return snapshot
}

func newEventLog(itemCount int) *eventLog {
	l := &eventLog{firstSeqs: map[string]int{}}
	for i := range itemCount {
		l.appendThought(strconv.Itoa(i), strconv.Itoa(i))
	}
	return l
}

func assertLaneTexts(t *testing.T, model *viewmodel.Model, hasEarlier bool, expected ...string) {
	t.Helper()
	var actual []string
	for _, item := range model.Lane("w").Items {
		actual = append(actual, item.Text)
	}
	if !slices.Equal(actual, expected) || model.Lane("w").HasEarlier != hasEarlier {
		t.Errorf("lane texts, HasEarlier = %q, %v; expected %q, %v", actual, model.Lane("w").HasEarlier, expected, hasEarlier)
	}
}

func TestExtendAppliesEventsReceivedDuringTheRequest(t *testing.T) {
	l := newEventLog(4)
	model := viewmodel.New(l.takeSnapshot(2, 4), viewmodel.Filter{})
	model.ApplyEvents(l.appendThought("0", "a"))
	assertLaneTexts(t, model, true, "2", "3")

	model.StartBuffering()
	earlier := l.takeSnapshot(0, 2)
	model.ApplyEvents(l.appendThought("0", "b"))
	model.ApplyEvents(l.appendThought("4", "4"))
	model.ExtendLanes(earlier, model.StopBuffering())
	model.ApplyEvents(l.appendThought("0", "c"))
	assertLaneTexts(t, model, false, "0abc", "1", "2", "3", "4")
}

func TestTrimKeepsAPinnedItemUpToDateButUnlisted(t *testing.T) {
	l := newEventLog(4)
	model := viewmodel.New(l.takeSnapshot(0, 4), viewmodel.Filter{})
	first, second := model.Lane("w").Items[0].Key, model.Lane("w").Items[1].Key
	model.PinItems(first)
	model.TrimLane("w", func(_ *fold.Item, itemCount int) bool { return itemCount > 2 })
	model.ApplyEvents(l.appendThought("0", "+"))
	assertLaneTexts(t, model, true, "2", "3")
	if model.Item(first).Text != "0+" || model.Item(second) != nil {
		t.Errorf(`pinned item = %+v, trimmed item = %+v; expected text "0+" and nil`, model.Item(first), model.Item(second))
	}
}

func TestSearchMatchesAcrossDeltas(t *testing.T) {
	l := newEventLog(0)
	model := viewmodel.New(l.takeSnapshot(0, 0), viewmodel.Filter{Search: "合规 report"})
	model.ApplyEvents(l.appendThought("a", "the 合"))
	model.ApplyEvents(l.appendThought("b", "other"))
	assertLaneTexts(t, model, false)
	model.ApplyEvents(l.appendThought("a", "规 Report is"))
	assertLaneTexts(t, model, false, "the 合规 Report is")
}

func TestTaskOutputIsRetainedOnlyWhilePinned(t *testing.T) {
	l := newEventLog(0)
	model := viewmodel.New(l.takeSnapshot(0, 0), viewmodel.Filter{})
	pinned, unpinned := event.NewTaskOutput(event.Actor{Role: "w"}, "1", "x"), event.NewTaskOutput(event.Actor{Role: "w"}, "2", "y")
	model.PinItems(pinned.ItemKey())
	model.ApplyEvents(l.appendDetail(*pinned))
	model.ApplyEvents(l.appendDetail(*unpinned))
	assertLaneTexts(t, model, false)
	if model.Item(pinned.ItemKey()) == nil || model.Item(unpinned.ItemKey()) != nil {
		t.Errorf("pinned item = %+v, unpinned item = %+v; expected non-nil and nil", model.Item(pinned.ItemKey()), model.Item(unpinned.ItemKey()))
	}
}
