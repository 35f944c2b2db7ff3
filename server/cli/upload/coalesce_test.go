package upload

import (
	"strings"
	"testing"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestCoalesceDeltasPreservesTextAndLastKey(t *testing.T) {
	for _, deltaCount := range []int{1, 2, 50} {
		checkCoalescing(t, deltaCount)
	}
}

// checkCoalescing interleaves two items with deltaCount deltas each.
// The deltas are digits, since the decoder buffers letters that could start a secret.
func checkCoalescing(t *testing.T, deltaCount int) {
	var events []event.Event
	d := formats.NewDecoder(adapter.Options{}, func(e event.Event) { events = append(events, e) })
	pair := `{"type":"TEXT_MESSAGE_CONTENT","messageId":"a","delta":"1"}` + "\n" + `{"type":"TEXT_MESSAGE_CONTENT","messageId":"b","delta":"2"}` + "\n"
	if _, err := d.Write([]byte(strings.Repeat(pair, deltaCount))); err != nil || d.Close() != nil {
		t.Fatal(err)
	}
	frames := coalesceDeltas(events)
	state, recorded := fold.New("run"), newEventIndex()
	state.Fold(frames...)
	if items := state.Items(); len(frames) != len(events)-2*(deltaCount-1) || items[0].Text+items[1].Text != strings.Repeat("1", deltaCount)+strings.Repeat("2", deltaCount) {
		t.Fatalf("%d frames gave %q and %q", len(frames), items[0].Text, items[1].Text)
	}
	for i := range frames {
		recorded.addEvent(&frames[i])
	}
	for i := range events {
		if !recorded.containsEvent(&events[i]) || recorded.conflictsWith(&events[i]) {
			t.Errorf("event %d would be sent again", i)
		}
	}
}
