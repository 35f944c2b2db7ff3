package location

import (
	"cmp"
	"slices"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// SelectMember returns the member with l.MemberID. If that is empty, it returns the working top-level member that
// started last (a choice that deltas do not change), or else run.CurrentMember(). The result can be nil.
func (l Location) SelectMember(run *fold.Run) *fold.Member {
	if l.MemberID != "" {
		return run.FindMember(l.MemberID)
	}
	var latest *fold.Member
	for _, m := range run.Members {
		if m.Status == event.MemberWorking && m.Parent == "" && (latest == nil || !m.StartedAt.Before(latest.StartedAt)) {
			latest = m
		}
	}
	return cmp.Or(latest, run.CurrentMember())
}

// MaxColumns is the maximum number of members in the squad view.
const MaxColumns = 12

// ListVisibleMembers returns the members whose items are displayed. Above MaxColumns, the selected and working members
// have priority.
func (l Location) ListVisibleMembers(run *fold.Run) (members []*fold.Member) {
	if l.View != SquadView {
		if m := l.SelectMember(run); m != nil {
			members = append(members, m)
		}
		return members
	}
	for _, branch := range run.BuildTree() {
		members = append(members, branch.Member)
	}
	if len(members) <= MaxColumns {
		return members
	}
	getRank := func(m *fold.Member) int {
		return slices.Index([]bool{m.ID == l.MemberID, m.Status == event.MemberWorking, true}, true)
	}
	slices.SortStableFunc(members, func(a, b *fold.Member) int { return getRank(a) - getRank(b) })
	return members[:MaxColumns]
}
