// Package gitsync is the command line's side of a run on a git repository: it uploads a copy of the
// user's repository, and applies the run's changes to the user's work tree.
package gitsync

import (
	"context"
	"errors"
	"os"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/errorcode"
)

// newUserGit returns a Git that reads the repository in dir with the user's configuration, and takes no optional locks.
func newUserGit(dir string) gitrepo.Git {
	return gitrepo.Git{Dir: dir, Env: append(os.Environ(), "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1")}
}

// findTopLevel returns the root of the user's repository that dir is in.
func findTopLevel(ctx context.Context, dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", apperror.New(errorcode.Invalid, "%s is not a directory", dir)
	}
	topLevel, err := newUserGit(dir).ReadOutput(ctx, "rev-parse", "--show-toplevel")
	if gitErr, ok := errors.AsType[*gitrepo.GitError](err); ok {
		return "", apperror.New(errorcode.Invalid, "%s is not in a usable git repository (%s)", dir, gitErr.Stderr)
	}
	return topLevel, err
}
