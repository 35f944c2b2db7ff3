package upload

import (
	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// coalesceDeltas merges consecutive plain deltas within event.FrameInterval into one frame per item.
// The frames reuse the last keys of the sequence, so a retry is idempotent and the last position is recorded.
func coalesceDeltas(events []event.Event) []event.Event {
	var frames []event.Event
	for len(events) > 0 {
		count := 1
		for isPlainDelta(&events[0]) && count < len(events) && isPlainDelta(&events[count]) &&
			events[count].At.Sub(events[0].At) <= event.FrameInterval {
			count++
		}
		frames, events = append(frames, mergeDeltas(events[:count])...), events[count:]
	}
	return frames
}

func mergeDeltas(deltas []event.Event) []event.Event {
	if len(deltas) == 1 {
		return deltas
	}
	var frames []event.Event
	var texts [][]byte
	frameIndexes := map[event.Detail]int{}
	for _, e := range deltas {
		item := *e.Detail
		item.Delta = ""
		i, exists := frameIndexes[item]
		if !exists {
			i, frameIndexes[item] = len(frames), len(frames)
			frames, texts = append(frames, event.Event{Detail: &item}), append(texts, nil)
		}
		frames[i].At, texts[i] = e.At, append(texts[i], e.Detail.Delta...)
	}
	for i := range frames {
		frames[i].Key, frames[i].Detail.Delta = deltas[len(deltas)-len(frames)+i].Key, string(texts[i])
	}
	return frames
}

// isPlainDelta reports whether e has a position key and only appends text. An event with a seq
// comes from an export and is already a frame, so it is excluded.
func isPlainDelta(e *event.Event) bool {
	_, positional := adapter.ParsePosition(e.Key)
	d := e.Detail
	return positional && e.Seq == 0 && d != nil && d.Delta != "" && len(d.Delta) < event.MaxMessageBytes &&
		*d == event.Detail{Actor: d.Actor, Category: d.Category, StepID: d.StepID, ItemID: d.ItemID, Delta: d.Delta}
}
