package store

import (
	"cmp"
	"slices"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const maxRoles = 1000

// answerKey is the item key of the run's answer, which has a redactor state like an item with first seq 0.
const answerKey = "answer"

// An appendBatch computes one transaction's appends in memory: queueReads fetches what they
// depend on, applyRequest validates and numbers each request, and queueWrites stores the result.
type appendBatch struct {
	runs   map[string]*lockedRun
	keys   map[runKey]bool
	items  map[runKey]*itemRow
	epochs map[runKey]int
	// lockedProjects maps each run that another transaction has locked to its project.
	lockedProjects map[string]string

	toolTexts []toolText
}

// A runKey names an event key, an item or a step of a run.
type runKey struct{ run, key string }

// A lockedRun is a run's locked row, with its uncommitted events.
type lockedRun struct {
	id, project  string
	kind         RunKind
	status       event.RunStatus
	lastSeq      int
	title, squad string
	roles        []string

	events         []event.Event
	hasNewMetadata bool
	newKeys        []string
	newItems       []*itemRow

	isPacked bool
	// packed is set once loadPackedRuns has read it.
	packed *packedRows
}

type itemRow struct {
	runKey
	firstSeq int
	role     string
	// member, category and isTask are set for an item that is new or packed.
	member, category   string
	isTask             bool
	state, storedState itemState
}

type itemState struct {
	redactorState string
	discarded     bool
}

type toolText struct {
	run           string
	firstSeq, seq int
	field         ToolField
	body          string
}

func newAppendBatch() *appendBatch {
	return &appendBatch{
		runs: map[string]*lockedRun{}, keys: map[runKey]bool{},
		items: map[runKey]*itemRow{}, epochs: map[runKey]int{}, lockedProjects: map[string]string{},
	}
}

// applyRequest adds all of request's entries or, with an error, none.
func (b *appendBatch) applyRequest(request *appendRequest) (lastSeq int, err error) {
	run, err := b.checkTarget(request.target)
	if err != nil {
		return 0, err
	}
	initialKeyCount := len(run.newKeys)
	entries := b.dropDuplicates(run, request.entries)
	if err = b.checkRoles(run.id, request.entries); err == nil {
		err = run.applyEntries(entries)
	}
	if err != nil {
		for _, key := range run.newKeys[initialKeyCount:] {
			delete(b.keys, runKey{run.id, key})
		}
		run.newKeys = run.newKeys[:initialKeyCount]
		return 0, err
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	run.events = slices.Grow(run.events, len(entries))
	for i, entry := range entries {
		// Only an external run appends its answer incrementally.
		isFinalAnswer := run.kind != KindExternal || run.status.Ended() && i == len(entries)-2
		b.assignSequenceNumbers(run, entry, request.framer, isFinalAnswer, now)
	}
	return run.lastSeq, nil
}

func (b *appendBatch) checkTarget(target Target) (*lockedRun, error) {
	if project, locked := b.lockedProjects[target.RunID]; locked && target.Scope.AllowsProject(project) {
		return nil, errRunLocked
	}
	run := b.runs[target.RunID]
	if run == nil || !target.Scope.AllowsProject(run.project) {
		return nil, ErrNoRun
	}
	if target.Kind != "" && target.Kind != run.kind {
		return nil, apperror.New(errorcode.Forbidden, "the operation requires a run of kind %s; the run's kind is %s", target.Kind, run.kind)
	}
	if fence := target.Fence; fence != nil {
		if run.status.Ended() {
			return nil, ErrRunEnded
		}
		if epoch, exists := b.epochs[runKey{run.id, fence.StepID}]; !exists || epoch != fence.Epoch {
			return nil, ErrFenced
		}
	}
	return run, nil
}

// dropDuplicates returns the entries whose keys are new, and reserves those keys.
func (b *appendBatch) dropDuplicates(run *lockedRun, entries []Entry) []*Entry {
	newEntries := make([]*Entry, 0, len(entries))
	for i := range entries {
		keys := [...]runKey{{run.id, entries[i].Key}, {run.id, entries[i].DeduplicationKey()}}
		if keys[0].key != "" && b.keys[keys[0]] || keys[1].key != "" && b.keys[keys[1]] {
			continue
		}
		for _, key := range keys {
			if key.key != "" {
				b.keys[key] = true
				run.newKeys = append(run.newKeys, key.key)
			}
		}
		newEntries = append(newEntries, &entries[i])
	}
	return newEntries
}

// checkRoles rejects entries that change an item's role, since a token for one role could then read the other's text.
func (b *appendBatch) checkRoles(runID string, entries []Entry) error {
	newItemRoles := map[string]string{}
	for i := range entries {
		d, key := entries[i].Detail, entries[i].itemKey
		if d == nil {
			continue
		}
		role, exists := newItemRoles[key]
		if item := b.items[runKey{runID, key}]; item != nil {
			role = item.role
		} else if !exists {
			role, newItemRoles[key] = d.Role, d.Role
		}
		if role != d.Role {
			return apperror.New(errorcode.Invalid, "events[%d]: detail.role is %q, but the member %q began this item as %q", i, d.Role, d.MemberID(), role)
		}
	}
	return nil
}

// applyEntries updates the run's columns for entries, unless one of them is not allowed.
func (r *lockedRun) applyEntries(entries []*Entry) error {
	next := *r
	for _, entry := range entries {
		if next.status.Ended() {
			return ErrRunEnded
		}
		next.status = next.status.ApplyEvent(&entry.Event)
		if description := entry.Run; description != nil {
			next.title, next.squad = cmp.Or(db.SanitizeText(description.Title), next.title), cmp.Or(description.Squad, next.squad)
			next.hasNewMetadata = true
		}
		if role := entry.Actor().Role; role != "" && !slices.Contains(next.roles, role) {
			if len(next.roles) == maxRoles {
				return apperror.New(errorcode.LimitExceeded, "a run may have at most %d roles", maxRoles)
			}
			next.roles, next.hasNewMetadata = append(next.roles, role), true
		}
	}
	*r = next
	return nil
}

// assignSequenceNumbers frames entry and appends the frames to run with consecutive seqs.
func (b *appendBatch) assignSequenceNumbers(run *lockedRun, entry *Entry, framer Framer, isFinalAnswer bool, now time.Time) {
	item := &itemRow{}
	if entry.itemKey != "" {
		item = b.getOrCreateItem(run, entry)
	}
	e := entry.Event
	if e.Detail != nil {
		detail := *e.Detail
		detail.FirstSeq = item.firstSeq
		// The fold decrements its counts for every discard, so only the first is stored.
		detail.Discard = detail.Discard && !item.state.discarded
		item.state.discarded = item.state.discarded || detail.Discard
		e.Detail = &detail
	}
	e.Version, e.RecordedAt = event.Version, now
	if e.At.IsZero() {
		e.At = now
	}
	start := len(run.events)
	run.events, item.state.redactorState = framer.AppendFrames(run.events, e, item.state.redactorState, isFinalAnswer)
	for i := start; i < len(run.events); i++ {
		run.lastSeq++
		run.events[i].Seq = run.lastSeq
	}
	if entry.FullInput != "" {
		b.toolTexts = append(b.toolTexts, toolText{run.id, item.firstSeq, run.lastSeq, ToolInput, entry.FullInput})
	}
	if entry.FullOutput != "" {
		b.toolTexts = append(b.toolTexts, toolText{run.id, item.firstSeq, run.lastSeq, ToolOutput, entry.FullOutput})
	}
}

func (b *appendBatch) getOrCreateItem(run *lockedRun, entry *Entry) *itemRow {
	key := runKey{run.id, entry.itemKey}
	item := b.items[key]
	if item == nil {
		item = &itemRow{runKey: key}
		if b.items[key] = item; entry.Detail != nil {
			d := entry.Detail
			item.firstSeq, item.role, item.member, item.category = run.lastSeq+1, d.Role, d.MemberID(), string(d.Category)
			_, item.isTask = event.ParseTaskStepID(d.StepID)
			run.newItems = append(run.newItems, item)
		}
	}
	return item
}
