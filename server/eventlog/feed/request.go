package feed

import (
	"iter"

	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A Request holds the parameters of a subscription.
type Request struct {
	Scope store.Scope
	// RunID is the run to follow until it ends. Empty means all running and future runs.
	RunID string
	// After is the cursor to resume from, or empty.
	After string
	// Filter selects items. Filter.Role also selects events and members.
	Filter store.ItemFilter
}

func (r *Request) matchesRole(role string) bool {
	return r.Scope.AllowsRole(role) && (r.Filter.Role == "" || r.Filter.Role == role)
}

func (r *Request) filterRunsByProject(update *Update) iter.Seq[*RunUpdate] {
	return func(yield func(*RunUpdate) bool) {
		for i := range update.Runs {
			if r.Scope.AllowsProject(update.Runs[i].Run.Project) && !yield(&update.Runs[i]) {
				return
			}
		}
	}
}

// FilterChanges yields the item changes of update that match r.Scope and r.Filter.
func (r *Request) FilterChanges(update *Update) iter.Seq2[*store.Run, fold.Change] {
	return func(yield func(*store.Run, fold.Change) bool) {
		for run := range r.filterRunsByProject(update) {
			for _, change := range run.Changes {
				if r.Scope.AllowsRole(change.Item.Role) && r.Filter.Matches(change.Item) && !yield(run.Run, change) {
					return
				}
			}
		}
	}
}

// FilterEvents yields the events of update that match r.Scope and r.Filter.Role. Either role excludes run-level events.
func (r *Request) FilterEvents(update *Update) iter.Seq[*event.Event] {
	return func(yield func(*event.Event) bool) {
		for run := range r.filterRunsByProject(update) {
			for i := range run.Events {
				if r.matchesRole(run.Events[i].Actor().Role) && !yield(&run.Events[i]) {
					return
				}
			}
		}
	}
}

// FilterRuns yields the runs in r.Scope for which update has more than text deltas.
func (r *Request) FilterRuns(update *Update) iter.Seq[*RunUpdate] {
	return func(yield func(*RunUpdate) bool) {
		for run := range r.filterRunsByProject(update) {
			if !run.hasOnlyTextDeltas() && !yield(run) {
				return
			}
		}
	}
}

// FilterMembers yields the members that changed in the runs of FilterRuns.
func (r *Request) FilterMembers(update *Update) iter.Seq2[*store.Run, *fold.Member] {
	return func(yield func(*store.Run, *fold.Member) bool) {
		for run := range r.FilterRuns(update) {
			for _, member := range run.Run.Members {
				if member.LastSeq > run.AfterSeq && r.matchesRole(member.Role) && !yield(run.Run, member) {
					return
				}
			}
		}
	}
}

// ListDeletedRunIDs returns the ids of the runs in r.Scope that update deletes.
func (r *Request) ListDeletedRunIDs(update *Update) []string {
	var ids []string
	for _, deletion := range update.Deletions {
		if r.Scope.AllowsProject(deletion.Project) {
			ids = append(ids, deletion.RunID)
		}
	}
	return ids
}
