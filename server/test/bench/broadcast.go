package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A broadcast is runs that stream at a steady rate to many subscribers. The
// frames go to the first node, and each run's subscribers are spread over all.
type broadcast struct {
	subscriberCount, runCount, framesPerSecond int
	warmUp, duration                           time.Duration
	// distinctQueries gives each subscriber a query that no other has.
	distinctQueries bool
}

// A broadcastResult holds the measurements of a broadcast in which every frame reached every subscriber.
type broadcastResult struct {
	deliveryCount int
	// A delivery is one frame reaching one subscriber. Its costs are in microseconds.
	serverCPU, postgresCPU float64
	kiBPerSubscriber       float64
	// The delays are in milliseconds.
	p50, p99 float64
}

func (bc broadcast) runWorkload(ctx context.Context, d *deployment) (r broadcastResult, err error) {
	runIDs := make([]string, bc.runCount)
	err = d.nodes[0].runWorkers(ctx, bc.runCount, func(_ context.Context, c *conn, run int) (err error) {
		runIDs[run], err = c.openRun("Broadcast")
		return err
	})
	if err != nil {
		return r, err
	}
	var delays []time.Duration
	var streaming usage
	whole, err := d.measureUsage(func() error {
		subscribers, err := bc.openSubscribers(ctx, d, runIDs)
		if err != nil {
			return err
		}
		warmUp, err := bc.sendFrames(ctx, d, runIDs, subscribers, 0, bc.warmUp)
		if err != nil {
			return err
		}
		var schedules []schedule
		streaming, err = d.measureUsage(func() (err error) {
			schedules, err = bc.sendFrames(ctx, d, runIDs, subscribers, warmUp[0].getEndIndex(), bc.duration)
			return err
		})
		if err != nil {
			return err
		}
		for i, w := range subscribers {
			delays = append(delays, w.listDelays(schedules[i%bc.runCount])...)
		}
		return nil
	})
	deliveries := float64(len(delays))
	return broadcastResult{
		deliveryCount: len(delays),
		serverCPU:     toMicroseconds(streaming.serverCPU) / deliveries, postgresCPU: toMicroseconds(streaming.postgresCPU) / deliveries,
		kiBPerSubscriber: whole.memoryKiB / float64(bc.subscriberCount),
		p50:              getPercentile(delays, 50), p99: getPercentile(delays, 99),
	}, err
}

// openSubscribers returns once every subscription is established. Subscriber i follows run i modulo the number of runs.
func (bc broadcast) openSubscribers(ctx context.Context, d *deployment, runIDs []string) ([]*subscriber, error) {
	subscribers := make([]*subscriber, bc.subscriberCount)
	var group errgroup.Group
	group.SetLimit(32)
	for i := range subscribers {
		group.Go(func() (err error) {
			operation := watchOperation
			if bc.distinctQueries {
				operation = strings.Replace(operation, "cursor", fmt.Sprintf("cursor%d: cursor", i), 1)
			}
			subscribers[i], err = d.nodes[i/bc.runCount%len(d.nodes)].openSubscriber(ctx, operation, runIDs[i%bc.runCount])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// The peer does not confirm a subscription, so events are appended until every subscriber has received one.
	return subscribers, awaitFrames(subscribers, 0, func() error {
		return d.nodes[0].runWorkers(ctx, bc.runCount, func(ctx context.Context, c *conn, run int) error {
			if _, err := c.appendGraphQL(runIDs[run], [][]byte{encodeThought(0, ". ", false)}); err != nil {
				return err
			}
			return sleepContext(ctx, time.Second)
		})
	})
}

// sendFrames sends frames for length, and returns each run's schedule once all have arrived. The runs are evenly staggered.
func (bc broadcast) sendFrames(ctx context.Context, d *deployment, runIDs []string, subscribers []*subscriber, first int, length time.Duration) ([]schedule, error) {
	period, start := time.Second/time.Duration(bc.framesPerSecond), time.Now().Add(100*time.Millisecond)
	schedules := make([]schedule, bc.runCount)
	err := d.nodes[0].runWorkers(ctx, bc.runCount, func(ctx context.Context, c *conn, run int) error {
		schedules[run] = schedule{first, int(length / period), start.Add(period * time.Duration(run) / time.Duration(bc.runCount)), period}
		return schedules[run].sendOnSchedule(ctx, func(text string) error {
			_, err := c.appendGraphQL(runIDs[run], [][]byte{encodeThought(0, text, false)})
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return schedules, awaitFrames(subscribers, schedules[0].getEndIndex(), newPollDelay(ctx))
}
