package gitrepo

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// The limits of an upload, including history and dependency directories, and of a workspace snapshot.
const (
	maxRepositoryBytes = 4 << 30
	maxRepositoryFiles = 500_000
)

// A quota counts files and bytes against maxRepositoryFiles and maxRepositoryBytes.
type quota struct{ fileCount, byteCount int64 }

func (t *quota) addFile(name string, size int64) error {
	t.fileCount++
	if t.fileCount > maxRepositoryFiles || size > maxRepositoryBytes-t.byteCount {
		return apperror.New(errorcode.LimitExceeded,
			"the repository exceeds the limit of %d GiB or %d files at %q; ignore what is not needed in .gitignore", maxRepositoryBytes>>30, maxRepositoryFiles, name)
	}
	t.byteCount += size
	return nil
}

// A treeFile is a regular file or a symlink in a work tree.
type treeFile struct {
	path string
	perm fs.FileMode
	// linkTarget is the target of a symbolic link. Without one, content has size bytes.
	linkTarget string
	size       int64
	content    io.Reader
}

// isTreePath reports whether name is inside the work tree and outside every .git directory.
func isTreePath(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git")
	})
}

// ListFiles returns the paths that list returns for dir in root. Git does not descend into nested repositories, so
// ListFiles calls list for each of them.
func ListFiles(ctx context.Context, root *os.Root, dir string, list func(ctx context.Context, dir string) ([]string, error)) ([]string, error) {
	names, err := list(ctx, filepath.Join(root.Name(), dir))
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range names {
		name = path.Join(dir, name)
		if !isNestedRepository(root, name) || name == path.Clean(dir) {
			paths = append(paths, name)
			continue
		}
		nested, err := ListFiles(ctx, root, name, list)
		if err != nil {
			return nil, err
		}
		paths = append(paths, nested...)
	}
	return paths, nil
}

func isNestedRepository(root *os.Root, name string) bool {
	if !IsDirectory(root, name) {
		return false
	}
	_, err := root.Lstat(path.Join(name, ".git"))
	return err == nil
}

// IsDirectory reports whether name is a directory in root, and not a symlink to one.
func IsDirectory(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	return err == nil && info.IsDir()
}

// readFiles calls visit once for each of paths that is a regular file or symlink, and adds it to usage. It follows no
// symlink.
func readFiles(root *os.Root, paths []string, usage *quota, visit func(treeFile) error) error {
	directories := map[string]bool{".": true}
	var isReachable func(dir string) bool
	isReachable = func(dir string) bool {
		if _, isCached := directories[dir]; !isCached {
			directories[dir] = isReachable(path.Dir(dir)) && IsDirectory(root, dir)
		}
		return directories[dir]
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if !isTreePath(name) || !isReachable(path.Dir(name)) {
			continue
		}
		err := readFile(root, name, func(f treeFile) error {
			if err := usage.addFile(name, f.size); err != nil {
				return err
			}
			return visit(f)
		})
		if errors.Is(err, fs.ErrPermission) {
			return apperror.New(errorcode.Conflict, "there is no permission to read %q", name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func readFile(root *os.Root, name string, visit func(treeFile) error) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		link, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return visit(treeFile{path: name, linkTarget: link})
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	// O_NONBLOCK is required because a member can replace the file with a FIFO after Lstat.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	err = visit(treeFile{path: name, perm: info.Mode().Perm(), size: info.Size(), content: file})
	if errors.Is(err, io.EOF) {
		return apperror.New(errorcode.Conflict, "%q changed while it was being read; try again", name)
	}
	return err
}

// writeFile creates f in root, replacing any existing file.
func writeFile(root *os.Root, f treeFile) error {
	if err := root.MkdirAll(path.Dir(f.path), 0o755); err != nil {
		return err
	}
	if err := root.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.linkTarget != "" {
		return root.Symlink(f.linkTarget, f.path)
	}
	file, err := root.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, f.content)
	return errors.Join(err, file.Close())
}

// getGitMode returns the mode that git stores for f, which depends only on the owner's execute bit.
func (f treeFile) getGitMode() fs.FileMode {
	if f.perm&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

// CreateUnlinkedFile returns an unlinked temporary file, which is deleted on Close.
func CreateUnlinkedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "squadwatch-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
