package gitrepo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	maxDiffBytes      = 2 << 20
	comparisonTimeout = 5 * time.Minute
)

// GetDiff returns the run's current changes as a unified diff for display. It omits binary content, and is truncated with a
// note at maxDiffBytes.
func (s *Store) GetDiff(ctx context.Context, runID string) (string, error) {
	changes, err := s.compareSnapshots(ctx, runID, "", writeDiff)
	if err != nil {
		return "", err
	}
	defer changes.Close()
	head, err := io.ReadAll(io.NewSectionReader(changes, 0, maxDiffBytes))
	text := string(head)
	if size := changes.Size(); size > maxDiffBytes {
		text = text[:strings.LastIndexByte(text, '\n')+1] +
			fmt.Sprintf("\\ The diff has %d bytes and is cut here; `squadwatch apply` brings all of it.\n", size)
	}
	return toValidUTF8(text), err
}

// A changeWriter writes a representation of the changes between fromCommit and toCommit to w.
type changeWriter func(ctx context.Context, g Git, w io.Writer, fromCommit, toCommit string) error

func writeDiff(ctx context.Context, g Git, w io.Writer, fromCommit, toCommit string) error {
	return g.Run(ctx, nil, w, "diff-tree", "--patch", "--find-renames", fromCommit, toCommit)
}

// writePatch writes the changes in the form that git apply takes.
func writePatch(ctx context.Context, g Git, w io.Writer, fromCommit, toCommit string) error {
	return g.Run(ctx, nil, w, "diff-tree", "--patch", "--find-renames", "--binary", "--full-index", fromCommit, toCommit)
}

// writeBasePack writes a git pack of the changed files' blobs at fromCommit.
func writeBasePack(ctx context.Context, g Git, w io.Writer, fromCommit, toCommit string) error {
	var changed bytes.Buffer
	if err := g.Run(ctx, nil, &changed, "diff-tree", "--patch", "--find-renames", "--full-index", "--unified=0", "--irreversible-delete", fromCommit, toCommit); err != nil {
		return err
	}
	return g.Run(ctx, strings.NewReader(ExtractBaseIDs(changed.Bytes())), w, "pack-objects", "--quiet", "--stdout")
}

// compareSnapshots returns the output of write for the changes of runID. If sinceRunID is not empty, it must be an
// ancestor, and its workspace is the base of the comparison.
func (s *Store) compareSnapshots(ctx context.Context, runID, sinceRunID string, write changeWriter) (*Patch, error) {
	runOrigin, err := s.readOrigin(runID)
	if err != nil {
		return nil, err
	}
	if sinceRunID != "" && !slices.Contains(runOrigin.AncestorRunIDs, sinceRunID) {
		return nil, apperror.New(errorcode.Invalid, "invalid parameter \"since\": %.80q is not a run that this one started from", sinceRunID)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, comparisonTimeout,
		apperror.New(errorcode.LimitExceeded, "comparing the workspace took more than %s", comparisonTimeout))
	defer cancel()
	select {
	case s.comparisonSlots <- struct{}{}:
		defer func() { <-s.comparisonSlots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	changes, err := CreateUnlinkedFile()
	if err != nil {
		return nil, err
	}
	var size int64
	if err = s.writeChanges(ctx, changes, runID, sinceRunID, runOrigin, write); err == nil {
		size, err = changes.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		_ = changes.Close()
		return nil, err
	}
	return &Patch{io.NewSectionReader(changes, 0, size), changes, runOrigin.Head, runOrigin.AncestorRunIDs}, nil
}

// writeChanges commits its snapshots to a temporary git directory that has the run's object store as an alternate, so
// the run's git directory is never modified.
func (s *Store) writeChanges(ctx context.Context, w io.Writer, runID, sinceRunID string, runOrigin origin, write changeWriter) error {
	runGit := newIsolatedGit(s.getGitDir(runID))
	fromCommit, err := runGit.ReadOutput(ctx, "rev-parse", startRef)
	if err != nil {
		return err
	}
	trackedPaths, err := runGit.ReadPaths(ctx, "ls-tree", "-z", "-r", "--name-only", fromCommit)
	if err != nil {
		return err
	}
	objects, err := filepath.Abs(filepath.Join(s.getGitDir(runID), "objects"))
	if err != nil {
		return err
	}
	tempGitDir, err := os.MkdirTemp("", "squadwatch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempGitDir)
	g, err := InitIsolatedGit(ctx, tempGitDir, runOrigin.IgnorePatterns)
	if err != nil {
		return err
	}
	if err := writeInfoFile(filepath.Join(tempGitDir, "objects"), "alternates", objects+"\n"); err != nil {
		return err
	}
	if sinceRunID != "" {
		fromCommit = "refs/heads/since"
		if err := commitSnapshot(ctx, g, s.getWorkspacePath(sinceRunID), runOrigin, trackedPaths, fromCommit); err != nil {
			return err
		}
	}
	const currentRef = "refs/heads/now"
	if err := commitSnapshot(ctx, g, s.getWorkspacePath(runID), runOrigin, trackedPaths, currentRef); err != nil {
		return err
	}
	return write(ctx, g, w, fromCommit, currentRef)
}

// baseIDPattern matches the blob ID of a file's pre-image in a patch.
var baseIDPattern = regexp.MustCompile(`(?m)^index (0*[1-9a-f][0-9a-f]*)\.\.`)

// ExtractBaseIDs returns the pre-image blob IDs in patch, one per line.
func ExtractBaseIDs(patch []byte) string {
	var ids strings.Builder
	for _, match := range baseIDPattern.FindAllSubmatch(patch, -1) {
		ids.WriteString(string(match[1]) + "\n")
	}
	return ids.String()
}
