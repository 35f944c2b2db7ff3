package fold

import (
	"cmp"
	"slices"
	"time"

	"squadwatch/shared/event"
)

// A Member is one agent in a run.
type Member struct {
	ID               string       `json:"id"`
	Role             string       `json:"role"`
	Name             string       `json:"name"`
	Responsibilities string       `json:"responsibilities,omitempty"`
	Source           event.Source `json:"source"`
	Model            string       `json:"model,omitempty"`
	// Parent may name a member that has not appeared yet. It never forms a cycle.
	Parent string `json:"parent,omitempty"`
	// CallKey is the key of the parent's tool call that is this member's card.
	CallKey string `json:"callKey,omitempty"`

	Status event.MemberStatus `json:"status"`
	Error  string             `json:"error,omitempty"`
	// HasStopEvent is set by a stop event, after which Status is constant.
	HasStopEvent bool     `json:"final,omitzero"`
	Activity     Activity `json:"activity,omitzero"`

	// These are the member's own, without its descendants'.
	ToolCalls int   `json:"toolCalls,omitzero"`
	Thoughts  int   `json:"thoughts,omitzero"`
	Errors    int   `json:"errors,omitzero"`
	Usage     Usage `json:"usage,omitzero"`
	// ToolMarks and ErrorMarks are the waterfall's samples of tool call and error times.
	ToolMarks  Marks `json:"toolMarks,omitzero"`
	ErrorMarks Marks `json:"errorMarks,omitzero"`

	StartedAt    time.Time `json:"startedAt,omitzero"`
	LastOutputAt time.Time `json:"lastOutputAt,omitzero"`
	EndedAt      time.Time `json:"endedAt,omitzero"`
	// LastSeq is the last event that changed the member.
	LastSeq int `json:"lastSeq"`
}

// Actor returns the member as events name it.
func (m *Member) Actor() event.Actor { return event.Actor{Role: m.Role, Member: m.ID} }

// Elapsed returns the time from the member's first work until its end, or until now.
func (m *Member) Elapsed(now time.Time) time.Duration {
	return getElapsedTime(m.StartedAt, m.EndedAt, now)
}

// FindMember returns the member with the id, or nil.
func (r *Run) FindMember(id string) *Member {
	return findFirst(r.Members, func(m *Member) bool { return m.ID == id })
}

// CurrentMember returns the working member with the newest output, or else the
// member that worked last. It is nil for a run without members.
func (r *Run) CurrentMember() *Member {
	candidates := filterSlice(r.Members, func(m *Member) bool { return m.Status == event.MemberWorking })
	if len(candidates) == 0 {
		candidates = r.Members
	}
	if len(candidates) == 0 {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *Member) int {
		return cmp.Or(a.LastOutputAt.Compare(b.LastOutputAt), cmp.Compare(a.Activity.Seq, b.Activity.Seq))
	})
}

// editMember returns a mutable copy of actor's member, which it adds if it is new.
func (s *State) editMember(actor event.Actor) *Member {
	r := s.Run
	i, exists := s.memberIndexes[actor.MemberID()]
	if !exists {
		i = len(r.Members)
		s.memberIndexes[actor.MemberID()] = i
		r.Members = append(r.Members, &Member{
			ID: actor.MemberID(), Role: actor.Role, Name: actor.Role,
			Source: event.SourceExternal, Status: event.MemberWaiting, LastSeq: r.Seq,
		})
	}
	m := r.Members[i]
	if m.LastSeq <= s.baseSeq {
		m = copyOnWrite(r.Members, i)
	}
	m.LastSeq = r.Seq
	return m
}

func (s *State) applyMember(description *event.Member) {
	m := s.editMember(description.Actor)
	m.Name = cmp.Or(description.Name, m.Name)
	m.Responsibilities = cmp.Or(description.Responsibilities, m.Responsibilities)
	m.Source = cmp.Or(description.Source, m.Source)
	m.Model = cmp.Or(description.Model, m.Model)
	if description.Parent == "" || s.isDescendant(description.Parent, m.ID) {
		return
	}
	m.Parent = description.Parent
	if description.Call != nil {
		m.CallKey = description.Call.Key(m.Parent)
	}
	// A sub-agent exists because it has been given work.
	if m.Status == event.MemberWaiting {
		m.startWork(s.Run.eventTime)
	}
}

// isDescendant reports whether id is ancestor or one of its descendants.
func (s *State) isDescendant(id, ancestor string) bool {
	for id != ancestor {
		i, exists := s.memberIndexes[id]
		if !exists {
			return false
		}
		id = s.Run.Members[i].Parent
	}
	return true
}

func (s *State) applyStop(stop *event.Stop) {
	m := s.editMember(stop.Actor)
	if m.HasStopEvent {
		return
	}
	m.stopWork(stop.Status, s.Run.eventTime)
	m.HasStopEvent, m.Error = true, cmp.Or(stop.Error, m.Error)
	s.endMemberWork(func(member string) bool { return member == m.ID }, stop.Status)
}

func (m *Member) startWork(now time.Time) {
	if m.StartedAt.IsZero() || !now.IsZero() && now.Before(m.StartedAt) {
		m.StartedAt = now
	}
	if !m.HasStopEvent {
		m.Status, m.Error, m.EndedAt = event.MemberWorking, "", time.Time{}
	}
}

// stopWork sets status and the end time and clears the activity, unless the member has stopped.
func (m *Member) stopWork(status event.MemberStatus, now time.Time) {
	if !m.HasStopEvent {
		m.Status, m.EndedAt, m.Activity = status, now, Activity{Seq: m.Activity.Seq}
	}
}
