package store

import (
	"errors"
	"slices"
	"time"
)

// errRunLocked is the interim result of a request whose run another transaction has locked. Append never returns it.
var errRunLocked = errors.New("another transaction holds the run's row lock")

// Most run locks are released within milliseconds; those of a paused node are held for seconds.
const (
	minLockRetryDelay = time.Millisecond
	maxLockRetryDelay = 25 * time.Millisecond
)

// deferredAppends holds a FIFO queue of requests for each locked run. The queues are
// polled, because a blocking lock request would occupy one connection per run.
type deferredAppends struct {
	queues     map[string][]*appendRequest
	retryDelay time.Duration
	// retryTimer is nil while no retry is scheduled.
	retryTimer <-chan time.Time
}

// enqueueBlocked queues the requests whose runs have a queue, and returns the others.
func (d *deferredAppends) enqueueBlocked(requests []*appendRequest) []*appendRequest {
	return slices.DeleteFunc(requests, func(request *appendRequest) bool {
		queue, blocked := d.queues[request.target.RunID]
		if blocked {
			d.queues[request.target.RunID] = append(queue, request)
		}
		return blocked
	})
}

// takeRetryGroup returns the first requests of each queue, up to maxGroupEntries per run.
// They stay queued until resolveGroup. Requests whose context has ended are discarded.
func (d *deferredAppends) takeRetryGroup() (group []*appendRequest) {
	d.retryTimer, d.retryDelay = nil, min(2*d.retryDelay, maxLockRetryDelay)
	for runID, queue := range d.queues {
		queue = slices.DeleteFunc(queue, func(request *appendRequest) bool { return request.ctx.Err() != nil })
		d.setQueue(runID, queue)
		for i, entryCount := 0, 0; i < len(queue) && entryCount < maxGroupEntries; i++ {
			queue[i].isRetry = true
			group, entryCount = append(group, queue[i]), entryCount+len(queue[i].entries)
		}
	}
	return group
}

// resolveGroup completes the requests that have a final result, and schedules a retry of the others.
func (d *deferredAppends) resolveGroup(group []*appendRequest) {
	for _, request := range group {
		runID := request.target.RunID
		switch locked := errors.Is(request.err, errRunLocked); {
		case locked && !request.isRetry:
			d.setQueue(runID, append(d.queues[runID], request))
			d.retryTimer, d.retryDelay = nil, minLockRetryDelay
		case !locked:
			if request.isRetry {
				d.setQueue(runID, slices.DeleteFunc(d.queues[runID], func(queued *appendRequest) bool { return queued == request }))
			}
			close(request.done)
		}
	}
	if d.retryTimer == nil && len(d.queues) > 0 {
		d.retryTimer = time.After(d.retryDelay)
	}
}

func (d *deferredAppends) setQueue(runID string, queue []*appendRequest) {
	if d.queues[runID] = queue; len(queue) == 0 {
		delete(d.queues, runID)
	}
}

// failAll completes every queued request with err.
func (d *deferredAppends) failAll(err error) {
	for _, queue := range d.queues {
		for _, request := range queue {
			request.err = err
			close(request.done)
		}
	}
}
