package main

import (
	"context"
	"time"
)

// A readCase is a request whose time should not depend on how much is stored.
type readCase[T any] struct {
	name string
	// sendAndCheck makes the request about what was seeded, and checks the answer.
	sendAndCheck func(c *conn, seeded T) error
}

// compareSizes seeds a small and a large database, each with its own server,
// and adds each read's median time. The two are asked in turn, so they share the machine's noise.
func compareSizes[T any](ctx context.Context, b *bench, unit string, small, large int,
	seed func(*deployment, context.Context, int) (T, error), reads ...readCase[T],
) error {
	return b.runWithoutPeer(ctx, func(ctx context.Context, first *deployment) error {
		return b.runWithoutPeer(ctx, func(ctx context.Context, second *deployment) (err error) {
			sides := []*sizedDeployment[T]{{deployment: first, size: small}, {deployment: second, size: large}}
			for _, s := range sides {
				if s.seeded, err = seed(s.deployment, ctx, s.size); err != nil {
					return err
				}
			}
			if err := second.waitUntilIdle(ctx); err != nil {
				return err
			}
			for _, r := range reads {
				if err := sampleLatencies(ctx, sides, r, b.scaleCount(200, 10)); err != nil {
					return err
				}
				b.addRatio(sprintf("%s, with %d %s", r.name, large, unit), "ms", getPercentile(sides[1].latencies, 50),
					sprintf("%d %s", small, unit), getPercentile(sides[0].latencies, 50), atMost(2))
			}
			return nil
		})
	})
}

type sizedDeployment[T any] struct {
	*deployment
	size      int
	seeded    T
	conn      *conn
	latencies []time.Duration
}

// sampleLatencies times a read on each side, that often or for 15 seconds.
func sampleLatencies[T any](ctx context.Context, sides []*sizedDeployment[T], r readCase[T], count int) (err error) {
	for _, s := range sides {
		s.latencies = nil
		if s.conn, err = s.nodes[0].dial(ctx); err != nil {
			return err
		}
	}
	for startTime := time.Now(); count > 0 && time.Since(startTime) < 15*time.Second; count-- {
		for _, s := range sides {
			start := time.Now()
			if err := r.sendAndCheck(s.conn, s.seeded); err != nil {
				return err
			}
			s.latencies = append(s.latencies, time.Since(start))
		}
	}
	return nil
}
