package main

import (
	"context"
	"time"
)

const (
	growthDeltaBytes = 100
	// backgroundWorkDelay is the wait that includes each quarter's projection and indexing in its measurement.
	backgroundWorkDelay = 3 * time.Second
)

// A quarterCost is what one delta cost in a quarter of an item's growth.
type quarterCost struct{ serverCPU, postgresCPU, walBytes, time float64 }

// measureItemGrowth appends to one watched item, a delta a request. A cost that follows the item's
// size would be 7 times as high in the last quarter as in the first; the bound allows for noise.
func (b *bench) measureItemGrowth(ctx context.Context) error {
	deltas := b.scaleCount(10_000, 400)
	return b.runWithoutPeer(ctx, func(ctx context.Context, d *deployment) error {
		// Without this, the first quarter would include cold caches and bias the ratio.
		if _, err := d.seedRun(ctx, deltas/4); err != nil {
			return err
		}
		if err := d.waitUntilIdle(ctx); err != nil {
			return err
		}
		quarters, err := b.growItem(ctx, d, deltas)
		if err != nil {
			return err
		}
		work := sprintf("One item growing to %d bytes, last quarter: ", deltas*growthDeltaBytes)
		first, last, flat := quarters[0], quarters[3], atMost(1.25)
		b.addRatio(work+"server CPU per delta", "µs", last.serverCPU, "first quarter", first.serverCPU, flat)
		b.addRatio(work+"Postgres CPU per delta", "µs", last.postgresCPU, "first quarter", first.postgresCPU, flat)
		b.addRatio(work+"write-ahead log per delta", "bytes", last.walBytes, "first quarter", first.walBytes, flat)
		b.addRatio(work+"time per delta", "µs", last.time, "first quarter", first.time, flat)
		return nil
	})
}

func (b *bench) growItem(ctx context.Context, d *deployment, deltas int) (quarters [4]quarterCost, err error) {
	err = d.nodes[0].withConnection(ctx, func(c *conn) error {
		runID, err := c.openRun("Growth")
		if err != nil {
			return err
		}
		w, err := c.openSubscriber(ctx, watchOperation, runID)
		if err != nil {
			return err
		}
		deltasPerQuarter := deltas / len(quarters)
		for q := range quarters {
			var elapsed time.Duration
			walBefore, err := b.postgres.getWALBytes(ctx)
			if err != nil {
				return err
			}
			used, err := d.measureUsage(func() error {
				start := time.Now()
				for n := q * deltasPerQuarter; n < (q+1)*deltasPerQuarter; n++ {
					if _, err := c.appendGraphQL(runID, [][]byte{encodeThought(0, formatFrame(n, growthDeltaBytes), false)}); err != nil {
						return err
					}
				}
				if err := awaitFrames([]*subscriber{w}, (q+1)*deltasPerQuarter, newPollDelay(ctx)); err != nil {
					return err
				}
				elapsed = time.Since(start)
				return sleepContext(ctx, backgroundWorkDelay)
			})
			if err != nil {
				return err
			}
			walAfter, err := b.postgres.getWALBytes(ctx)
			if err != nil {
				return err
			}
			per := func(total float64) float64 { return total / float64(deltasPerQuarter) }
			quarters[q] = quarterCost{
				per(toMicroseconds(used.serverCPU)), per(toMicroseconds(used.postgresCPU)), per(walAfter - walBefore), per(toMicroseconds(elapsed)),
			}
		}
		return nil
	})
	return quarters, err
}
