package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	producerCount = 64
	// eventsPerItem is the number of deltas in each of a producer's items.
	eventsPerItem = 100
	batchSize     = 50
)

func (b *bench) measureSingleAppends(ctx context.Context) error {
	squadwatchResult, peerResult, err := runWithBothServers(ctx, b, 1, b.newAppendWorkload((*conn).appendGraphQL, 1))
	if err != nil {
		return err
	}
	b.addRatio(sprintf("%d producers, one event a request", producerCount), "events/s", squadwatchResult, "peer", peerResult, atLeast(2))
	return nil
}

func (b *bench) measureBatchAppends(ctx context.Context) error {
	squadwatchResult, peerResult, err := runWithBothServers(ctx, b, 1, b.newAppendWorkload((*conn).appendGraphQL, batchSize))
	if err != nil {
		return err
	}
	work := sprintf("%d producers, %d events a request, by ", producerCount, batchSize)
	b.addRatio(work+"GraphQL", "events/s", squadwatchResult, "peer", peerResult, atLeast(1))
	if squadwatchResult, err = runWithDeployment(ctx, b, b.newSquadwatchLauncher(), 1, b.newAppendWorkload((*conn).appendNDJSON, batchSize)); err != nil {
		return err
	}
	b.addRatio(work+"NDJSON", "events/s", squadwatchResult, "peer by GraphQL", peerResult, atLeast(2))
	return nil
}

// newAppendWorkload returns a workload in which each producer appends to its own run in a
// closed loop. The result is the events acknowledged a second, after a warm-up.
func (b *bench) newAppendWorkload(send appender, batch int) func(context.Context, *deployment) (float64, error) {
	return func(ctx context.Context, d *deployment) (float64, error) {
		length := b.scaleDuration(8 * time.Second)
		start := time.Now().Add(b.scaleDuration(3 * time.Second))
		var acknowledged atomic.Int64
		err := d.nodes[0].runWorkers(ctx, producerCount, func(_ context.Context, c *conn, producer int) error {
			runID, err := c.openRun("Appends")
			if err != nil {
				return err
			}
			events := make([][]byte, batch)
			for sent, before := 0, 0; time.Since(start) < length; {
				for i := range events {
					events[i] = encodeThought(sent/eventsPerItem, getSampleText(sent*producerCount+producer, deltaSize), (sent+1)%eventsPerItem == 0)
					sent++
				}
				lastSeq, err := send(c, runID, events)
				if err != nil {
					return err
				}
				// The first request may also introduce the member.
				if lastSeq < sent || before > 0 && lastSeq != before+batch {
					return fmt.Errorf("%d events took a run from seq %d to %d", batch, before, lastSeq)
				}
				before = lastSeq
				if elapsed := time.Since(start); elapsed >= 0 && elapsed < length {
					acknowledged.Add(int64(batch))
				}
			}
			return nil
		})
		return float64(acknowledged.Load()) / length.Seconds(), err
	}
}
