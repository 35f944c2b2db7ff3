package fold

import (
	"cmp"
	"strings"
	"time"

	"squadwatch/shared/event"
)

// ItemStatus says whether an item is finished, and how.
type ItemStatus string

// The states of an item.
const (
	ItemStreaming ItemStatus = "STREAMING"
	ItemDone      ItemStatus = "DONE"
	ItemError     ItemStatus = "ERROR"
	ItemDiscarded ItemStatus = "DISCARDED"
)

// An Item is one block of a member's work. Its key is constant, and it is never removed.
type Item struct {
	// Key is unique within the run.
	Key      string         `json:"key"`
	Role     string         `json:"role"`
	Member   string         `json:"member"`
	StepID   string         `json:"stepId"`
	Category event.Category `json:"category"`
	Status   ItemStatus     `json:"status"`
	Title    string         `json:"title,omitempty"`
	Text     string         `json:"text,omitempty"`
	Tool     *event.Tool    `json:"tool,omitzero"`

	FirstSeq int `json:"firstSeq"`
	LastSeq  int `json:"lastSeq"`
	// TextSeq is the seq of the last event that replaced Text. Later events have only appended to it.
	TextSeq int `json:"textSeq"`

	StartedAt time.Time `json:"startedAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`

	// textBuilder backs Text, so that an append takes amortized time proportional to the delta.
	textBuilder *strings.Builder
}

// TaskID returns the id of the background task whose output this item is, if it is one.
func (it *Item) TaskID() (id string, ok bool) { return event.ParseTaskStepID(it.StepID) }

func (s *State) applyDetail(d *event.Detail) {
	key, seq := d.ItemKey(), s.Run.Seq
	loaded := s.items[key]
	isNewItem := loaded == nil && (d.FirstSeq == 0 || d.FirstSeq == seq)
	s.updateCounters(d, key, isNewItem)

	var item *Item
	switch {
	case isNewItem:
		item = &Item{
			Key: key, Role: d.Role, Member: d.MemberID(), StepID: d.StepID, Category: d.Category,
			Status: ItemStreaming, FirstSeq: seq, TextSeq: seq, StartedAt: s.Run.eventTime,
		}
		s.items[key] = item
		s.changes = append(s.changes, Change{Item: item})
		s.trackOpenItem(item)
	case loaded != nil:
		item = s.editItem(loaded)
	default:
		return
	}
	item.LastSeq, item.UpdatedAt = seq, s.Run.eventTime
	item.Title = cmp.Or(d.Title, item.Title)
	if d.Content != nil {
		item.Text, item.TextSeq, item.textBuilder = *d.Content, seq, nil
	}
	item.appendText(d.Delta)
	if d.Tool != nil {
		item.Tool = mergeTool(item.Tool, d.Tool)
	}
	switch {
	case d.Discard:
		s.endItem(item, ItemDiscarded, event.ToolUnknown)
	case isFailure(d):
		s.endItem(item, ItemError, event.ToolFailed)
	case d.EndsItem():
		s.endItem(item, ItemDone, event.ToolSucceeded)
	case item.Status != ItemStreaming:
		s.endItem(item, item.Status, event.ToolUnknown)
	}
}

func isFailure(d *event.Detail) bool {
	return d.Failed || d.Tool != nil && (d.Tool.Status == event.ToolFailed || d.Tool.Status == event.ToolUnknown)
}

// editItem returns a mutable copy of loaded, which is made once for each Fold call.
func (s *State) editItem(loaded *Item) *Item {
	if loaded.LastSeq > s.baseSeq {
		return loaded
	}
	item := *loaded
	s.items[item.Key] = &item
	s.changes = append(s.changes, Change{Item: &item, Previous: loaded})
	return &item
}

func (it *Item) appendText(delta string) {
	if it.Text == "" || delta == "" {
		it.Text += delta
		return
	}
	if it.textBuilder == nil {
		it.textBuilder = new(strings.Builder)
		it.textBuilder.WriteString(it.Text)
	}
	it.textBuilder.WriteString(delta)
	it.Text = it.textBuilder.String()
}

func mergeTool(old, update *event.Tool) *event.Tool {
	merged := event.Tool{Status: event.ToolCalling}
	if old != nil {
		merged = *old
	}
	merged.Name = cmp.Or(update.Name, merged.Name)
	// A late report of the call's start does not undo its result.
	if update.Status != "" && update.Status != event.ToolCalling {
		merged.Status = update.Status
	}
	if update.Input != "" {
		merged.Input, merged.InputBytes = update.Input, cmp.Or(update.InputBytes, len(update.Input))
	}
	if update.Output != "" {
		merged.Output, merged.OutputBytes = update.Output, cmp.Or(update.OutputBytes, len(update.Output))
	}
	merged.DurationMs = cmp.Or(update.DurationMs, merged.DurationMs)
	merged.ExitCode = cmp.Or(update.ExitCode, merged.ExitCode)
	return &merged
}

// endItem finishes item with status. A tool call without a result gets fallbackToolStatus.
func (s *State) endItem(item *Item, status ItemStatus, fallbackToolStatus event.ToolStatus) {
	if item.Tool != nil && item.Tool.Status == event.ToolCalling {
		item.Tool = mergeTool(item.Tool, &event.Tool{Status: fallbackToolStatus})
	}
	if item.Tool != nil && item.Tool.Status == event.ToolFailed && status == ItemDone {
		status = ItemError
	}
	if item.Status != ItemDiscarded {
		item.Status = status
	}
	if item.EndedAt.IsZero() {
		item.EndedAt = s.Run.eventTime
	}
	s.untrackOpenItem(item)
}

// endItems ends the open items of step, as errors if asError is set.
func (s *State) endItems(step stepRef, asError bool) {
	status, fallbackToolStatus := ItemDone, event.ToolUnknown
	if asError {
		status, fallbackToolStatus = ItemError, event.ToolFailed
	}
	for key := range s.openItemKeys[step] {
		item := s.editItem(s.items[key])
		item.LastSeq = s.Run.Seq
		s.endItem(item, status, fallbackToolStatus)
	}
}

func (s *State) trackOpenItem(item *Item) {
	if item.Status != ItemStreaming {
		return
	}
	step := stepRef{item.Member, item.StepID}
	if s.openItemKeys[step] == nil {
		s.openItemKeys[step] = map[string]struct{}{}
	}
	s.openItemKeys[step][item.Key] = struct{}{}
}

func (s *State) untrackOpenItem(item *Item) {
	step := stepRef{item.Member, item.StepID}
	delete(s.openItemKeys[step], item.Key)
	if len(s.openItemKeys[step]) == 0 {
		delete(s.openItemKeys, step)
	}
}
