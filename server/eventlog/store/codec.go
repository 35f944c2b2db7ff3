package store

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/segmentio/encoding/json" // Used instead of encoding/json/v2 for speed; see BenchmarkJSONLibraries.

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// encodeEvents writes events as lines until they reach size bytes, and says how many it took.
func encodeEvents(events []event.Event, size int) (lines []byte, taken int, err error) {
	const usualLine = 256
	lines = make([]byte, 0, min(len(events)*usualLine, size))
	for ; taken < len(events) && len(lines) < size; taken++ {
		if lines, err = json.Append(lines, &events[taken], 0); err != nil {
			return nil, 0, err
		}
		lines = append(lines, '\n')
	}
	return lines, taken, nil
}

// decodeEvents appends those of a log row's events whose seqs are in (after, upTo].
func decodeEvents(events []event.Event, lines []byte, firstSeq, after, upTo int) ([]event.Event, error) {
	seq := firstSeq
	events = slices.Grow(events, min(bytes.Count(lines, []byte("\n")), upTo-after))
	for line := range bytes.Lines(lines) {
		if after < seq && seq <= upTo {
			events = append(events, event.Event{})
			if err := json.Unmarshal(line, &events[len(events)-1]); err != nil {
				return nil, fmt.Errorf("stored event %d: %w", seq, err)
			}
		}
		seq++
	}
	return events, nil
}

// decodeRun reads a stored state. A run that has not been projected has none.
func decodeRun(runID string, state []byte) (*fold.Run, error) {
	run := fold.New(runID).Run
	if state == nil {
		return run, nil
	}
	return run, json.Unmarshal(state, run)
}
