package fold

import (
	"time"

	"squadwatch/shared/event"
)

const (
	// maxLiveDelay is the largest difference between At and RecordedAt for an event that is reported live.
	maxLiveDelay = 10 * time.Second
	// backfillTimeout is how long after BackfilledAt an invalid At is attributed to the backfill.
	// Without it, a reporter whose clock is ahead would stop the run's clock permanently.
	backfillTimeout = time.Minute
)

// A Clock puts a run's events on one time axis. A log mixes two time sources: the
// reporter's, in events sent with At, and the server's, where At defaulted to RecordedAt.
type Clock struct {
	StartedAt time.Time `json:"startedAt,omitzero"`
	// UpdatedAt is the latest event time. It decreases only while Provisional is set.
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	// Provisional is set until the first work event. Until then, an event with an earlier
	// At resets UpdatedAt, because a run may be opened after the work that it reports.
	Provisional bool `json:"provisional,omitzero"`
	// BackfilledAt is the RecordedAt of the event that set UpdatedAt, if it was
	// recorded more than maxLiveDelay after its At. Otherwise it is zero.
	BackfilledAt time.Time `json:"backfilledAt,omitzero"`
}

// IsBackfilling reports whether the run's events arrive more than maxLiveDelay after they happened.
func (c *Clock) IsBackfilling() bool { return !c.BackfilledAt.IsZero() }

// resolveTime returns e.At, with two exceptions. An At after RecordedAt or before event.MinTime
// is replaced by RecordedAt. During a backfill, such an event gets UpdatedAt instead, and so
// does an event without work, such as the final status, whose At is the server's default.
func (c *Clock) resolveTime(e *event.Event) time.Time {
	if e.RecordedAt.IsZero() {
		return e.At
	}
	skew := e.At.Sub(e.RecordedAt)
	switch {
	case skew > maxLiveDelay || e.At.Before(event.MinTime):
		if c.IsBackfilling() && e.RecordedAt.Sub(c.BackfilledAt) <= backfillTimeout {
			return c.UpdatedAt
		}
		return e.RecordedAt
	case skew > 0:
		return e.RecordedAt
	case skew == 0 && c.IsBackfilling() && !isWork(e):
		return c.UpdatedAt
	default:
		return e.At
	}
}

// Advance applies the log's next event and returns its time on the run's axis.
func (c *Clock) Advance(e *event.Event) time.Time {
	eventTime := c.resolveTime(e)
	if !eventTime.IsZero() {
		c.Provisional = c.Provisional || c.StartedAt.IsZero()
		if c.StartedAt.IsZero() || eventTime.Before(c.StartedAt) {
			c.StartedAt = eventTime
		}
		if eventTime.After(c.UpdatedAt) || c.Provisional && (eventTime.Before(c.UpdatedAt) || isWork(e)) {
			c.UpdatedAt, c.BackfilledAt = eventTime, time.Time{}
			// The At of a run event says when the run began, not how late its reporter is.
			if e.Run == nil && e.RecordedAt.Sub(eventTime) > maxLiveDelay {
				c.BackfilledAt = e.RecordedAt
			}
		}
	}
	c.Provisional = c.Provisional && !isWork(e)
	if e.Status != nil && e.Status.Status.Ended() {
		c.Provisional, c.BackfilledAt = false, time.Time{}
	}
	return eventTime
}

// isWork reports whether e is a member's activity, as opposed to a description or a result.
func isWork(e *event.Event) bool {
	return e.Detail != nil || e.Phase != nil || e.Task != nil || e.Approval != nil || e.Decision != nil
}
