package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// A Git runs git commands in Dir with the environment Env.
type Git struct {
	Dir string
	Env []string
}

// newIsolatedGit returns a Git for gitDir, which only this program may have written. It ignores system and global
// configuration, so no content of the work tree can run a hook, filter or file system monitor.
func newIsolatedGit(gitDir string) Git {
	gitDir, _ = filepath.Abs(gitDir) // On error gitDir is empty, and git reports the failure.
	return Git{Dir: "/", Env: []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + gitDir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
	}}
}

func (g Git) withEnv(env ...string) Git {
	g.Env = append(env, g.Env...)
	return g
}

// WithWorkTree returns a copy of g whose work tree is dir.
func (g Git) WithWorkTree(dir string) Git {
	g.Dir = dir
	return g.withEnv("GIT_WORK_TREE=.")
}

// noConversionAttributes overrides the work tree's .gitattributes, to disable all content conversion.
const noConversionAttributes = "* -text -eol -crlf -ident -filter -working-tree-encoding\n"

// InitIsolatedGit creates the bare repository gitDir, and returns newIsolatedGit for it. ignorePatterns apply in
// addition to the work tree's .gitignore files.
func InitIsolatedGit(ctx context.Context, gitDir, ignorePatterns string) (Git, error) {
	g := newIsolatedGit(gitDir)
	if _, err := g.ReadOutput(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return g, err
	}
	return g, errors.Join(writeInfoFile(gitDir, "attributes", noConversionAttributes), writeInfoFile(gitDir, "exclude", ignorePatterns))
}

func writeInfoFile(gitDir, name, content string) error {
	info := filepath.Join(gitDir, "info")
	return errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, name), []byte(content), 0o600))
}

// A GitError is a non-zero exit of git.
type GitError struct{ Subcommand, Stderr string }

func (e *GitError) Error() string { return "git " + e.Subcommand + ": " + e.Stderr }

// Run runs git with args. stdin and stdout may be nil. A non-zero exit is a *GitError.
func (g Git) Run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "core.quotePath=false"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.Dir, g.Env, stdin, stdout, &stderr
	err := cmd.Run()
	_, gitErr := errors.AsType[*exec.ExitError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case gitErr:
		return &GitError{Subcommand: args[0], Stderr: strings.TrimSpace(stderr.String())}
	case errors.Is(err, exec.ErrNotFound):
		return apperror.New(errorcode.FailedPrecondition, "working on a repository needs git, on the server and on the client; install it")
	default:
		return err
	}
}

// ReadOutput returns the standard output of git with args, without the trailing newline.
func (g Git) ReadOutput(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := g.Run(ctx, nil, &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// ReadPaths returns the NUL-separated standard output of git with args, which must include -z.
func (g Git) ReadPaths(ctx context.Context, args ...string) ([]string, error) {
	text, err := g.ReadOutput(ctx, args...)
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 }), err
}
