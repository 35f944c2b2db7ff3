package fold

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
	"squadwatch/shared/textutil"
)

// An Activity is what a member is doing right now. Key is empty between items.
type Activity struct {
	// Role is the item's role. It equals the member's, unless the reporter assigned the member several.
	Role     string         `json:"role,omitempty"`
	Key      string         `json:"key,omitempty"`
	Category event.Category `json:"category,omitempty"`
	Tool     string         `json:"tool,omitempty"`
	Argument string         `json:"argument,omitempty"`
	// Seq is the seq of the member's latest detail.
	Seq int `json:"seq,omitzero"`
}

// updateCounters updates the counters and activity of d's member and of the run. It reads
// no item, so the result does not depend on which items are loaded.
func (s *State) updateCounters(d *event.Detail, key string, isNewItem bool) {
	if taskID, isOutput := event.ParseTaskStepID(d.StepID); isOutput {
		s.countTaskOutput(taskID, d)
		return
	}
	r, m := s.Run, s.editMember(d.Actor)
	if isNewItem && !s.hasStepEnded(stepRef{m.ID, d.StepID}) {
		m.startWork(r.eventTime)
	}
	if r.eventTime.After(m.LastOutputAt) {
		m.LastOutputAt = r.eventTime
	}

	count := 0
	if isNewItem {
		count++
	}
	if d.Discard {
		count--
	}
	switch d.Category {
	case event.ToolCall:
		m.ToolCalls += count
		r.ToolCalls += count
		if isNewItem {
			m.ToolMarks.addTime(r.eventTime)
		}
	case event.Thought:
		m.Thoughts += count
		r.Thoughts += count
	default:
	}
	if isFailure(d) {
		m.Errors++
		m.ErrorMarks.addTime(r.eventTime)
	}
	m.updateActivity(d, key)
	m.Activity.Seq = r.Seq
}

func (m *Member) updateActivity(d *event.Detail, key string) {
	if d.EndsItem() && m.Activity.Key == key {
		m.Activity = Activity{}
	}
	if d.EndsItem() || d.Category == event.Log || m.Status != event.MemberWorking {
		return
	}
	if m.Activity.Key != key {
		m.Activity = Activity{Key: key, Category: d.Category, Role: d.Role}
	}
	if d.Tool != nil {
		m.Activity.Tool = cmp.Or(d.Tool.Name, m.Activity.Tool)
		m.Activity.Argument = cmp.Or(GetMainArgument(d.Tool.Input), m.Activity.Argument)
	}
}

// priorityArgumentNames lists the argument names that best identify a call, in order of priority.
var priorityArgumentNames = []string{"command", "cmd", "query", "pattern", "url", "path", "file_path", "description", "name", "task"}

const maxArgumentLength = 120

// GetMainArgument returns a short line that identifies a tool call, given its
// JSON arguments in input, which may be truncated or still streaming.
func GetMainArgument(input string) string {
	decoder := jsontext.NewDecoder(strings.NewReader(input), jsonutil.Lenient)
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return ""
	}
	bestValue, bestRank := "", len(priorityArgumentNames)+1
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil {
			break
		}
		rank := slices.Index(priorityArgumentNames, name.String())
		raw, err := decoder.ReadValue()
		if err != nil {
			break
		}
		if rank < 0 {
			rank = len(priorityArgumentNames)
		}
		var value string
		if rank < bestRank && json.Unmarshal(raw, &value, jsonutil.Lenient) == nil && value != "" {
			bestValue, bestRank = value, rank
		}
	}
	return textutil.FormatPreview(bestValue, maxArgumentLength)
}

const maxMarks = 64

// Marks is a uniform sample of at most maxMarks timestamps.
type Marks struct {
	Times []time.Time `json:"at,omitempty"`
	// Count is the number of timestamps added. Times has every (1<<SampleShift)th.
	Count       int `json:"count,omitzero"`
	SampleShift int `json:"thinned,omitzero"`
}

func (m *Marks) addTime(timestamp time.Time) {
	sampled := m.Count%(1<<m.SampleShift) == 0
	m.Count++
	if !sampled {
		return
	}
	if len(m.Times) == maxMarks {
		downsampled := make([]time.Time, maxMarks/2)
		for i := range downsampled {
			downsampled[i] = m.Times[2*i]
		}
		m.Times = downsampled
		m.SampleShift++
	}
	m.Times = append(slices.Clip(m.Times), timestamp)
}
