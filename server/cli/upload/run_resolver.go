package upload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// A runResolver selects the run for a source's events, and filters out those already recorded.
//
// runKey identifies the first run. An ended run is immutable, so later events go to a
// continuation: another run in the same session.
type runResolver struct {
	upload        *upload
	runKey        string
	firstRunInput openRunInput
	// continuationIndex is the number of runs that precede run.
	continuationIndex int
	run               *Run
	recorded          *eventIndex
	// memberDeclarations holds the member events of earlier runs, by member id.
	memberDeclarations map[string]*event.Member
	// lastPosition is the latest position number read from the primary input.
	lastPosition int
}

// errRunKeyConflict means that the resolver has derived a new runKey, and the upload must restart at offset 0.
var errRunKeyConflict = errors.New("the run key belongs to a source with different content")

func (r *runResolver) reset() { *r = runResolver{upload: r.upload, runKey: r.runKey} }

// openFirstRun opens the run for runKey, and reports whether that recorded first, the source's first event.
func (r *runResolver) openFirstRun(ctx context.Context, first *event.Event) (isRecorded bool, err error) {
	r.recorded, r.memberDeclarations = newEventIndex(), map[string]*event.Member{}
	r.firstRunInput = openRunInput{Key: r.runKey, At: first.At, UnlessDeleted: !r.upload.uploader.Reimport}
	if first.Run != nil {
		r.firstRunInput.Run = *first.Run
	}
	r.firstRunInput.Title = cmp.Or(r.firstRunInput.Run.Title, r.upload.defaultTitle)
	if err := r.openAndIndexRun(ctx, r.firstRunInput); err != nil {
		return false, err
	}
	// A run event with a position may be missing from a run that a sub-agent's file opened.
	_, positional := adapter.ParsePosition(first.Key)
	return first.Run != nil && (r.run.LastSeq == 1 || !positional), nil
}

func (r *runResolver) openContinuation(ctx context.Context, next *event.Event) error {
	// A continuation copies the title and prompt of r.run, so r.run must still exist.
	err := r.upload.retryRequest(ctx, func(ctx context.Context) error {
		status, err := fetchRunStatus(ctx, r.upload.uploader.Client, r.run.ID)
		if err == nil && status == "" {
			return errDeleted
		}
		return err
	})
	if err != nil {
		return err
	}
	r.continuationIndex++
	input := r.firstRunInput
	input.Key, input.At, input.SessionID = r.runKey+"+"+strconv.Itoa(r.continuationIndex), next.At, r.run.SessionID
	input.Title = event.TruncateEnd(r.run.Title, event.MaxLineBytes/2)
	if r.continuationIndex == 1 {
		input.Title += " (continued)"
	}
	return r.openAndIndexRun(ctx, input)
}

// openAndIndexRun opens the run for input, and adds its events to r.recorded.
func (r *runResolver) openAndIndexRun(ctx context.Context, input openRunInput) error {
	u := r.upload
	err := u.retryRequest(ctx, func(ctx context.Context) (err error) {
		r.run, err = openRun(ctx, u.uploader.Client, input)
		return err
	})
	for seq := 1; err == nil && seq < r.run.LastSeq; {
		var events []event.Event
		err = u.retryRequest(ctx, func(ctx context.Context) (err error) {
			events, err = fetchEventsAfter(ctx, u.uploader.Client, r.run.ID, seq)
			return err
		})
		if len(events) == 0 {
			break
		}
		for i := range events {
			r.recorded.addEvent(&events[i])
		}
		seq = events[len(events)-1].Seq
	}
	return err
}

// filterEvents returns the events to append to r.run. In a continuation, it declares each member again before its first event.
func (r *runResolver) filterEvents(ctx context.Context, events []event.Event) ([]event.Event, error) {
	var selected []event.Event
	for i := range events {
		e := &events[i]
		if i == 0 && r.run == nil {
			isRecorded, err := r.openFirstRun(ctx, e)
			if err != nil {
				return nil, err
			}
			if isRecorded {
				continue
			}
		}
		isNew, err := r.shouldAppend(ctx, e)
		if err != nil {
			return nil, err
		}
		if !isNew {
			continue
		}
		if declaration := r.memberDeclarations[e.Actor().MemberID()]; declaration != nil && r.continuationIndex > 0 {
			delete(r.memberDeclarations, declaration.MemberID())
			selected = append(selected, event.Event{At: e.At, Member: declaration})
		}
		selected = append(selected, *e)
	}
	return selected, nil
}

func (r *runResolver) shouldAppend(ctx context.Context, e *event.Event) (bool, error) {
	if position, ok := adapter.ParsePosition(e.Key); ok && position.SubAgent == "" {
		r.lastPosition = position.Number
	}
	if adapter.IsOutcome(e) {
		// A truncated copy of a source must not end the run.
		return !r.run.Status.Ended() && r.lastPosition >= r.recorded.maxPositions[""], nil
	}
	for {
		switch {
		case r.recorded.conflictsWith(e):
			r.runKey = fmt.Sprintf("%s~%.6x", event.TruncateEnd(r.runKey, event.MaxIDBytes), sha256.Sum256([]byte(r.runKey+e.Key)))
			return false, errRunKeyConflict
		case r.recorded.containsEvent(e):
			if e.Member != nil {
				r.memberDeclarations[e.Member.MemberID()] = e.Member
			}
			return false, nil
		case !r.run.Status.Ended():
			return true, nil
		}
		if err := r.openContinuation(ctx, e); err != nil {
			return false, err
		}
	}
}
