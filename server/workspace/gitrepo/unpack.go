package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// unpackArchive extracts upload into workspaceDir, and returns its manifest and the paths of the work tree's files.
func unpackArchive(ctx context.Context, upload io.Reader, workspaceDir string) (manifest *Manifest, paths []string, err error) {
	root, err := os.OpenRoot(workspaceDir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	// The git directory is built outside the workspace, so that no symlink in upload can redirect a write into it.
	gitDir, err := os.MkdirTemp(filepath.Dir(workspaceDir), "partial-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(gitDir)
	g := newIsolatedGit(gitDir)
	err = archiveVisitor{
		onManifest: func(parsed *Manifest) error {
			manifest = parsed
			return initRepository(ctx, g, gitDir, manifest)
		},
		onHistory: func(pack io.Reader) error { return g.Run(ctx, pack, nil, "index-pack", "--stdin") },
		onFile: func(f treeFile, isDependency bool) error {
			if !isDependency {
				paths = append(paths, f.path)
			}
			return writeFile(root, f)
		},
	}.readArchive(upload)
	if err == nil {
		err = restoreRefsAndIndex(ctx, g, manifest)
	}
	if gitErr, ok := errors.AsType[*GitError](err); ok {
		return nil, nil, apperror.New(errorcode.Invalid, "the repository's history cannot be read: %v", gitErr)
	}
	if err != nil {
		return nil, nil, err
	}
	return manifest, paths, os.Rename(gitDir, filepath.Join(workspaceDir, ".git"))
}

func initRepository(ctx context.Context, g Git, gitDir string, manifest *Manifest) error {
	if len(manifest.Head) == 64 {
		g = g.withEnv("GIT_DEFAULT_HASH=sha256")
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--bare", "--template="},
		{"config", "core.bare", "false"},
		{"config", "user.name", "Squadwatch"},
		{"config", "user.email", "squadwatch@localhost"},
	} {
		if _, err := g.ReadOutput(ctx, args...); err != nil {
			return err
		}
	}
	if len(manifest.ShallowCommits) > 0 {
		if err := os.WriteFile(filepath.Join(gitDir, "shallow"), []byte(strings.Join(manifest.ShallowCommits, "\n")+"\n"), 0o600); err != nil {
			return err
		}
	}
	return writeInfoFile(gitDir, "exclude", manifest.IgnorePatterns+"\n"+strings.Join(buildExcludePatterns(manifest.Dependencies), "\n")+"\n")
}

// restoreRefsAndIndex sets the refs and the index from manifest, without modifying the work tree.
func restoreRefsAndIndex(ctx context.Context, g Git, manifest *Manifest) error {
	var updates strings.Builder
	for ref, id := range manifest.Refs {
		fmt.Fprintf(&updates, "update %s %s\n", ref, id)
	}
	if manifest.Branch == "" && manifest.Head != "" {
		fmt.Fprintf(&updates, "update HEAD %s\n", manifest.Head)
	}
	if err := g.Run(ctx, strings.NewReader(updates.String()), nil, "update-ref", "--no-deref", "--stdin"); err != nil {
		return err
	}
	if manifest.Branch != "" {
		if _, err := g.ReadOutput(ctx, "symbolic-ref", "HEAD", manifest.Branch); err != nil {
			return err
		}
	}
	if manifest.Head == "" {
		return nil
	}
	_, err := g.ReadOutput(ctx, "read-tree", "HEAD")
	return err
}
