package components

import (
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
)

// A Tone is the CSS class of a semantic color.
type Tone string

// The tones.
const (
	ToneMuted   Tone = "tone-muted"
	ToneAccent  Tone = "tone-accent"
	ToneSuccess Tone = "tone-success"
	ToneWarning Tone = "tone-warning"
	ToneError   Tone = "tone-danger"
)

// A Status is a state, shown by an icon and a label and never by color alone.
type Status struct {
	Icon  Icon
	Tone  Tone
	Label string
}

// Badge draws the icon and the word.
func (s Status) Badge() app.HTMLSpan {
	return app.Span().Class("badge", string(s.Tone)).Body(s.Icon.UI(), app.Span().Text(s.Label))
}

// IconBadge draws the icon, with the word as its label.
func (s Status) IconBadge() app.HTMLSpan {
	return app.Span().Class("badge", string(s.Tone)).Role("img").Aria("label", s.Label).Attr("title", s.Label).Body(s.Icon.UI())
}

// RunStatus describes a run's status.
func (l Lang) RunStatus(status event.RunStatus) Status {
	switch status {
	case event.Queued:
		return Status{IconWaiting, ToneMuted, l.T("queued")}
	case event.Running:
		return Status{IconSpinner, ToneAccent, l.T("running")}
	case event.Interrupted:
		return Status{IconPaused, ToneWarning, l.T("interrupted")}
	case event.Succeeded:
		return Status{IconDone, ToneSuccess, l.T("succeeded")}
	case event.Failed:
		return Status{IconFailed, ToneError, l.T("failed")}
	case event.Cancelled:
		return Status{IconStopped, ToneMuted, l.T("cancelled")}
	default:
		return Status{IconDot, ToneMuted, string(status)}
	}
}

// GetDisplayTime returns the time up to which a run's duration is counted: lastEvent if it has ended or is interrupted, else now.
func GetDisplayTime(status event.RunStatus, lastEvent, now time.Time) time.Time {
	if status.Ended() || status == event.Interrupted || now.Before(lastEvent) {
		return lastEvent
	}
	return now
}

// MemberStatus describes the status of a member or a step.
func (l Lang) MemberStatus(status event.MemberStatus) Status {
	switch status {
	case event.MemberWaiting:
		return Status{IconWaiting, ToneMuted, l.T("waiting")}
	case event.MemberWorking:
		return Status{IconSpinner, ToneAccent, l.T("working")}
	case event.MemberDone:
		return Status{IconDone, ToneSuccess, l.T("done")}
	case event.MemberFailed:
		return Status{IconFailed, ToneError, l.T("failed")}
	case event.MemberStopped:
		return Status{IconStopped, ToneMuted, l.T("stopped")}
	default:
		return Status{IconDot, ToneMuted, string(status)}
	}
}

// RunState describes a run in a list, where waiting for a person matters more than its status.
func (l Lang) RunState(status event.RunStatus, pendingApprovals int) Status {
	if pendingApprovals > 0 {
		return Status{IconShield, ToneWarning, l.T("needs approval")}
	}
	return l.RunStatus(status)
}
