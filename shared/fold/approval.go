package fold

import (
	"time"

	"squadwatch/shared/event"
)

// ApprovalStatus is the state of an approval request.
type ApprovalStatus string

// The states of an approval. ApprovalExpired means that its member or run ended first.
const (
	ApprovalPending  ApprovalStatus = "PENDING"
	ApprovalApproved ApprovalStatus = "APPROVED"
	ApprovalDenied   ApprovalStatus = "DENIED"
	ApprovalExpired  ApprovalStatus = "EXPIRED"
)

// An Approval is an approval request with its decision.
type Approval struct {
	event.Approval
	Status ApprovalStatus `json:"status"`
	// Decision is nil until a person decides.
	Decision    *event.Decision `json:"decision,omitzero"`
	RequestedAt time.Time       `json:"requestedAt,omitzero"`
	DecidedAt   time.Time       `json:"decidedAt,omitzero"`
}

// FindApproval returns the approval with the id, or nil.
func (r *Run) FindApproval(id string) *Approval {
	return findFirst(r.Approvals, func(a *Approval) bool { return a.ApprovalID == id })
}

// PendingApprovals returns the requests that wait for a person, oldest first.
func (r *Run) PendingApprovals() []*Approval {
	return filterSlice(r.Approvals, func(a *Approval) bool { return a.Status == ApprovalPending })
}

func (s *State) applyApproval(request *event.Approval) {
	if _, exists := s.approvalIndexes[request.ApprovalID]; exists {
		return
	}
	s.editMember(request.Actor)
	s.approvalIndexes[request.ApprovalID] = len(s.Run.Approvals)
	s.Run.Approvals = append(s.Run.Approvals, &Approval{Approval: *request, Status: ApprovalPending, RequestedAt: s.Run.eventTime})
}

func (s *State) applyDecision(decision *event.Decision) {
	i, exists := s.approvalIndexes[decision.ApprovalID]
	if !exists || s.Run.Approvals[i].Status != ApprovalPending {
		return
	}
	approval := copyOnWrite(s.Run.Approvals, i)
	approval.Status, approval.Decision, approval.DecidedAt = ApprovalDenied, decision, s.Run.eventTime
	if decision.Approved {
		approval.Status = ApprovalApproved
	}
}
