// Package replay holds the playback state of the run page. It does not use the DOM.
package replay

import (
	"context"
	"time"

	"squadwatch/shared/event"
)

// A Player is the position, speed and event queue of a replay. The zero value is paused at speed 1.
type Player struct {
	// Cursor is the playback time. It is zero when that equals the time of the visible event.
	Cursor time.Time
	// SeekTarget is the time of a pending seek, or zero.
	SeekTarget time.Time
	// Queue holds the events after the replay position.
	Queue []event.Event
	// SpeedExponent is the base-2 logarithm of Speed.
	SpeedExponent int

	generation     int
	cancelPlayback context.CancelFunc
}

// IsPlaying reports whether playback is active.
func (p *Player) IsPlaying() bool { return p.cancelPlayback != nil }

// Speed returns the playback rate as a multiple of wall-clock time.
func (p *Player) Speed() int { return 1 << p.SpeedExponent }

// Generation returns a counter that ResetPlayback increments, so that callers can discard stale responses.
func (p *Player) Generation() int { return p.generation }

// StartPlayback returns a child of parent that PausePlayback cancels.
func (p *Player) StartPlayback(parent context.Context) (ctx context.Context) {
	ctx, p.cancelPlayback = context.WithCancel(parent)
	return ctx
}

// PausePlayback cancels playback and keeps Cursor and Queue.
func (p *Player) PausePlayback() {
	if p.IsPlaying() {
		p.cancelPlayback()
		p.cancelPlayback = nil
	}
}

// ResetPlayback pauses playback and clears Cursor, SeekTarget and Queue.
func (p *Player) ResetPlayback() {
	p.PausePlayback()
	p.Cursor, p.SeekTarget, p.Queue = time.Time{}, time.Time{}, nil
	p.generation++
}
