package worker

import (
	"context"
	"errors"
	"sync"

	"squadwatch/shared/fold"
)

var errMemberStopped = errors.New("stopped by a person")

// activeMembers tracks the running members of one attempt. Its zero value is ready for use.
type activeMembers struct {
	mu      sync.Mutex
	handles map[string]*memberHandle
	// run is the latest state from reconcileRun, or nil.
	run *fold.Run
	// suspendedApprovalIDs lists the approvals for which members have suspended.
	suspendedApprovalIDs []string
	// changed is closed when run changes, or when a member starts waiting or is unregistered. It is nil without waiters.
	changed chan struct{}
}

type memberHandle struct {
	cancel context.CancelCauseFunc
	// waitCount counts the approvals and sub-agents that it is waiting for.
	waitCount int
}

// registerMember tracks the member id until unregister is called. The returned context is cancelled if the member is
// stopped.
func (c *activeMembers) registerMember(ctx context.Context, id string) (_ context.Context, unregister func()) {
	ctx, stop := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handles == nil {
		c.handles = map[string]*memberHandle{}
	}
	c.handles[id] = &memberHandle{cancel: stop}
	return ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.handles, id)
		c.signalChange()
		stop(nil)
	}
}

// markWaiting increments the waitCount of the member id until resume is called.
func (c *activeMembers) markWaiting(id string) (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	handle := c.handles[id]
	handle.waitCount++
	c.signalChange()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		handle.waitCount--
	}
}

// applyRunState cancels the members that run marks as stopped, and publishes its decisions.
func (c *activeMembers) applyRunState(run *fold.Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.run = run
	c.signalChange()
	for _, m := range run.Members {
		if handle := c.handles[m.ID]; handle != nil && m.HasStopEvent {
			handle.cancel(errMemberStopped)
		}
	}
}

// signalChange wakes the callers of checkApproval. The caller must hold c.mu.
func (c *activeMembers) signalChange() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// checkApproval returns the approval with approvalID if it has been decided. Otherwise suspend is true if maySuspend
// is and every member is waiting, and changed is closed when a later call could give another result.
func (c *activeMembers) checkApproval(approvalID string, maySuspend bool) (resolvedApproval *fold.Approval, suspend bool, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.run != nil {
		if approval := c.run.FindApproval(approvalID); approval != nil && approval.Decision != nil {
			return approval, false, nil
		}
	}
	suspend = maySuspend
	for _, handle := range c.handles {
		suspend = suspend && handle.waitCount > 0
	}
	if suspend {
		c.suspendedApprovalIDs = append(c.suspendedApprovalIDs, approvalID)
	}
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return nil, suspend, c.changed
}
