package feed

import (
	"context"
	"errors"
	"strings"

	"squadwatch/server/eventlog/store"
)

// SendFunc delivers an update to a subscriber. It may block indefinitely.
// Calls are sequential, but may come from any goroutine.
type SendFunc func(*Update) error

// A view is the representation in which a subscription sends the log: items, runs or events.
type view interface {
	// sendLive sends an update that directly follows the subscriber's position.
	sendLive(update *Update) error
	// catchUp adds to pages the changes of run in the seq range (afterSeq, run.Seq].
	catchUp(ctx context.Context, run *store.Run, afterSeq int, pages *pageWriter) error
}

// A subscription sends one topic's updates to one subscriber.
type subscription struct {
	*Request
	store *store.Store
	topic *topic
	view  view
	send  SendFunc
}

// subscribe returns a subscription and its topic's head. On success the caller must call releaseTopic.
func (f *Feed) subscribe(ctx context.Context, request *Request, subscriberView view, send SendFunc) (*subscription, position, error) {
	t := f.acquireTopic(request.RunID)
	head, err := t.waitForStart(ctx)
	if err == nil && (head.deleted || head.run != nil && !request.Scope.AllowsProject(head.run.Project)) {
		err = store.ErrNoRun
	}
	if err != nil {
		f.releaseTopic(t)
		return nil, position{}, err
	}
	return &subscription{Request: request, store: f.store, topic: t, view: subscriberView, send: send}, head, nil
}

// streamUpdates sends the updates after current until the position is final, ctx ends or a send fails.
func (s *subscription) streamUpdates(ctx context.Context, current position) error {
	for {
		var err error
		if current, err = s.topic.receiveBroadcasts(ctx, current, s.view); err != nil || current.isFinal() {
			return err
		}
		next, err := s.topic.waitForNextEntry(ctx, current)
		if err != nil {
			return err
		}
		if next.update != nil {
			err = s.view.sendLive(next.update)
		} else {
			catchUpCounter.Inc()
			err = s.catchUp(ctx, current.cursor, next.position, false)
		}
		if err != nil {
			return err
		}
		current = next.position
	}
}

// partialSnapshotSuffix marks the cursors of a snapshot's non-final pages. Resuming from one resends the snapshot.
const partialSnapshotSuffix = ".0"

// resolveStartCursor returns the cursor at which the subscription starts, and whether a
// snapshot at that cursor must be sent first. Request.After may come from a node that is
// ahead of this one, so it also waits until *head has reached that cursor.
func (s *subscription) resolveStartCursor(ctx context.Context, head *position) (from store.Cursor, needsSnapshot bool, err error) {
	if s.After == "" {
		return head.cursor, true, nil
	}
	cursorText := s.After
	if needsSnapshot = strings.Count(cursorText, ".") == 2; needsSnapshot {
		cursorText = strings.TrimSuffix(cursorText, partialSnapshotSuffix)
	}
	if from, err = store.ParseCursor(cursorText); err != nil {
		return from, false, err
	}
	if isValid, err := s.store.Log.IsCursorValid(ctx, from); err != nil || !isValid {
		return head.cursor, true, err
	}
	requiredCursor := from
	if s.RunID != allRuns {
		requiredCursor, _, err = s.store.Log.GetRunCursor(ctx, s.RunID, from.Position)
	}
	for err == nil && head.cursor.Position < requiredCursor.Position && !head.isFinal() {
		var next bufferEntry
		s.topic.inbox.requestRead()
		next, err = s.topic.waitForNextEntry(ctx, *head)
		*head = next.position
	}
	return from, needsSnapshot, err
}

// sendInitialUpdates sends the changes between from and head. If needsSnapshot is true, it
// first sends the entries of addPrefix, which may be nil, and the snapshot at from.
func (s *subscription) sendInitialUpdates(ctx context.Context, from store.Cursor, needsSnapshot bool, head position, addPrefix func(*pageWriter) error) error {
	if !needsSnapshot {
		return s.catchUp(ctx, from, head, true)
	}
	pages := newPageWriter(s.send, from.String()+partialSnapshotSuffix)
	if addPrefix != nil {
		if err := addPrefix(pages); err != nil {
			return err
		}
	}
	ranges, err := s.listSnapshotRanges(ctx, from, head)
	if err == nil {
		err = s.addRanges(ctx, ranges, head, pages)
	}
	if err == nil {
		err = pages.sendLastPage(from.String(), true)
	}
	if err != nil || from == head.cursor {
		return err
	}
	return s.catchUp(ctx, from, head, false)
}

func (s *subscription) listSnapshotRanges(ctx context.Context, cursor store.Cursor, head position) ([]store.SeqRange, error) {
	if s.RunID == allRuns {
		return s.store.Log.ListLiveRuns(ctx, s.Scope, cursor.Position)
	}
	seq, err := s.getSeqAtCursor(ctx, cursor, head)
	return []store.SeqRange{{RunID: s.RunID, LastSeq: seq}}, err
}

func (s *subscription) getSeqAtCursor(ctx context.Context, cursor store.Cursor, head position) (int, error) {
	if cursor == head.cursor {
		return head.run.Seq, nil
	}
	_, seq, err := s.store.Log.GetRunCursor(ctx, s.RunID, cursor.Position)
	return seq, err
}

// catchUp sends the state at head of everything that changed after from.
func (s *subscription) catchUp(ctx context.Context, from store.Cursor, head position, isInitial bool) (err error) {
	pages := newPageWriter(s.send, from.String())
	var ranges []store.SeqRange
	var deletedRunIDs []string
	switch {
	case s.RunID == allRuns:
		ranges, deletedRunIDs, err = s.store.Log.ListChanges(ctx, s.Scope, from.Position, head.cursor.Position)
	case head.deleted:
		deletedRunIDs = []string{s.RunID}
	default:
		ranges = []store.SeqRange{{RunID: s.RunID, LastSeq: head.run.Seq}}
		ranges[0].AfterSeq, err = s.getSeqAtCursor(ctx, from, head)
	}
	if err == nil {
		err = s.addRanges(ctx, ranges, head, pages)
	}
	if err != nil {
		return err
	}
	for _, id := range deletedRunIDs {
		pages.page.Deletions = append(pages.page.Deletions, Deletion{RunID: id, Project: s.Scope.Project})
	}
	return pages.sendLastPage(head.cursor.String(), isInitial)
}

func (s *subscription) addRanges(ctx context.Context, ranges []store.SeqRange, head position, pages *pageWriter) error {
	for _, seqRange := range ranges {
		if seqRange.AfterSeq >= seqRange.LastSeq {
			continue
		}
		run, err := head.run, error(nil)
		if run == nil || run.Seq != seqRange.LastSeq {
			run, err = s.store.GetRunAt(ctx, seqRange.RunID, seqRange.LastSeq)
		}
		if err == nil {
			err = s.view.catchUp(ctx, run, seqRange.AfterSeq, pages)
		}
		// ErrNoRun means that the run was just deleted. A later update reports the deletion.
		if err != nil && !errors.Is(err, store.ErrNoRun) {
			return err
		}
	}
	return nil
}
