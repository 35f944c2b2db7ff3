package runner

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// An eventRedactor encodes a runner's events as JSON with its secrets masked. Text that could be the start of a secret
// is buffered until the item's next event.
type eventRedactor struct {
	redactor *redact.Redactor
	pending  map[string]*pendingText
}

type pendingText struct {
	// item has only the identifying fields.
	item     event.Detail
	holdback redact.Holdback
	state    string
}

func newEventRedactor(redactor *redact.Redactor) *eventRedactor {
	return &eventRedactor{redactor: redactor, pending: map[string]*pendingText{}}
}

// redactEvent returns e encoded, preceded by the buffered text of the items that e ends.
func (r *eventRedactor) redactEvent(e event.Event) []jsontext.Value {
	var flushedEvents []jsontext.Value
	switch {
	case e.Detail != nil:
		e.Detail = r.redactDetail(*e.Detail)
	case e.Task != nil:
		task := *e.Task
		task.Command, e.Task = r.redactor.RedactText(task.Command), &task
		if task.Status != "" {
			output := event.NewTaskOutput(task.Actor, task.TaskID, "")
			flushedEvents = r.flushPending(func(d *event.Detail) bool { return *d == *output })
		}
	case e.Stop != nil:
		e.Stop = &event.Stop{Actor: e.Stop.Actor, Status: e.Stop.Status, Error: r.redactor.RedactText(e.Stop.Error)}
		flushedEvents = r.flushPending(func(d *event.Detail) bool { return d.Actor == e.Stop.Actor })
	}
	return append(flushedEvents, encodeEvent(e))
}

func (r *eventRedactor) redactDetail(d event.Detail) *event.Detail {
	key := d.ItemKey()
	pending := r.pending[key]
	if pending == nil || d.Content != nil {
		pending = &pendingText{item: event.Detail{Actor: d.Actor, Category: d.Category, StepID: d.StepID, ItemID: d.ItemID}}
	}
	if d.Content != nil {
		d.Content, d.Delta = new(""), *d.Content+d.Delta
	}
	text := pending.holdback.Push(r.redactor, d.Delta)
	if d.EndsItem() {
		text += pending.holdback.Flush()
	}
	d.Delta, pending.state = r.redactor.RedactDelta(pending.state, text, d.EndsItem())
	if r.pending[key] = pending; d.EndsItem() {
		delete(r.pending, key)
	}
	d.Title = r.redactor.RedactText(d.Title)
	if d.Tool != nil {
		tool := *d.Tool
		tool.Input, tool.Output, d.Tool = r.redactor.RedactText(tool.Input), r.redactor.RedactText(tool.Output), &tool
	}
	return &d
}

// flushPending returns events with the buffered text of the items for which hasEnded is true.
func (r *eventRedactor) flushPending(hasEnded func(*event.Detail) bool) []jsontext.Value {
	var events []jsontext.Value
	for key, pending := range r.pending {
		if !hasEnded(&pending.item) {
			continue
		}
		delete(r.pending, key)
		if pending.item.Delta, _ = r.redactor.RedactDelta(pending.state, pending.holdback.Flush(), true); pending.item.Delta != "" {
			events = append(events, encodeEvent(event.Event{Detail: &pending.item}))
		}
	}
	return events
}

func encodeEvent(e event.Event) jsontext.Value {
	encoded, _ := json.Marshal(e, jsonutil.Lenient) // A valid event always marshals.
	return encoded
}
