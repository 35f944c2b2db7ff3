package terminal

import (
	"strings"
	"testing"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestConcurrentItemsArePrintedOneAtATime(t *testing.T) {
	var out strings.Builder
	screen := &multiplexer{screen: newScreen(&out), openBlocks: map[string]*block{}}
	newChange := func(key, delta string, replace bool, status fold.ItemStatus) itemChange {
		c := itemChange{Delta: delta, Replace: replace, Item: item{Key: key, Role: "writer", Category: event.StepOutput, Status: status}}
		c.Item.Run.Title = key
		return c
	}
	screen.applyChanges([]itemChange{
		newChange("A", "one ", true, fold.ItemStreaming),
		newChange("B", "eins ", true, fold.ItemStreaming),
		newChange("A", "two ", false, fold.ItemStreaming),
		newChange("B", "zwei", false, fold.ItemStreaming),
		newChange("A", "one two three", true, fold.ItemDone), // As after a reconnect.
		newChange("B", "anders", true, fold.ItemDiscarded),
	})
	screen.flushBlocks("")
	expected := "── writer · output · A\none two three\n\n" +
		"── writer · output · B\neins zwei\n\n" +
		"── writer · output · B\nanders\n[discarded] \n\n"
	if out.String() != expected || len(screen.openBlocks) != 0 {
		t.Errorf("printed:\n%s\nexpected:\n%s\nand holds %d items", &out, expected, len(screen.openBlocks))
	}
}
