package gitrepo

import (
	"context"
	"io"
)

// The response headers of GET /api/runs/{run}/patch.
const (
	// HeadHeader holds Patch.Head.
	HeadHeader = "Squadwatch-Head"
	// AncestorsHeader holds Patch.AncestorRunIDs, separated by spaces.
	AncestorsHeader = "Squadwatch-Earlier"
	// UnfinishedHeader is "true" if the run has not ended, so the patch can still change.
	UnfinishedHeader = "Squadwatch-Unfinished"
)

// A Patch reads a run's changes from a temporary file, which Close deletes.
type Patch struct {
	*io.SectionReader
	io.Closer
	// Head is the commit at which the repository was uploaded, or "" if it had no commit.
	Head string
	// AncestorRunIDs lists the runs whose changes this run started with, newest first.
	AncestorRunIDs []string
}

// OpenPatch returns the changes of runID in the input format of git apply.
// If sinceRunID is not empty, it must be an ancestor, and its changes are excluded.
func (s *Store) OpenPatch(ctx context.Context, runID, sinceRunID string) (*Patch, error) {
	return s.compareSnapshots(ctx, runID, sinceRunID, writePatch)
}

// OpenBasePack returns a git pack of the pre-images of OpenPatch, which a three-way merge requires.
func (s *Store) OpenBasePack(ctx context.Context, runID, sinceRunID string) (*Patch, error) {
	return s.compareSnapshots(ctx, runID, sinceRunID, writeBasePack)
}
