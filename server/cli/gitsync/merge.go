package gitsync

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/errorcode"
)

// workTreeRef is the snapshot of the user's files that mergeChanges starts from.
const workTreeRef = "refs/heads/mine"

// mergeChanges does a three-way merge of c with the user's current files at paths, leaves the result in the index, and
// returns a patch from the current files to it. Context matching alone would fail next to an unrelated edit, and could
// apply a hunk to another region with identical context.
func (t workTree) mergeChanges(ctx context.Context, c changeSet, paths []string) ([]byte, error) {
	if len(c.patch) == 0 {
		return nil, nil
	}
	root, err := os.OpenRoot(t.git.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := gitrepo.CommitFiles(ctx, t.git, root, paths, workTreeRef); err != nil {
		return nil, err
	}
	if err := t.fetchBases(ctx, c); err != nil {
		return nil, err
	}
	if _, err := t.git.ReadOutput(ctx, "read-tree", workTreeRef); err != nil {
		return nil, err
	}
	// Git merges two added files only if the index has their stat information.
	if _, err := t.git.ReadOutput(ctx, "update-index", "-q", "--refresh"); err != nil {
		return nil, err
	}
	if _, err := t.runGitApply(ctx, c.patch, "--cached", "--3way"); err != nil {
		return nil, err
	}
	var merged bytes.Buffer
	err = t.git.Run(ctx, nil, &merged, "diff-index", "--cached", "--patch", "--binary", "--full-index", workTreeRef)
	return merged.Bytes(), err
}

// fetchBases downloads the pre-image blobs of c, unless the object store has all of them.
func (t workTree) fetchBases(ctx context.Context, c changeSet) error {
	var batchOutput strings.Builder
	if err := t.git.Run(ctx, strings.NewReader(gitrepo.ExtractBaseIDs(c.patch)), &batchOutput, "cat-file", "--batch-check"); err != nil {
		return err
	}
	if !strings.Contains(batchOutput.String(), " missing\n") {
		return nil
	}
	pack, _, err := c.fetchPatchRoute(ctx, "&bases")
	if err != nil {
		return err
	}
	return t.git.Run(ctx, bytes.NewReader(pack), nil, "index-pack", "--stdin")
}

// toConflictError converts a failure of git apply to a Conflict error that lists only the conflicting paths.
func toConflictError(err error, runID string) error {
	gitErr, ok := errors.AsType[*gitrepo.GitError](err)
	if !ok {
		return err
	}
	var causes strings.Builder
	for line := range strings.SplitSeq(gitErr.Stderr, "\n") {
		if path, unmerged := strings.CutPrefix(line, "U "); unmerged {
			causes.WriteString("  " + path + ": you changed the same lines\n")
		} else if message, isError := strings.CutPrefix(line, "error: "); isError && !strings.Contains(message, "3-way merge") {
			causes.WriteString("  " + strings.Replace(message, "does not exist in index", "you removed it", 1) + "\n")
		}
	}
	if causes.Len() == 0 {
		return err
	}
	return apperror.New(errorcode.Conflict, "the run's changes conflict with yours, so nothing was changed:\n%s"+
		"To take what fits, in the repository's root directory: squadwatch apply %s --print | git apply --reject", causes.String(), runID)
}
