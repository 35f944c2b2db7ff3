package main

import (
	"context"
	"time"
)

func (b *bench) measureManySubscribers(ctx context.Context) error {
	return b.measureSubscriberDelay(ctx, "", 1, false, atMost(0.1))
}

func (b *bench) measureDistinctQueries(ctx context.Context) error {
	return b.measureSubscriberDelay(ctx, ", every query different", 1, true, atMost(1))
}

func (b *bench) measureTwoNodes(ctx context.Context) error {
	return b.measureSubscriberDelay(ctx, ", two nodes", 2, false, atMost(1))
}

func (b *bench) measureSubscriberDelay(ctx context.Context, variant string, nodes int, different bool, delay target) error {
	bc := broadcast{
		subscriberCount: b.scaleCount(10_000, 100), runCount: 50, framesPerSecond: 2, distinctQueries: different,
		warmUp: b.scaleDuration(2 * time.Second), duration: b.scaleDuration(6 * time.Second),
	}
	squadwatchResult, peerResult, err := runWithBothServers(ctx, b, nodes, bc.runWorkload)
	if err != nil {
		return err
	}
	work := sprintf("%d subscribers on %d runs%s: ", bc.subscriberCount, bc.runCount, variant)
	b.addMeasurement(work+"arrived, with none missing", "frames", float64(squadwatchResult.deliveryCount), target{})
	b.addRatio(work+"median delay", "ms", squadwatchResult.p50, "peer", peerResult.p50, target{})
	b.addRatio(work+"p99 delay", "ms", squadwatchResult.p99, "peer", peerResult.p99, delay)
	b.addRatio(work+"server CPU per delivery", "µs", squadwatchResult.serverCPU, "peer", peerResult.serverCPU, target{})
	return nil
}
