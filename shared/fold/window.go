package fold

import (
	"time"

	"squadwatch/shared/event"
)

// A Window asks the server for a Snapshot. Its JSON form is GraphQL's WindowInput.
// The zero value asks for the run as it is now, with no items.
type Window struct {
	// AtSeq or AtTime selects an earlier state.
	AtSeq  int       `json:"atSeq,omitzero"`
	AtTime time.Time `json:"atTime,omitzero"`

	// Last is how many of the newest matching items to give for each member, at most 500.
	// Task output never matches; ask for it in Keys.
	Last int `json:"last,omitzero"`
	// Members, Categories, Failed and Search narrow the items that match; empty means all.
	Members    []string         `json:"members,omitempty"`
	Categories []event.Category `json:"categories,omitempty"`
	Failed     bool             `json:"failed,omitzero"`
	Search     string           `json:"search,omitempty"`
	// Before keeps only items that began before this seq, to page back.
	Before int `json:"before,omitzero"`

	// Keys names additional items to return.
	Keys []string `json:"keys,omitempty"`
}
