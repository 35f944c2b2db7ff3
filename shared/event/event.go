// Package event defines the events of a run's log. Its JSON form is the stored
// form, the payload of the runEvents subscription and a line of an export.
package event

import "time"

// Version is the format version stamped on every recorded event.
const Version = 1

// An Event is one entry in a run's log. Exactly one of its bodies is set; an
// event from a newer server may seem to have none, and readers skip it.
type Event struct {
	// Version, Seq and RecordedAt are assigned on commit, whatever a sender puts there.
	Version    int       `json:"v,omitzero"`
	Seq        int       `json:"seq,omitzero"`
	RecordedAt time.Time `json:"recordedAt,omitzero"`
	// At is when it happened. It defaults to RecordedAt.
	At time.Time `json:"at,omitzero"`
	// Key makes a retry safe: a run skips an event whose key it already has.
	Key string `json:"key,omitempty" redact:"id"`

	Detail   *Detail       `json:"detail,omitzero"`
	Phase    *Phase        `json:"phase,omitzero"`
	Summary  *Summary      `json:"summary,omitzero"`
	Step     *Step         `json:"step,omitzero"`
	Member   *Member       `json:"member,omitzero" redact:"id"`
	Stop     *Stop         `json:"stop,omitzero"`
	Usage    *Usage        `json:"usage,omitzero"`
	Task     *Task         `json:"task,omitzero"`
	Approval *Approval     `json:"approval,omitzero"`
	Decision *Decision     `json:"decision,omitzero"`
	Citation *Citation     `json:"citation,omitzero"`
	Answer   *Answer       `json:"answer,omitzero"`
	Run      *Run          `json:"run,omitzero"`
	Status   *StatusChange `json:"status,omitzero"`
}

// Kind names an event's body. It equals the body's JSON key.
type Kind string

// The kinds of event.
const (
	KindDetail   Kind = "detail"
	KindPhase    Kind = "phase"
	KindSummary  Kind = "summary"
	KindStep     Kind = "step"
	KindMember   Kind = "member"
	KindStop     Kind = "stop"
	KindUsage    Kind = "usage"
	KindTask     Kind = "task"
	KindApproval Kind = "approval"
	KindDecision Kind = "decision"
	KindCitation Kind = "citation"
	KindAnswer   Kind = "answer"
	KindRun      Kind = "run"
	KindStatus   Kind = "status"
)

// A body is the payload of an event.
type body interface {
	getKind() Kind
	validateFields(v *validator)
}

// findBody returns one of the event's bodies and the number of bodies that are set.
func (e *Event) findBody() (found body, count int) {
	countBody := func(set bool, b body) {
		if set {
			found = b
			count++
		}
	}
	countBody(e.Detail != nil, e.Detail)
	countBody(e.Phase != nil, e.Phase)
	countBody(e.Summary != nil, e.Summary)
	countBody(e.Step != nil, e.Step)
	countBody(e.Member != nil, e.Member)
	countBody(e.Stop != nil, e.Stop)
	countBody(e.Usage != nil, e.Usage)
	countBody(e.Task != nil, e.Task)
	countBody(e.Approval != nil, e.Approval)
	countBody(e.Decision != nil, e.Decision)
	countBody(e.Citation != nil, e.Citation)
	countBody(e.Answer != nil, e.Answer)
	countBody(e.Run != nil, e.Run)
	countBody(e.Status != nil, e.Status)
	return found, count
}

// Kind returns the event's kind, or "" for one this version does not know.
func (e *Event) Kind() Kind {
	if b, _ := e.findBody(); b != nil {
		return b.getKind()
	}
	return ""
}

// Actor returns the member the event is about. It is zero for events about the whole run.
func (e *Event) Actor() Actor {
	b, _ := e.findBody()
	if provider, ok := b.(interface{ getActor() Actor }); ok {
		return provider.getActor()
	}
	return Actor{}
}

// An Actor names a member of a run.
type Actor struct {
	Role string `json:"role" redact:"id"`
	// Member is the member's id. Empty means the role's first member, whose id is the role.
	Member string `json:"member,omitempty" redact:"id"`
}

// MemberID returns the id of the member.
func (a Actor) MemberID() string {
	if a.Member != "" {
		return a.Member
	}
	return a.Role
}

func (a Actor) getActor() Actor { return a }

// DeduplicationKey returns a key that every report of the same fact shares, whoever
// sends it, or "" for an event that may repeat. No sender's key can equal it.
func (e *Event) DeduplicationKey() string {
	const separator = "\x1f"
	switch {
	case e.Member != nil:
		return "member" + separator + e.Member.MemberID()
	case e.Stop != nil:
		return "stop" + separator + e.Stop.MemberID()
	case e.Usage != nil:
		return "usage" + separator + e.Usage.MemberID() + separator + e.Usage.CallID
	case e.Decision != nil:
		return "decision" + separator + e.Decision.ApprovalID
	default:
		return ""
	}
}
