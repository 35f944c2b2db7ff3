package state

import (
	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// GetInboxRef returns the journal of one member's steering messages and task notices.
func GetInboxRef(stepID, journalID string) JournalRef {
	return JournalRef{StepID: stepID, Name: "inbox/" + journalID}
}

// SteeringJournal holds the steering messages of all the run's members.
var SteeringJournal = JournalRef{Name: "said"}

// PostMessages queues messages for the member's next model call. It does nothing unless the member is working.
func (m *Machine) PostMessages(tx *recorder.Tx, memberID string, messages ...string) error {
	run, err := tx.GetRun()
	if err != nil {
		return err
	}
	member := run.FindMember(memberID)
	step := FindActiveStep(run.Run, member)
	for i := 0; step != nil && i < len(messages) && err == nil; i++ {
		err = AppendJournal(tx, GetInboxRef(step.ID, GetItemID(member.CallKey)), m.Encryptor.Encrypt([]byte(messages[i])))
	}
	return err
}

// FindActiveStep returns the step in which a member or sub-agent is working, or nil.
func FindActiveStep(run *fold.Run, member *fold.Member) *fold.Step {
	if member.Status != event.MemberWorking {
		return nil
	}
	for member.Source == event.SourceAdHoc {
		member = run.FindMember(member.Parent)
	}
	if step := run.CurrentStep(member.ID); step != nil && !step.Ended() {
		return step
	}
	return nil
}
