package store_test

import (
	"bytes"
	"encoding/json/v2"
	"math/rand/v2"
	"testing"
	"time"

	segmentio "github.com/segmentio/encoding/json"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
	"squadwatch/shared/fold"
)

// BenchmarkJSONLibraries compares segmentio/encoding with encoding/json/v2 on the values that the
// store encodes and decodes. The dependency is justified only while it is at least twice as fast.
func BenchmarkJSONLibraries(b *testing.B) {
	const eventCount = 250
	events := eventtest.GenerateEvents(rand.New(rand.NewPCG(1, 1)), eventCount)
	state := fold.New("run")
	state.Fold(events...)
	var mixedEvents []*event.Event
	for i := range events {
		mixedEvents = append(mixedEvents, &events[i])
	}
	var itemHeads []*fold.Item
	for _, item := range state.Items() {
		head := *item
		head.Text = ""
		itemHeads = append(itemHeads, &head)
	}
	delta := eventlogtest.NewDelta("item", " a few tokens")
	delta.Seq, delta.RecordedAt = 1000, time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)

	compareLibraries(b, "delta", []*event.Event{&delta})
	compareLibraries(b, "events", mixedEvents)
	compareLibraries(b, "run", []*fold.Run{state.Run})
	compareLibraries(b, "items", itemHeads)
}

// compareLibraries measures encoding and decoding one of values per iteration with each library.
// encoding/json/v2 runs with its default options.
func compareLibraries[T any](b *testing.B, name string, values []*T) {
	var documents [][]byte
	for _, value := range values {
		documents = append(documents, eventlogtest.Must(segmentio.Marshal(value))(b))
	}
	runBenchmark := func(operation string, processValue func(index int) error) {
		b.Run(name+"/"+operation, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := processValue(i % len(values)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	// Both encoders append to a reused buffer, as encodeEvents does.
	var buffer bytes.Buffer
	buffer.Grow(1 << 20)
	runBenchmark("encode/segmentio", func(i int) error {
		_, err := segmentio.Append(buffer.AvailableBuffer(), values[i], 0)
		return err
	})
	runBenchmark("encode/v2", func(i int) error {
		buffer.Reset()
		return json.MarshalWrite(&buffer, values[i])
	})
	runBenchmark("decode/segmentio", func(i int) error { return segmentio.Unmarshal(documents[i], new(T)) })
	runBenchmark("decode/v2", func(i int) error { return json.Unmarshal(documents[i], new(T)) })
}
