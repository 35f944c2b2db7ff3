package wall

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

var startTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newItemChange(runID string, seq int, status fold.ItemStatus, delta string, offset time.Duration) itemChange {
	c := itemChange{Delta: delta}
	c.Item.item = item{Key: runID + "/" + strconv.Itoa(seq), FirstSeq: seq, Status: status, UpdatedAt: startTime.Add(offset)}
	c.Item.Run = run{ID: runID, Status: event.Running}
	return c
}

func listTexts(p *panel) (all []string) {
	for _, it := range p.items {
		all = append(all, it.text)
	}
	return all
}

func TestItemChangesAppendReplaceAndDiscard(t *testing.T) {
	var b wallState
	corrected := newItemChange("a", 3, fold.ItemDone, "right", 0)
	corrected.Replace = true
	for _, c := range []itemChange{
		newItemChange("a", 3, fold.ItemStreaming, "wrong", 0),
		newItemChange("a", 1, fold.ItemStreaming, "Hel", 0),
		newItemChange("a", 2, fold.ItemStreaming, "failed attempt", 0),
		newItemChange("a", 1, fold.ItemDone, "lo", 0),
		newItemChange("a", 2, fold.ItemDiscarded, "", 0),
		corrected,
	} {
		b.applyItemChange(c)
	}
	if got := listTexts(b.findPanel("a")); !slices.Equal(got, []string{"Hello", "right"}) {
		t.Errorf("texts = %q", got)
	}
}

func TestStateSizeIsBounded(t *testing.T) {
	var b wallState
	long := strings.Repeat("x", 2*maxTextBytes)
	for i := range 20_000 {
		offset := time.Duration(i) * 10 * time.Second
		b.applyItemChange(newItemChange("endless", 0, fold.ItemStreaming, "长文本", offset))
		b.applyItemChange(newItemChange("endless", i+1, fold.ItemDone, "note", offset))
		b.applyItemChange(newItemChange(strconv.Itoa(i/20), i, fold.ItemDone, long, offset))
	}
	if len(b.panels) != maxRuns {
		t.Errorf("holds %d runs", len(b.panels))
	}
	for _, p := range b.panels {
		if len(p.items) > maxItems || slices.ContainsFunc(listTexts(p), func(text string) bool { return len(text) > maxTextBytes || !utf8.ValidString(text) }) {
			t.Errorf("run %s holds %q", p.ID, listTexts(p))
		}
	}
	if growing := b.findPanel("endless").items[0]; growing.FirstSeq != 0 || len(growing.text) < maxTextBytes/3 {
		t.Errorf("the item that is still growing was lost: %+v", growing)
	}
}

func TestActiveRunsComeFirstInStableOrder(t *testing.T) {
	var b wallState
	b.applyItemChange(newItemChange("silent", 1, fold.ItemDone, "", 0))
	for i, id := range []string{"ended", "first", "second", "first"} {
		b.applyItemChange(newItemChange(id, 1, fold.ItemStreaming, "", time.Hour+time.Duration(i)))
	}
	b.findPanel("ended").updateRun(run{ID: "ended", Status: event.Succeeded})
	b.applyItemChange(newItemChange("ended", 1, fold.ItemDone, "", time.Hour))

	var order []string
	panels, _ := b.listVisiblePanels(startTime.Add(time.Hour))
	for _, p := range panels {
		order = append(order, p.ID)
	}
	if expected := []string{"first", "second", "ended", "silent"}; !slices.Equal(order, expected) {
		t.Errorf("order = %q, expected %q", order, expected)
	}
}

func TestTerminationBeforeItemsIsApplied(t *testing.T) {
	var b wallState
	for range 2 * maxTerminations {
		b.applyDeletion("old")
	}
	b.applyRunChange(run{ID: "ended", Status: event.Succeeded})
	b.applyDeletion("deleted")
	for _, id := range []string{"ended", "deleted"} {
		var late itemChange
		late.Item.Run = run{ID: id, Status: event.Running}
		b.applyItemChange(late)
	}
	if len(b.panels) != 1 || b.panels[0].Status != event.Succeeded || len(b.terminations) != maxTerminations {
		t.Errorf("the board has %d panels, the first %s, and %d ends", len(b.panels), b.panels[0].Status, len(b.terminations))
	}
}
