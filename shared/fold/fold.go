// Package fold turns a run's events into its state. It is pure, and it is the
// only code that does so: for queries, subscriptions, stored projections,
// prerendered pages and the browser.
//
// Values that a State has returned are immutable. A fold replaces the *Run,
// and each *Member, *Item and so on that it changes, so a reader may keep old
// values, share them between goroutines, and compare pointers to find changes.
package fold

import (
	"cmp"
	"maps"
	"slices"

	"squadwatch/shared/event"
)

// A Snapshot is a run as of Run.Seq, with a window of its items in the order they began.
type Snapshot struct {
	Run   *Run    `json:"run"`
	Items []*Item `json:"items"`
	// MembersWithEarlierItems lists the members that have items before the window.
	MembersWithEarlierItems []string `json:"earlier,omitempty"`
}

// A State is a run and a loaded subset of its items. Events for other items
// still update the run. A State is not safe for concurrent use.
type State struct {
	Run *Run

	items map[string]*Item
	// openItemKeys holds the keys of streaming items, by step.
	openItemKeys map[stepRef]map[string]struct{}
	// These map ids to indexes in the run's slices.
	memberIndexes, taskIndexes, approvalIndexes map[string]int
	stepIndexes                                 map[stepRef]int

	// baseSeq is Run.Seq before the current Fold call, and changes is that call's result.
	baseSeq int
	changes []Change
}

type stepRef struct{ memberID, stepID string }

// New returns the state of a run that has no events yet.
func New(runID string) *State {
	return Resume(&Run{ID: runID, Status: event.Running})
}

// Resume returns a state that continues from run and items, all as of run.Seq.
func Resume(run *Run, items ...*Item) *State {
	s := &State{
		Run:             run,
		items:           make(map[string]*Item, len(items)),
		openItemKeys:    map[stepRef]map[string]struct{}{},
		memberIndexes:   buildIndex(run.Members, func(m *Member) string { return m.ID }),
		taskIndexes:     buildIndex(run.Tasks, func(t *Task) string { return t.TaskID }),
		approvalIndexes: buildIndex(run.Approvals, func(a *Approval) string { return a.ApprovalID }),
		stepIndexes:     buildIndex(run.Steps, func(s *Step) stepRef { return stepRef{s.Member, s.ID} }),
	}
	s.LoadItems(items...)
	return s
}

func buildIndex[T any, K comparable](list []T, key func(T) K) map[K]int {
	indexes := make(map[K]int, len(list))
	for i, value := range list {
		indexes[key(value)] = i
	}
	return indexes
}

// LoadItems adds items, which must be as of s.Run.Seq. Items that are already loaded are not replaced.
func (s *State) LoadItems(items ...*Item) {
	for _, item := range items {
		if s.items[item.Key] == nil {
			loaded := *item
			loaded.textBuilder = nil // Another state may be appending to it.
			s.items[item.Key] = &loaded
			s.trackOpenItem(&loaded)
		}
	}
}

// UnloadItem removes the item with key. Later events for it are treated as outside the window.
func (s *State) UnloadItem(key string) {
	if item := s.items[key]; item != nil {
		s.untrackOpenItem(item)
		delete(s.items, key)
	}
}

// Item returns the loaded item with key, or nil.
func (s *State) Item(key string) *Item { return s.items[key] }

// ItemCount returns the number of loaded items.
func (s *State) ItemCount() int { return len(s.items) }

// Items returns the loaded items in the order they began.
func (s *State) Items() []*Item {
	return slices.SortedFunc(maps.Values(s.items), func(a, b *Item) int { return cmp.Compare(a.FirstSeq, b.FirstSeq) })
}

// A Change is what one Fold did to one item.
type Change struct {
	Item *Item
	// Previous is nil for an item that began in this fold.
	Previous *Item
}

// Text returns what to append to the earlier text, or with replace, the whole text.
func (c Change) Text() (text string, replace bool) {
	if c.Previous == nil || c.Previous.TextSeq != c.Item.TextSeq {
		return c.Item.Text, true
	}
	return c.Item.Text[len(c.Previous.Text):], false
}

// Fold applies events in order, and returns the changes to loaded and new items
// in the order the items began. It skips events at or before s.Run.Seq, and
// accepts the gaps that filters leave. Events without a seq are numbered as they come.
func (s *State) Fold(events ...event.Event) []Change {
	s.baseSeq, s.changes = s.Run.Seq, nil
	s.Run = s.Run.clone()
	for i := range events {
		e := &events[i]
		seq := cmp.Or(e.Seq, s.Run.Seq+1)
		if seq > s.Run.Seq && !s.Run.Status.Ended() {
			s.Run.advanceClock(seq, e)
			s.applyEvent(e)
		}
	}
	slices.SortFunc(s.changes, func(a, b Change) int { return cmp.Compare(a.Item.FirstSeq, b.Item.FirstSeq) })
	return s.changes
}

func (s *State) applyEvent(e *event.Event) {
	switch {
	case e.Detail != nil:
		s.applyDetail(e.Detail)
	case e.Phase != nil:
		s.applyPhase(e.Phase)
	case e.Summary != nil:
		s.applySummary(e.Summary)
	case e.Step != nil:
		s.applyStep(e.Step)
	case e.Member != nil:
		s.applyMember(e.Member)
	case e.Stop != nil:
		s.applyStop(e.Stop)
	case e.Usage != nil:
		s.applyUsage(e.Usage)
	case e.Task != nil:
		s.applyTask(e.Task)
	case e.Approval != nil:
		s.applyApproval(e.Approval)
	case e.Decision != nil:
		s.applyDecision(e.Decision)
	case e.Citation != nil:
		s.Run.Citations = append(s.Run.Citations, e.Citation)
	case e.Answer != nil:
		s.Run.applyAnswer(e.Answer)
	case e.Run != nil:
		s.Run.applyDescription(e.Run)
	case e.Status != nil:
		s.applyStatus(e.Status)
	}
}

// EndsItems reports whether e can end items that it does not name. A caller
// that needs every change must load the run's open items before folding e.
func EndsItems(e *event.Event) bool {
	return e.Phase != nil && (e.Phase.Name == event.StepCompleted || e.Phase.Name == event.StepFailed) ||
		e.Stop != nil ||
		e.Task != nil && e.Task.Status != "" && e.Task.Status != event.TaskRunning ||
		e.Status != nil && e.Status.Status.Ended()
}

// AnyEndsItems reports whether EndsItems holds for one of the events.
func AnyEndsItems(events []event.Event) bool {
	for i := range events {
		if EndsItems(&events[i]) {
			return true
		}
	}
	return false
}

// copyOnWrite replaces list[i] with a copy that the caller may change.
func copyOnWrite[T any](list []*T, i int) *T {
	edited := *list[i]
	list[i] = &edited
	return &edited
}
