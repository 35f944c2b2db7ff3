package fold

import (
	"cmp"
	"slices"
	"time"

	"squadwatch/shared/event"
)

// A Run is everything folded from a log except its items.
type Run struct {
	ID string `json:"id"`
	// Seq is the last event folded in.
	Seq int `json:"seq"`
	event.Run
	Status event.RunStatus `json:"status"`
	Error  string          `json:"error,omitempty"`
	Limit  event.Limit     `json:"limit,omitempty"`
	// Output is the final answer.
	Output string `json:"output,omitempty"`

	Clock
	EndedAt time.Time `json:"endedAt,omitzero"`

	// ToolCalls and Thoughts leave out discarded items. They and Usage cover every member.
	ToolCalls int   `json:"toolCalls,omitzero"`
	Thoughts  int   `json:"thoughts,omitzero"`
	Usage     Usage `json:"usage,omitzero"`

	Members   []*Member         `json:"members,omitempty"`
	Steps     []*Step           `json:"steps,omitempty"`
	Phases    []*Phase          `json:"phases,omitempty"`
	Tasks     []*Task           `json:"tasks,omitempty"`
	Approvals []*Approval       `json:"approvals,omitempty"`
	Citations []*event.Citation `json:"citations,omitempty"`

	// eventTime is the time of the event being folded.
	eventTime time.Time
}

func (r *Run) clone() *Run {
	c := *r
	c.Members = slices.Clone(r.Members)
	c.Steps = slices.Clone(r.Steps)
	c.Phases = slices.Clone(r.Phases)
	c.Tasks = slices.Clone(r.Tasks)
	c.Approvals = slices.Clone(r.Approvals)
	c.Citations = slices.Clip(r.Citations)
	return &c
}

func (r *Run) advanceClock(seq int, e *event.Event) {
	r.Seq, r.eventTime = seq, r.Advance(e)
	r.Status = r.Status.ApplyEvent(e)
}

func (r *Run) applyDescription(d *event.Run) {
	r.Title = cmp.Or(d.Title, r.Title)
	r.Task = cmp.Or(d.Task, r.Task)
	r.Squad = cmp.Or(d.Squad, r.Squad)
	r.RerunOf = cmp.Or(d.RerunOf, r.RerunOf)
	r.Scripted = r.Scripted || d.Scripted
	r.Repository = r.Repository || d.Repository
}

func (r *Run) applyAnswer(a *event.Answer) {
	if !a.Append {
		r.Output = ""
	}
	r.Output += a.Text
}

// applyStatus ends every member, step, task and item if change has a final status.
func (s *State) applyStatus(change *event.StatusChange) {
	if !change.Status.Ended() {
		return
	}
	r := s.Run
	r.Error, r.Limit, r.EndedAt = change.Error, change.Limit, r.UpdatedAt
	memberStatus := event.MemberStopped
	switch change.Status {
	case event.Succeeded:
		memberStatus = event.MemberDone
	case event.Failed:
		memberStatus = event.MemberFailed
	default:
	}
	for _, m := range r.Members {
		switch {
		case m.Status == event.MemberWaiting && memberStatus == event.MemberFailed:
			s.editMember(m.Actor()).stopWork(event.MemberStopped, r.eventTime)
		case m.Status == event.MemberWaiting || m.Status == event.MemberWorking:
			s.editMember(m.Actor()).stopWork(memberStatus, r.eventTime)
		}
	}
	s.endMemberWork(func(string) bool { return true }, memberStatus)
	for i, task := range r.Tasks {
		if task.Status == event.TaskRunning {
			s.endTask(copyOnWrite(r.Tasks, i), event.TaskLost)
		}
	}
	for step := range s.openItemKeys {
		s.endItems(step, false)
	}
}

// Elapsed returns how long the run has taken by now, or took if it has ended.
func (r *Run) Elapsed(now time.Time) time.Duration {
	return getElapsedTime(r.StartedAt, r.EndedAt, now)
}

func getElapsedTime(start, end, now time.Time) time.Duration {
	if start.IsZero() {
		return 0
	}
	if end.IsZero() {
		end = now
	}
	return max(0, end.Sub(start))
}

func findFirst[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}

func filterSlice[T any](list []*T, match func(*T) bool) []*T {
	var matches []*T
	for _, value := range list {
		if match(value) {
			matches = append(matches, value)
		}
	}
	return matches
}
