package runpage

import (
	"cmp"
	"slices"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
)

// playbackController seeks, steps and plays the replay.
type playbackController struct {
	state    *pageState
	scroller interface{ resumeAllPanes() }
	loader   interface {
		isBusy() bool
		loadPlaybackQueue()
	}
}

const (
	frameInterval = 60 * time.Millisecond
	// maxEventDelay is the maximum wall-clock delay between two events during playback.
	maxEventDelay = time.Second
	// speedCount is the number of playback speeds: 1, 2, 4, 8 and 16.
	speedCount = 5
)

func (c *playbackController) getCursorTime() time.Time {
	switch {
	case !c.state.player.Cursor.IsZero():
		return c.state.player.Cursor
	case c.isBeforeFirstWork(c.state.visibleModel.Run().Clock):
		return c.state.liveModel.Run().StartedAt
	default:
		return c.state.getDisplayTime()
	}
}

// isBeforeFirstWork reports whether clock precedes work that the run has since recorded. Such a
// state is replayed at the run's start, because its own time may be later than all of that work.
func (c *playbackController) isBeforeFirstWork(clock fold.Clock) bool {
	return clock.Provisional && !c.state.liveModel.Run().Provisional
}

// advanceClock applies e to clock and returns the cursor time at which e is due.
func (c *playbackController) advanceClock(clock *fold.Clock, e *event.Event) time.Time {
	clock.Advance(e)
	if c.isBeforeFirstWork(*clock) {
		return c.state.liveModel.Run().StartedAt
	}
	return clock.UpdatedAt
}

func (c *playbackController) exitReplay() {
	c.state.player.ResetPlayback()
	c.state.location.Seq = 0
	c.scroller.resumeAllPanes()
	c.state.selectLocalModel()
}

func (c *playbackController) seekToTime(seekTime time.Time) {
	c.state.player.PausePlayback()
	c.state.player.Cursor, c.state.player.SeekTarget = seekTime, seekTime
}

// stepEvent moves the replay position by offset events, which can share one timestamp.
func (c *playbackController) stepEvent(offset int) {
	c.seekToEvent(cmp.Or(c.state.location.Seq, c.state.liveModel.Run().Seq) + offset)
}

func (c *playbackController) seekToEvent(seq int) {
	if seq >= c.state.liveModel.Run().Seq {
		c.exitReplay()
		return
	}
	c.state.player.ResetPlayback()
	c.state.location.Seq = max(1, seq)
}

// togglePlayback pauses playback, or starts it at the replay position, or at seq 1 if the page is live.
func (c *playbackController) togglePlayback() {
	if c.state.player.IsPlaying() || c.state.env.IsOfflineCopy {
		c.state.player.PausePlayback()
		return
	}
	if !c.state.isReplaying() {
		c.state.location.Seq = 1
	}
	c.scroller.resumeAllPanes()
	playbackContext := c.state.player.StartPlayback(c.state.mountContext)
	lastTickAt := time.Now()
	components.StartTicker(playbackContext, frameInterval, func() {
		elapsed := min(time.Since(lastTickAt), maxEventDelay)
		lastTickAt = time.Now()
		c.state.dispatchUpdate(func() { c.advancePlayback(elapsed) })
	})
}

// advancePlayback applies the queued events that are due after elapsed wall-clock time.
func (c *playbackController) advancePlayback(elapsed time.Duration) {
	switch {
	case !c.state.player.IsPlaying() || c.loader.isBusy() || !c.state.player.SeekTarget.IsZero() || c.state.visibleSeq != c.state.location.Seq:
		return
	case c.state.visibleSeq == 0 || c.state.visibleSeq >= c.state.liveModel.Run().Seq:
		c.exitReplay()
		return
	case len(c.state.player.Queue) == 0:
		c.loader.loadPlaybackQueue()
		return
	}
	speed := time.Duration(c.state.player.Speed())
	c.state.player.Cursor = c.getCursorTime().Add(elapsed * speed)
	clock := c.state.visibleModel.Run().Clock
	if earliestCursor := c.advanceClock(new(clock), &c.state.player.Queue[0]).Add(-maxEventDelay * speed); c.state.player.Cursor.Before(earliestCursor) {
		c.state.player.Cursor = earliestCursor
	}
	dueCount := slices.IndexFunc(c.state.player.Queue, func(e event.Event) bool { return c.advanceClock(&clock, &e).After(c.state.player.Cursor) })
	if dueCount < 0 {
		dueCount = len(c.state.player.Queue)
	}
	if isUntimed(c.state.liveModel.Run()) {
		dueCount = min(dueCount, c.state.player.Speed())
	}
	c.state.visibleModel.ApplyEvents(c.state.player.Queue[:dueCount])
	c.state.player.Queue, c.state.visibleSeq, c.state.location.Seq = c.state.player.Queue[dueCount:], c.state.visibleModel.Run().Seq, c.state.visibleModel.Run().Seq
}
