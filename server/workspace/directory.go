package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/atomicfile"
	"squadwatch/server/workspace/document"
	"squadwatch/shared/errorcode"
)

// MaxFileBytes is the size limit of an attachment and of ReadFile.
const MaxFileBytes = 50 << 20

const (
	directoryMode = 0o755
	fileMode      = 0o644
)

// A Directory is the root of a run's or session's files. Its methods take relative paths, never block on a FIFO, and return
// errors that contain no host path.
type Directory string

// Exists reports whether the directory exists.
func (d Directory) Exists() bool {
	_, err := os.Stat(string(d))
	return err == nil
}

// Remove deletes the directory recursively, if it exists.
func (d Directory) Remove() error {
	if err := os.RemoveAll(string(d)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Some build tools leave read-only directories.
	err := d.withRoot(".", func(root *os.Root, name string) error {
		return fs.WalkDir(root.FS(), name, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				err = root.Chmod(name, directoryMode)
			}
			return err
		})
	})
	return errors.Join(err, os.RemoveAll(string(d)))
}

// Open opens a regular file for reading.
func (d Directory) Open(name string) (file *os.File, info fs.FileInfo, err error) {
	err = d.withRoot(name, func(root *os.Root, name string) error {
		file, info, err = openRegularFile(root, name)
		return err
	})
	return file, info, err
}

// ReadFile returns a regular file of at most MaxFileBytes bytes.
func (d Directory) ReadFile(name string) ([]byte, error) {
	file, info, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > MaxFileBytes {
		return nil, NewFileTooLargeError(name)
	}
	data := make([]byte, info.Size())
	size, err := io.ReadFull(file, data)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) { // The file may have been truncated.
		return nil, translatePathError(name, err)
	}
	return data[:size], nil
}

// ReadDocument returns a file's text, and the file's size.
func (d Directory) ReadDocument(ctx context.Context, name string, format document.Format) (doc *document.Document, size int, err error) {
	data, err := d.ReadFile(name)
	if err == nil {
		doc, err = document.Read(ctx, document.Source{Name: name, Format: format, Data: data})
	}
	return doc, len(data), err
}

// NewFileTooLargeError returns the error for a file name that exceeds MaxFileBytes.
func NewFileTooLargeError(name string) error {
	return apperror.New(errorcode.LimitExceeded, "%s is larger than the limit of %d MB", name, MaxFileBytes>>20)
}

// WriteFile atomically replaces the regular file name, or creates it and its parent directories.
func (d Directory) WriteFile(name string, data []byte) error {
	return d.withRoot(name, func(root *os.Root, name string) error {
		if err := root.MkdirAll(path.Dir(name), directoryMode); err != nil {
			return err
		}
		return atomicfile.Write(root, name, bytes.NewReader(data), fileMode)
	})
}

// ResolveSymlinks returns the relative path that name resolves to, or name if it does not resolve inside the directory.
func (d Directory) ResolveSymlinks(name string) string {
	dir, dirErr := filepath.EvalSymlinks(string(d))
	target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if relativePath, ok := strings.CutPrefix(target, dir+"/"); ok && dirErr == nil && err == nil {
		return relativePath
	}
	return name
}

func (d Directory) withRoot(name string, operation func(root *os.Root, name string) error) error {
	if path.IsAbs(name) {
		return apperror.New(errorcode.Invalid, "the path is absolute; give one that is relative to the workspace")
	}
	root, err := os.OpenRoot(string(d))
	if err == nil {
		defer root.Close()
		err = operation(root, path.Clean(name))
	}
	return translatePathError(name, err)
}

func openRegularFile(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = syscall.EISDIR
	case !info.Mode().IsRegular():
		err = atomicfile.ErrNotRegular
	default:
		return file, info, nil
	}
	return nil, nil, errors.Join(err, file.Close())
}

// translatePathError converts err, which contains the host path, to an application error that contains only name.
func translatePathError(name string, err error) error {
	pathErr, isPathError := errors.AsType[*fs.PathError](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return apperror.New(errorcode.NotFound, "%s does not exist", name)
	case errors.Is(err, atomicfile.ErrNotRegular) || errno == syscall.ENXIO:
		return apperror.New(errorcode.Invalid, "%s is not a regular file", name)
	case errno == syscall.EISDIR:
		return apperror.New(errorcode.Invalid, "%s is a folder", name)
	case errno == syscall.ENOTDIR || errno == syscall.EEXIST:
		return apperror.New(errorcode.Invalid, "%s has a file where its path needs a folder", name)
	case isErrno:
		return apperror.New(errorcode.Invalid, "%s: %v", name, errno)
	case isPathError && strings.Contains(pathErr.Err.Error(), "escapes"): // os does not export this error.
		return apperror.New(errorcode.Invalid, "%s leads outside the workspace", name)
	default:
		return err
	}
}
