package upload

import (
	"hash/maphash"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// An eventIndex is the set of a source's events that the server recorded before this upload.
type eventIndex struct {
	seed maphash.Seed
	// keyHashes and positionHashes store 64-bit hashes to limit memory use.
	keyHashes, positionHashes map[uint64]struct{}
	// maxPositions is the highest recorded position number, by sub-agent id. Batches are atomic,
	// so all lower positions are recorded too, possibly within a coalesced frame.
	maxPositions map[string]int
}

func newEventIndex() *eventIndex {
	return &eventIndex{seed: maphash.MakeSeed(), keyHashes: map[uint64]struct{}{}, positionHashes: map[uint64]struct{}{}, maxPositions: map[string]int{}}
}

func (index *eventIndex) addEvent(e *event.Event) {
	for _, key := range []string{e.Key, e.DeduplicationKey()} {
		if key != "" {
			index.keyHashes[maphash.String(index.seed, key)] = struct{}{}
		}
	}
	if position, ok := adapter.ParsePosition(e.Key); ok {
		index.positionHashes[maphash.Comparable(index.seed, position)] = struct{}{}
		index.maxPositions[position.SubAgent] = max(index.maxPositions[position.SubAgent], position.Number)
	}
}

func (index *eventIndex) hasKey(key string) bool {
	_, ok := index.keyHashes[maphash.String(index.seed, key)]
	return ok
}

// conflictsWith reports whether a different event is recorded at the position of e.
func (index *eventIndex) conflictsWith(e *event.Event) bool {
	position, positional := adapter.ParsePosition(e.Key)
	_, isOccupied := index.positionHashes[maphash.Comparable(index.seed, position)]
	return positional && isOccupied && !index.hasKey(e.Key)
}

func (index *eventIndex) containsEvent(e *event.Event) bool {
	position, positional := adapter.ParsePosition(e.Key)
	return positional && position.Number <= index.maxPositions[position.SubAgent] || index.hasKey(e.Key) || index.hasKey(e.DeduplicationKey())
}
