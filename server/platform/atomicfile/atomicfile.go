// Package atomicfile replaces files atomically: after an error or a crash, a file has
// either its old content or all of its new content.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// TempPrefix starts the name of every temporary file, so that listings can omit them.
const TempPrefix = ".squadwatch-tmp-"

// maxSymlinks is the length of the longest chain of symbolic links that Write follows.
const maxSymlinks = 40

// ErrNotRegular means that the destination is a pipe, a socket or a device.
var ErrNotRegular = errors.New("not a regular file")

// A FileSystem resolves the names given to Write. *os.Root and Host implement it.
type FileSystem interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Readlink(name string) (string, error)
	Rename(oldName, newName string) error
	Remove(name string) error
}

// Host is the FileSystem of package os, which is not confined to a directory.
var Host FileSystem = hostFileSystem{}

type hostFileSystem struct{}

func (hostFileSystem) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (hostFileSystem) Readlink(name string) (string, error) { return os.Readlink(name) }
func (hostFileSystem) Rename(oldName, newName string) error { return os.Rename(oldName, newName) }
func (hostFileSystem) Remove(name string) error             { return os.Remove(name) }

// Write copies content to a temporary file in the destination's directory, and renames it to name.
// Like os.WriteFile, it follows symbolic links, refuses a read-only file, keeps the permissions
// of an existing file, and creates a new one with perm before the umask.
// Other hard links to the file keep the old content.
func Write(files FileSystem, name string, content io.Reader, perm fs.FileMode) error {
	existing, err := statWritable(files, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if existing != nil {
		perm = 0o600 // The content is private until copyMetadata has run.
	}
	target, err := resolveSymlinks(files, name)
	if err != nil {
		return err
	}
	directory, _ := path.Split(target)
	tempName := directory + TempPrefix + rand.Text()
	temp, err := files.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return setErrorPath(err, tempName, name)
	}
	if _, err = io.Copy(temp, content); err == nil && existing != nil {
		err = copyMetadata(temp, existing)
	}
	if err == nil {
		err = temp.Sync()
	}
	if err = errors.Join(setErrorPath(err, temp.Name(), name), temp.Close()); err == nil {
		err = files.Rename(tempName, target)
	}
	if err != nil {
		return errors.Join(err, files.Remove(tempName))
	}
	return nil
}

// setErrorPath makes an error about tempName report name, which is the path that the caller knows.
func setErrorPath(err error, tempName, name string) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && pathError.Path == tempName {
		pathError.Path = name
	}
	return err
}

// statWritable returns the metadata of name if it is a regular file that this process may write.
func statWritable(files FileSystem, name string) (fs.FileInfo, error) {
	file, err := files.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "write", Path: name, Err: ErrNotRegular}
	}
	return info, err
}

// resolveSymlinks follows the last element of name until it is not a symbolic link. The result need
// not exist. It is not cleaned, because ".." after a link to a directory cannot be resolved lexically.
func resolveSymlinks(files FileSystem, name string) (string, error) {
	for range maxSymlinks {
		target, err := files.Readlink(name)
		if errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrNotExist) {
			return name, nil
		}
		if err != nil {
			return "", err
		}
		if directory, _ := path.Split(name); !path.IsAbs(target) {
			target = directory + target
		}
		name = target
	}
	return "", &fs.PathError{Op: "write", Path: name, Err: syscall.ELOOP}
}

func copyMetadata(file *os.File, source fs.FileInfo) error {
	if stat, ok := source.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid)) // An unprivileged process cannot set another owner.
	}
	return file.Chmod(source.Mode().Perm())
}
