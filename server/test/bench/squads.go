package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"squadwatch/server/agent/llm/script"
)

// plannedSteps has two steps side by side, and a third that needs both. The leader follows.
var plannedSteps = []script.Args{
	{"id": "costs", "role": "analyst"},
	{"id": "risks", "role": "analyst"},
	{"id": "draft", "role": "writer", "needs": []string{"costs", "risks"}},
}

// newStandardSquadModel scripts the standard squad: each member thinks, uses a tool and answers.
// Organizers wait until all runs have one, so the runs do overlap.
func newStandardSquadModel(runs int) script.Model {
	var calls, organizers atomic.Int64
	all := make(chan struct{})
	return func(request script.Request) script.Reply {
		n := int(calls.Add(1))
		reply := script.Reply{Thinking: getSampleText(n, 300), ChunkDelay: time.Second / tokensPerSecond}
		switch {
		case request.HasTool("submit_plan"):
			if organizers.Add(1) == int64(runs) {
				close(all)
			}
			reply.Calls = []script.Call{script.NewCall("submit_plan", script.Args{"steps": plannedSteps})}
			reply.BeforeFinish = func(ctx context.Context) {
				select {
				case <-all:
				case <-ctx.Done():
				}
			}
		case request.TurnIndex() == 0 && request.HasTool("list_files"):
			reply.Calls = []script.Call{script.NewCall("list_files", script.Args{})}
		default:
			reply.Text = getSampleText(n, 600)
		}
		return reply
	}
}

func (b *bench) measureSquads(ctx context.Context) error {
	runIDs := make([]string, b.scaleCount(200, 2))
	return b.withModel(ctx, newStandardSquadModel(len(runIDs)), func(ctx context.Context, d *deployment) error {
		idle, err := d.readUsage()
		if err != nil {
			return err
		}
		start := time.Now()
		err = d.nodes[0].runWorkers(ctx, len(runIDs), func(_ context.Context, c *conn, i int) (err error) {
			runIDs[i], err = c.startRun("standard", "Weigh the costs and the risks")
			return err
		})
		if err != nil {
			return err
		}
		used, events, err := d.awaitSuccess(ctx, runIDs)
		if err != nil {
			return err
		}
		used = used.subtractUsage(idle)
		work, runs := sprintf("%d standard squads at once on a scripted model: ", len(runIDs)), float64(len(runIDs))
		b.addMeasurement(work+"succeeded", "runs", runs, atLeast(runs))
		b.addMeasurement(work+"time until the last ends", "s", time.Since(start).Seconds(), target{})
		b.addMeasurement(work+"size of a run", "events", float64(events)/runs, target{})
		b.addMeasurement(work+"server CPU per run", "ms", toMilliseconds(used.serverCPU)/runs, target{})
		b.addMeasurement(work+"Postgres CPU per run", "ms", toMilliseconds(used.postgresCPU)/runs, target{})
		b.addMeasurement(work+"peak memory per run", "KiB", used.memoryKiB/runs, target{})
		return nil
	})
}

// awaitSuccess returns the usage when the last run has done its planned work, with the most memory seen on the way.
func (d *deployment) awaitSuccess(ctx context.Context, runIDs []string) (used usage, events int, err error) {
	var peak float64
	err = d.nodes[0].withConnection(ctx, func(c *conn) error {
		for len(runIDs) > 0 {
			r, err := c.getRun(runIDs[0])
			switch {
			case err != nil:
				return err
			case r.status == "QUEUED" || r.status == "RUNNING":
				if err := sleepContext(ctx, 250*time.Millisecond); err != nil {
					return err
				}
			case r.status != "SUCCEEDED" || r.members != len(plannedSteps)+2 || r.toolCalls < len(plannedSteps):
				return fmt.Errorf("a run is %s with %d members and %d tool calls: %s", r.status, r.members, r.toolCalls, r.failure)
			default:
				runIDs, events = runIDs[1:], events+r.lastSeq
				if len(runIDs) > 0 {
					continue
				}
			}
			if used, err = d.readUsage(); err != nil {
				return err
			}
			peak = max(peak, used.memoryKiB)
		}
		return nil
	})
	used.memoryKiB = peak
	return used, events, err
}
