package gitsync

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"squadwatch/server/workspace/gitrepo"
)

// A workTree is the user's work tree with an isolated git directory in place of the user's.
type workTree struct{ git gitrepo.Git }

func (t workTree) runGitApply(ctx context.Context, patch []byte, options ...string) (string, error) {
	var stdout strings.Builder
	err := t.git.Run(ctx, bytes.NewReader(patch), &stdout, append([]string{"apply", "--whitespace=nowarn"}, options...)...)
	return stdout.String(), err
}

// containsPatch reports whether patch has already been applied.
func (t workTree) containsPatch(ctx context.Context, patch []byte) bool {
	if _, err := t.runGitApply(ctx, patch, "--check", "--reverse"); err != nil {
		return false
	}
	// A mode change applies in both directions, and so does a hunk whose context occurs more than once.
	_, forwardErr := t.runGitApply(ctx, patch, "--check")
	return forwardErr != nil || t.containsPostImage(ctx, patch)
}

var postImageIDPattern = regexp.MustCompile(`(?m)^index [0-9a-f]+\.\.([0-9a-f]+)`)

// containsPostImage reports whether any file's blob ID equals a post-image ID in patch.
func (t workTree) containsPostImage(ctx context.Context, patch []byte) bool {
	paths, _ := t.listPatchPaths(ctx, patch) // An unreadable file counts as not matching.
	ids, _ := t.git.ReadOutput(ctx, append([]string{"hash-object", "--no-filters", "--"}, paths...)...)
	return slices.ContainsFunc(postImageIDPattern.FindAllSubmatch(patch, -1), func(match [][]byte) bool { return strings.Contains(ids, string(match[1])) })
}

// listPatchPaths returns the new paths in patch, or the old paths if options includes --reverse.
func (t workTree) listPatchPaths(ctx context.Context, patch []byte, options ...string) ([]string, error) {
	stats, err := t.runGitApply(ctx, patch, append(options, "--numstat", "-z")...)
	var paths []string
	for stat := range strings.SplitSeq(stats, "\x00") {
		if fields := strings.SplitN(stat, "\t", 3); len(fields) == 3 {
			paths = append(paths, fields[2])
		}
	}
	return paths, err
}

// computeRemainingPatch returns the paths that c changes, and a patch of the changes that are not yet applied.
func (t workTree) computeRemainingPatch(ctx context.Context, c changeSet) (paths []string, merged []byte, err error) {
	if len(c.patch) == 0 {
		return []string{}, nil, nil
	}
	newPaths, errTo := t.listPatchPaths(ctx, c.patch)
	oldPaths, errFrom := t.listPatchPaths(ctx, c.patch, "--reverse")
	if err := errors.Join(errTo, errFrom); err != nil {
		return nil, nil, err
	}
	paths = slices.Compact(slices.Sorted(slices.Values(append(newPaths, oldPaths...))))
	if merged, err = t.mergeChanges(ctx, c, paths); err == nil || t.containsPatch(ctx, c.patch) {
		return paths, merged, nil
	}
	// A merge fails on a creation, deletion or rename that is already applied, so retry without those.
	var remainingPatch []byte
	for _, part := range splitPatchByFile(c.patch) {
		if !createDeleteRenamePattern.Match(part) || !t.containsPatch(ctx, part) {
			remainingPatch = append(remainingPatch, part...)
		}
	}
	if len(remainingPatch) < len(c.patch) {
		c.patch = remainingPatch
		merged, err = t.mergeChanges(ctx, c, paths)
	}
	return paths, merged, err
}

var (
	diffHeaderPattern         = regexp.MustCompile(`(?m)^diff --git `)
	createDeleteRenamePattern = regexp.MustCompile(`(?m)^(new file mode|deleted file mode|rename from) `)
)

func splitPatchByFile(patch []byte) (parts [][]byte) {
	for _, match := range slices.Backward(diffHeaderPattern.FindAllIndex(patch, -1)) {
		parts, patch = append(parts, patch[match[0]:]), patch[:match[0]]
	}
	slices.Reverse(parts)
	return parts
}

func (t workTree) applyChanges(ctx context.Context, c changeSet) (ApplyResult, error) {
	paths, merged, err := t.computeRemainingPatch(ctx, c)
	if err == nil && len(merged) == 0 {
		return ApplyResult{Files: paths, AlreadyApplied: len(paths) > 0}, nil
	}
	if err == nil {
		_, err = t.runGitApply(ctx, merged, "--check")
	}
	if err != nil {
		return ApplyResult{}, toConflictError(err, c.runID)
	}
	// Cancellation must not interrupt the writes.
	if err := t.installIndex(context.WithoutCancel(ctx)); err != nil {
		return ApplyResult{}, err
	}
	return ApplyResult{Files: paths}, nil
}
