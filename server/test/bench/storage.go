package main

import "context"

// measureStorage measures what a long run adds to the database, once it is projected and indexed for search.
func (b *bench) measureStorage(ctx context.Context) error {
	events := b.scaleCount(100_000, 2000)
	return b.runWithoutPeer(ctx, func(ctx context.Context, d *deployment) error {
		before, err := b.postgres.getDatabaseBytes(ctx)
		if err != nil {
			return err
		}
		if _, err := d.seedRun(ctx, events); err != nil {
			return err
		}
		if err := d.waitUntilIdle(ctx); err != nil {
			return err
		}
		after, err := b.postgres.getDatabaseBytes(ctx)
		b.addMeasurement(sprintf("Disk per event in a run of %d, with projections and search index", events), "bytes", (after-before)/float64(events), target{})
		return err
	})
}
