package main

import (
	"context"
	"fmt"
	"math/rand/v2"
)

func (b *bench) measureScrubbing(ctx context.Context) error {
	return compareSizes(ctx, b, "events", 1000, b.scaleCount(100_000, 2000), (*deployment).seedRun, readCase[runSummary]{"Scrubbing to a random moment", readRandomSnapshot})
}

func readRandomSnapshot(c *conn, r runSummary) error {
	requestedSeq := 1 + rand.IntN(r.lastSeq)
	actual, err := c.runOperation(scrubOperation, variables{"runId": r.id, "atSeq": requestedSeq}, "run.snapshot.run.seq")
	if err == nil && int(actual.Int()) != requestedSeq {
		return fmt.Errorf("the snapshot at seq %d is that of %d", requestedSeq, actual.Int())
	}
	return err
}
