package main

import (
	"cmp"
	"context"
	"log"
	"slices"
	"time"
)

// measureFanOut reports the round whose CPU ratio is the median. A shared machine's
// speed drifts by more than the margin, so one turn each would measure the drift.
func (b *bench) measureFanOut(ctx context.Context) (err error) {
	bc := broadcast{subscriberCount: b.scaleCount(1000, 20), runCount: 10, framesPerSecond: 6, warmUp: b.scaleDuration(3 * time.Second), duration: b.scaleDuration(8 * time.Second)}
	type round struct{ squadwatchResult, peerResult broadcastResult }
	rounds := make([]round, 5)
	for i := range rounds {
		if rounds[i].squadwatchResult, rounds[i].peerResult, err = runWithBothServers(ctx, b, 1, bc.runWorkload); err != nil {
			return err
		}
		log.Printf("  round %d: %.1f µs against %.1f", i+1, rounds[i].squadwatchResult.serverCPU, rounds[i].peerResult.serverCPU)
	}
	slices.SortFunc(rounds, func(a, b round) int {
		return cmp.Compare(a.squadwatchResult.serverCPU/cmp.Or(a.peerResult.serverCPU, 1), b.squadwatchResult.serverCPU/cmp.Or(b.peerResult.serverCPU, 1))
	})
	squadwatchResult, peerResult := rounds[len(rounds)/2].squadwatchResult, rounds[len(rounds)/2].peerResult
	work := sprintf("%d subscribers on %d runs: ", bc.subscriberCount, bc.runCount)
	b.addRatio(work+"server CPU per delivery", "µs", squadwatchResult.serverCPU, "peer", peerResult.serverCPU, atMost(1.0/4))
	b.addRatio(work+"Postgres CPU per delivery", "µs", squadwatchResult.postgresCPU, "peer", peerResult.postgresCPU, target{})
	b.addRatio(work+"memory per subscriber", "KiB", squadwatchResult.kiBPerSubscriber, "peer", peerResult.kiBPerSubscriber, atMost(1.0/3))
	b.addRatio(work+"p99 delay", "ms", squadwatchResult.p99, "peer", peerResult.p99, target{})
	return nil
}
