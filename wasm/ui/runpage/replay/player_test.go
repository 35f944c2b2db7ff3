package replay

import (
	"testing"
	"time"

	"squadwatch/shared/event"
)

func TestPauseKeepsThePositionAndResetClearsIt(t *testing.T) {
	p := Player{Cursor: time.Unix(1, 0), SeekTarget: time.Unix(2, 0), Queue: make([]event.Event, 1)}
	ctx := p.StartPlayback(t.Context())
	if !p.IsPlaying() {
		t.Error("IsPlaying() = false after StartPlayback")
	}
	p.PausePlayback()
	if p.IsPlaying() || ctx.Err() == nil || p.Cursor.IsZero() || len(p.Queue) != 1 || p.Generation() != 0 {
		t.Errorf("after PausePlayback: player = %+v, ctx.Err() = %v", p, ctx.Err())
	}
	p.ResetPlayback()
	if !p.Cursor.IsZero() || !p.SeekTarget.IsZero() || p.Queue != nil || p.Generation() != 1 {
		t.Errorf("after ResetPlayback: player = %+v", p)
	}
}
