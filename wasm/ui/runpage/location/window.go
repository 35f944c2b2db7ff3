package location

import (
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// Items kept in each lane, in the member view and in the squad view.
const (
	MemberItemLimit = 100
	squadItemLimit  = 30
)

// ItemLimit returns the number of newest items to keep in each lane.
func (l Location) ItemLimit() int {
	if l.View == SquadView && !l.ShowsResults() {
		return squadItemLimit
	}
	return MemberItemLimit
}

// ListMembersToLoad returns the member IDs for the first snapshot of l, or nil for all members. The selection at a
// replay position is unknown before loading, so it returns nil then if there are at most MaxColumns members.
func (l Location) ListMembersToLoad(liveRun *fold.Run) (ids []string) {
	isSelectionUnknown := l.Seq > 0 && l.MemberID == "" && len(liveRun.Members) <= MaxColumns
	if l.Filter != (viewmodel.Filter{}) || isSelectionUnknown {
		return nil
	}
	for _, m := range l.ListVisibleMembers(liveRun) {
		ids = append(ids, m.ID)
	}
	return ids
}

// ListReferencedKeys returns the keys of the items that l displays even if they are outside the loaded window.
func (l Location) ListReferencedKeys(run *fold.Run) (keys []string) {
	if l.ItemKey != "" {
		keys = append(keys, l.ItemKey)
	}
	if task := run.FindTask(l.TaskID); task != nil {
		keys = append(keys, task.OutputKey())
	}
	return keys
}
