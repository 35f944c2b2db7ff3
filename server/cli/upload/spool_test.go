package upload

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"squadwatch/shared/event"
)

func TestSpoolReturnsEventsUnchangedInBoundedBatches(t *testing.T) {
	for _, test := range []struct {
		name               string
		eventCount         int
		delta              string
		expectedBatchSizes []int
	}{
		{"event limit", maxBatchEvents + 1, "<語>\n", []int{maxBatchEvents, 1}},
		{"byte limit", 5, strings.Repeat("x", maxBatchBytes/2), []int{2, 2, 1}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, err := newSpool()
			if err != nil {
				t.Fatal(err)
			}
			defer s.file.Close()
			var expected, actual []event.Event
			for i := range test.eventCount {
				// Pointers to zero values differ from nil, and must survive encoding.
				detail := &event.Detail{Delta: test.delta, Content: new(""), Tool: &event.Tool{ExitCode: new(0)}}
				expected = append(expected, event.Event{Key: strconv.Itoa(i), Detail: detail})
				s.addEvent(expected[i])
			}
			s.flush(true)
			size, closed, err := s.loadState()
			var batchSizes []int
			for offset := int64(0); err == nil && offset < size; {
				var batch []event.Event
				batch, offset, err = s.readBatch(offset, size)
				actual, batchSizes = append(actual, batch...), append(batchSizes, len(batch))
			}
			if err != nil || !closed || !slices.Equal(batchSizes, test.expectedBatchSizes) {
				t.Fatalf("error %v, closed %v, batch sizes %v, expected %v", err, closed, batchSizes, test.expectedBatchSizes)
			}
			if !reflect.DeepEqual(actual, expected) {
				t.Error("events read differ from events added")
			}
		})
	}
}
