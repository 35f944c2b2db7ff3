package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// clockTick is the unit of processor time in /proc.
const clockTick = 10 * time.Millisecond

// A usage is what a deployment has used so far, or between two readings.
type usage struct {
	serverCPU, postgresCPU time.Duration
	// memoryKiB is the servers' resident memory without mapped files, such as the program itself.
	memoryKiB float64
}

func (u usage) subtractUsage(before usage) usage {
	return usage{u.serverCPU - before.serverCPU, u.postgresCPU - before.postgresCPU, u.memoryKiB - before.memoryKiB}
}

func (d *deployment) readUsage() (u usage, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return u, err
	}
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil {
			continue // It has ended, and its time has passed to its parent.
		}
		cpu := clockTick * time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime)
		switch {
		case stat.PID == d.postgresPID || stat.PPID == d.postgresPID:
			u.postgresCPU += cpu
		case slices.ContainsFunc(d.nodes, func(n *node) bool { return n.pid == stat.PID }):
			status, err := process.NewStatus()
			if err != nil {
				return u, err
			}
			u.serverCPU += cpu
			u.memoryKiB += float64(status.RssAnon) / 1024
		}
	}
	return u, nil
}

// measureUsage returns what was used while work ran.
func (d *deployment) measureUsage(work func() error) (usage, error) {
	before, err := d.readUsage()
	if err != nil {
		return usage{}, err
	}
	if err := work(); err != nil {
		return usage{}, err
	}
	after, err := d.readUsage()
	return after.subtractUsage(before), err
}

// waitUntilIdle waits until the servers and Postgres have finished their background work, such as indexing.
func (d *deployment) waitUntilIdle(ctx context.Context) error {
	// After a burst, the indexer may rest for 5 seconds.
	for quietSeconds := 0; quietSeconds < 6; quietSeconds++ {
		used, err := d.measureUsage(func() error { return sleepContext(ctx, time.Second) })
		if err != nil {
			return err
		}
		if used.serverCPU+used.postgresCPU > 100*time.Millisecond {
			quietSeconds = -1
		}
	}
	return nil
}

func sleepContext(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	processors, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores of %s", runtime.NumCPU(), processors[0].ModelName), nil
}
