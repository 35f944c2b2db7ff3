package state

import (
	"slices"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// IsSameApprovalKind reports whether a and b have the same tool and reason, so that one ForRun decision covers both.
func IsSameApprovalKind(a, b event.Approval) bool { return a.Tool == b.Tool && a.Why == b.Why }

// maxAutoApprovedInputBytes bounds Approval.Input in bytes for requests that no person has to read, since the run's state
// holds every approval. Longer input is omitted; the tool call that Approval.Call refers to has it.
const maxAutoApprovedInputBytes = 4 << 10

// RecordApproval appends request unless the run has it, and returns its decision, or nil if there is none yet.
// If an earlier ForRun decision covers request, it appends an approving decision too.
func RecordApproval(tx *recorder.Tx, run *fold.Run, request event.Approval) (*event.Decision, error) {
	if recorded := run.FindApproval(request.ApprovalID); recorded != nil {
		return recorded.Decision, nil
	}
	if run.FindMember(request.MemberID()).HasStopEvent {
		return nil, nil
	}
	index := slices.IndexFunc(run.Approvals, func(earlier *fold.Approval) bool {
		return earlier.Decision != nil && earlier.Decision.ForRun && IsSameApprovalKind(earlier.Approval, request)
	})
	if index < 0 {
		return nil, tx.Append(event.Event{Approval: &request})
	}
	if len(request.Input) > maxAutoApprovedInputBytes {
		request.Input = ""
	}
	decision := &event.Decision{Actor: request.Actor, ApprovalID: request.ApprovalID, Approved: true, ForRun: true, DecidedBy: run.Approvals[index].Decision.DecidedBy}
	return decision, tx.Append(event.Event{Approval: &request}, event.Event{Decision: decision})
}
