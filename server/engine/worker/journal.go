package worker

import (
	"context"
	"slices"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
)

// A journal is a loop.Journal whose entries are encrypted and whose writes are fenced by attempt.
type journal struct {
	attempt *attempt
	member  *member
	ref     state.JournalRef
}

func (j journal) Load(ctx context.Context) ([][]byte, error) {
	return j.attempt.readJournal(ctx, j.ref, 0)
}

func (j journal) Append(_ context.Context, entry []byte, events ...event.Event) error {
	ciphertext := j.attempt.worker.Machine.Encryptor.Encrypt(entry)
	stopped := false
	err := j.attempt.commitFenced(func(tx *recorder.Tx) error {
		// Stopping a sub-agent does not increment the step's epoch, so the fence does not detect it.
		if j.member.depth > 0 {
			run, err := tx.GetRun()
			if err != nil {
				return err
			}
			if stopped = run.FindMember(j.member.MemberID()).HasStopEvent; stopped {
				return nil
			}
		}
		if err := state.AppendJournal(tx, j.ref, ciphertext); err != nil {
			return err
		}
		return tx.Append(events...)
	})
	if stopped {
		return errMemberStopped
	}
	return err
}

func (a *attempt) readJournal(ctx context.Context, ref state.JournalRef, offset int) (entries [][]byte, err error) {
	err = a.runQuery(ctx, func() (err error) {
		entries, err = a.worker.Machine.Repository.ReadJournal(ctx, a.RunID, ref, offset)
		return err
	})
	for i := 0; i < len(entries) && err == nil; i++ {
		entries[i], err = a.worker.Machine.Encryptor.Decrypt(entries[i])
	}
	return entries, err
}

func (a *attempt) readJournalTexts(ctx context.Context, ref state.JournalRef, offset int) ([]string, error) {
	entries, err := a.readJournal(ctx, ref, offset)
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = string(entry)
	}
	return texts, err
}

// readInbox returns the messages in m's inbox after the first deliveredCount.
func (a *attempt) readInbox(ctx context.Context, m *member, deliveredCount int) ([]string, error) {
	if notices := a.worker.Shell.TakeKillNotices(a.RunID, m.MemberID()); len(notices) > 0 {
		if err := a.commitFenced(func(tx *recorder.Tx) error { return a.worker.Machine.PostMessages(tx, m.MemberID(), notices...) }); err != nil {
			return nil, err
		}
	}
	messages, err := a.readJournalTexts(ctx, state.GetInboxRef(a.StepID, m.journalID), deliveredCount)
	m.deliveredCount = deliveredCount + len(messages)
	return messages, err
}

// hasUndeliveredMessages reports whether m's inbox has more than m.deliveredCount messages. It returns false for an external
// backend, which would restart instead of taking another turn.
func (a *attempt) hasUndeliveredMessages(tx *recorder.Tx, m *member) (bool, error) {
	if m.spec.Backend != nil {
		return false, nil
	}
	messageCount, err := state.CountJournalEntries(tx, state.GetInboxRef(a.StepID, m.journalID))
	return messageCount > m.deliveredCount, err
}

// listUserMessages returns the session's user messages and the run's steering messages.
func (a *attempt) listUserMessages(ctx context.Context) ([]string, error) {
	messages, err := a.readJournalTexts(ctx, state.SteeringJournal, 0)
	return slices.Concat(a.request.UserMessages, messages), err
}
