package adapter

import (
	"cmp"
	"strings"
	"time"

	"squadwatch/shared/event"
)

// An Outcome is the result that a run would have if the input ended at the current line.
type Outcome struct {
	// StatusChange has an empty Status during a turn.
	event.StatusChange
	Answer string
	// At is the time of the last line, if known.
	At time.Time
	// positionKey is the key of an explicit final status event, after which the input cannot continue.
	positionKey string
}

// outcomeKeyPrefix is the key prefix of the events that Outcome.Events returns.
const outcomeKeyPrefix = "outcome:"

// Events returns the events that give a run this outcome, or none if it has no status.
func (o Outcome) Events() []event.Event {
	if o.Status == "" {
		return nil
	}
	var events []event.Event
	if o.Answer != "" && o.Status.Ended() {
		events = append(events, event.Event{Key: outcomeKeyPrefix + "answer", At: o.At, Answer: &event.Answer{Text: o.Answer}})
	}
	// A run can be interrupted more than once.
	key := cmp.Or(o.positionKey, outcomeKeyPrefix+string(o.Status)+":"+o.At.Format(time.RFC3339Nano))
	events = append(events, event.Event{Key: key, At: o.At, Status: &o.StatusChange})
	for i := range events {
		TruncateToLimits(&events[i])
	}
	return events
}

// IsOutcome reports whether e is an inferred outcome event, which a longer input might not produce.
func IsOutcome(e *event.Event) bool { return strings.HasPrefix(e.Key, outcomeKeyPrefix) }
