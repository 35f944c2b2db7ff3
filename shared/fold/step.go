package fold

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"squadwatch/shared/event"
)

// A Step is a piece of work given to a member. Its states are those of a member.
type Step struct {
	ID     string             `json:"id"`
	Member string             `json:"member"`
	Index  int                `json:"index,omitzero"`
	Title  string             `json:"title,omitempty"`
	Needs  []string           `json:"needs,omitempty"`
	Status event.MemberStatus `json:"status"`
	Error  string             `json:"error,omitempty"`
	// Summary is the step's conclusion, and File the workspace path of its whole output.
	Summary string `json:"summary,omitempty"`
	File    string `json:"file,omitempty"`

	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Ended reports whether the step has a final status.
func (s *Step) Ended() bool {
	return s.Status != event.MemberWaiting && s.Status != event.MemberWorking
}

// A Phase is an entry in the run's timeline.
type Phase struct {
	// Key is name#stepIndex@member.
	Key string `json:"key"`
	event.Phase
	Seq int       `json:"seq"`
	At  time.Time `json:"at,omitzero"`
}

// maxPhases is how many of the newest phases a Run keeps. The log has them all.
const maxPhases = 500

// CurrentStep returns the step a member is working on, or else its last that has begun, or nil.
func (r *Run) CurrentStep(member string) *Step {
	var latest *Step
	for _, step := range r.Steps {
		switch {
		case step.Member != member:
		case step.Status == event.MemberWorking:
			return step
		case step.Status != event.MemberWaiting:
			latest = step
		}
	}
	return latest
}

// editStep returns a mutable copy of the step with id, which it adds if it is new.
func (s *State) editStep(actor event.Actor, id string) *Step {
	ref := stepRef{actor.MemberID(), id}
	if i, exists := s.stepIndexes[ref]; exists {
		return copyOnWrite(s.Run.Steps, i)
	}
	step := &Step{ID: id, Member: ref.memberID, Status: event.MemberWaiting}
	s.stepIndexes[ref] = len(s.Run.Steps)
	s.Run.Steps = append(s.Run.Steps, step)
	return step
}

func (s *State) hasStepEnded(ref stepRef) bool {
	i, exists := s.stepIndexes[ref]
	return exists && s.Run.Steps[i].Ended()
}

func (s *State) applyStep(declaration *event.Step) {
	m, step := s.editMember(declaration.Actor), s.editStep(declaration.Actor, declaration.StepID)
	step.Index = cmp.Or(declaration.StepIndex, step.Index)
	step.Title = cmp.Or(declaration.Title, step.Title)
	step.Needs = declaration.Needs
	if m.Status == event.MemberDone && step.Status == event.MemberWaiting {
		m.stopWork(event.MemberWaiting, m.EndedAt)
	}
}

func (s *State) applySummary(summary *event.Summary) {
	s.editMember(summary.Actor)
	step := s.editStep(summary.Actor, summary.StepID)
	step.Summary, step.File = summary.Text, summary.File
}

func (s *State) applyPhase(p *event.Phase) {
	m, now := s.editMember(p.Actor), s.Run.eventTime
	s.Run.addPhase(p)
	if p.Name != event.StepExecuting && p.Name != event.StepCompleted && p.Name != event.StepFailed {
		return
	}
	step := s.editStep(p.Actor, cmp.Or(p.StepID, strconv.Itoa(p.StepIndex)))
	step.Index = cmp.Or(p.StepIndex, step.Index)
	if step.StartedAt.IsZero() {
		step.StartedAt = now
	}
	m.startWork(now)
	if p.Name == event.StepExecuting {
		step.Status, step.Error, step.EndedAt = event.MemberWorking, "", time.Time{}
		return
	}
	step.Status, step.EndedAt = event.MemberDone, now
	if p.Name == event.StepFailed {
		step.Status, step.Error, m.Error = event.MemberFailed, p.Message, p.Message
		m.Errors++
		m.ErrorMarks.addTime(now)
	}
	s.endItems(stepRef{m.ID, step.ID}, step.Status == event.MemberFailed)
	if status := s.Run.getMemberStatusAfter(step); status != event.MemberWorking {
		m.stopWork(status, now)
	}
}

// getMemberStatusAfter returns the status of a member that has just ended a step.
func (r *Run) getMemberStatusAfter(ended *Step) event.MemberStatus {
	status := ended.Status
	for _, step := range r.Steps {
		switch {
		case step.Member != ended.Member:
		case step.Status == event.MemberWorking:
			return event.MemberWorking
		case step.Status == event.MemberWaiting && status == event.MemberDone:
			status = event.MemberWaiting
		}
	}
	return status
}

func (r *Run) addPhase(p *event.Phase) {
	phase := &Phase{Key: p.Name + "#" + strconv.Itoa(p.StepIndex) + "@" + p.MemberID(), Phase: *p, Seq: r.Seq, At: r.eventTime}
	r.Phases = slices.DeleteFunc(r.Phases, func(old *Phase) bool { return old.Key == phase.Key })
	r.Phases = append(r.Phases[max(0, len(r.Phases)+1-maxPhases):], phase)
}

// endMemberWork ends the steps, items and approvals of the members that satisfy matches. Their tasks continue.
func (s *State) endMemberWork(matches func(member string) bool, memberStatus event.MemberStatus) {
	r := s.Run
	for i, step := range r.Steps {
		if step.Ended() || !matches(step.Member) {
			continue
		}
		ended := copyOnWrite(r.Steps, i)
		ended.Status, ended.EndedAt = memberStatus, r.eventTime
		if step.Status == event.MemberWaiting {
			ended.Status = event.MemberStopped
		}
	}
	for step := range s.openItemKeys {
		if _, isTask := event.ParseTaskStepID(step.stepID); !isTask && matches(step.memberID) {
			s.endItems(step, memberStatus != event.MemberDone)
		}
	}
	for i, approval := range r.Approvals {
		if approval.Status == ApprovalPending && matches(approval.MemberID()) {
			copyOnWrite(r.Approvals, i).Status = ApprovalExpired
		}
	}
}
