package gitsync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/atomicfile"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/errorcode"
)

// An installation moves the result of a merge into the work tree. It writes all new content to
// a staging directory first, so that neither the commit nor the rollback writes any file content.
type installation struct {
	root                       *os.Root
	stagingDirectory           string
	writtenPaths, deletedPaths []string
	rollbackSteps              []func() error
}

// installIndex makes the work tree match the index that mergeChanges produced. On error the work tree is unchanged.
func (t workTree) installIndex(ctx context.Context) error {
	written, writtenErr := t.git.ReadPaths(ctx, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=d", workTreeRef)
	deleted, deletedErr := t.git.ReadPaths(ctx, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=D", workTreeRef)
	if err := errors.Join(writtenErr, deletedErr); err != nil {
		return err
	}
	root, err := os.OpenRoot(t.git.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	install := installation{root: root, stagingDirectory: atomicfile.TempPrefix + rand.Text(), writtenPaths: written, deletedPaths: deleted}
	if err = install.stageFiles(ctx, t.git); err == nil {
		err = install.commitFiles()
	}
	if err != nil {
		if rollbackErr := install.rollBack(); rollbackErr != nil {
			return fmt.Errorf("%w; the rollback failed, and the original files are in %s: %w", err, install.stagingDirectory, rollbackErr)
		}
		err = fmt.Errorf("nothing was changed: %w", err)
	}
	return errors.Join(err, root.RemoveAll(install.stagingDirectory))
}

func (i *installation) getStagedPath(name string) string {
	return path.Join(i.stagingDirectory, "new", name)
}

func (i *installation) stageFiles(ctx context.Context, g gitrepo.Git) error {
	if err := i.root.Mkdir(i.stagingDirectory, 0o700); err != nil || len(i.writtenPaths) == 0 {
		return err
	}
	names := strings.NewReader(strings.Join(i.writtenPaths, "\x00") + "\x00")
	if err := g.Run(ctx, names, nil, "checkout-index", "--prefix="+i.getStagedPath("")+"/", "-z", "--stdin"); err != nil {
		return err
	}
	for _, name := range i.writtenPaths {
		if err := i.syncStagedFile(name); err != nil {
			return err
		}
	}
	return nil
}

// syncStagedFile flushes a staged file, and gives it the permissions of the file that it replaces.
// The execute bits change only if the run changed them.
func (i *installation) syncStagedFile(name string) error {
	staged, err := i.root.Lstat(i.getStagedPath(name))
	if err != nil || !staged.Mode().IsRegular() {
		return err
	}
	file, err := i.root.Open(i.getStagedPath(name))
	if err != nil {
		return err
	}
	defer file.Close()
	if existing, err := i.root.Lstat(name); err == nil && existing.Mode().IsRegular() {
		perm := existing.Mode().Perm()
		if executable := staged.Mode() & 0o100; executable != perm&0o100 {
			if perm &^= 0o111; executable != 0 {
				perm |= perm & 0o444 >> 2
			}
		}
		if err := file.Chmod(perm); err != nil {
			return err
		}
	}
	return file.Sync()
}

func (i *installation) commitFiles() error {
	for _, name := range i.deletedPaths {
		if err := i.backUpFile(name, i.root.Rename); err != nil {
			return err
		}
	}
	for _, name := range i.writtenPaths {
		err := i.replaceFile(name)
		if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
			return apperror.New(errorcode.Conflict, "%s conflicts with a file or directory in your work tree", name)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range i.deletedPaths {
		i.removeEmptyParents(name, ".")
	}
	return nil
}

func (i *installation) replaceFile(name string) error {
	existing, err := i.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		i.rollbackSteps = append(i.rollbackSteps, func() error { i.removeEmptyParents(name, "."); return nil })
		err = i.root.MkdirAll(path.Dir(name), 0o777)
	case err != nil:
	case existing.IsDir():
		for _, deleted := range i.deletedPaths {
			if strings.HasPrefix(deleted, name+"/") {
				i.removeEmptyParents(deleted, name)
			}
		}
		err = i.root.Remove(name)
	default:
		// With a hard link as the backup, name exists at every moment. Some file systems have none.
		if i.backUpFile(name, i.root.Link) != nil {
			if err := i.backUpFile(name, i.root.Rename); err != nil {
				return err
			}
		}
		return i.root.Rename(i.getStagedPath(name), name)
	}
	if err == nil {
		err = i.root.Rename(i.getStagedPath(name), name)
	}
	if err == nil {
		i.rollbackSteps = append(i.rollbackSteps, func() error { return i.root.Remove(name) })
	}
	return err
}

// backUpFile links or renames name into the staging directory, and registers the step that restores it.
func (i *installation) backUpFile(name string, transfer func(oldName, newName string) error) error {
	backup := path.Join(i.stagingDirectory, strconv.Itoa(len(i.rollbackSteps)))
	if err := transfer(name, backup); err != nil {
		return err
	}
	i.rollbackSteps = append(i.rollbackSteps, func() error {
		return errors.Join(i.root.MkdirAll(path.Dir(name), 0o777), i.root.Rename(backup, name))
	})
	return nil
}

// removeEmptyParents removes the empty directories above name, up to but excluding ancestor.
func (i *installation) removeEmptyParents(name, ancestor string) {
	for directory := path.Dir(name); directory != ancestor && gitrepo.IsDirectory(i.root, directory) && i.root.Remove(directory) == nil; {
		directory = path.Dir(directory)
	}
}

func (i *installation) rollBack() (err error) {
	for _, step := range slices.Backward(i.rollbackSteps) {
		err = errors.Join(err, step())
	}
	return err
}
