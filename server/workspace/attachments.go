package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// The limits of a session's attachments.
const (
	maxSessionFiles = 1000
	maxSessionBytes = 500 << 20
	maxPathBytes    = 1024
)

// AddAttachment stores a file in a session, replacing one at the same path. A failed upload changes nothing.
func (w *Workspaces) AddAttachment(sessionID, name string, content io.Reader) (File, error) {
	if name == "." || !fs.ValidPath(name) || len(name) > maxPathBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return File{}, apperror.New(errorcode.Invalid,
			`%.100q is not a path for a file: it must be relative, at most %d bytes, and have no ".." or control characters`, name, maxPathBytes)
	}
	if isTemporaryFile(path.Base(name)) {
		return File{}, apperror.New(errorcode.Invalid, "%.100q has a file name that is reserved for temporary files", name)
	}
	stagingDirectory, err := w.createStagingDirectory()
	if err != nil {
		return File{}, err
	}
	defer os.RemoveAll(stagingDirectory)
	uploadPath := filepath.Join(stagingDirectory, "upload")
	size, err := writeUpload(uploadPath, name, content)
	if err != nil {
		return File{}, err
	}
	file, directory := File{name, size}, w.GetAttachmentDirectory(sessionID)

	unlock, err := w.lockAttachments(directory)
	if err != nil {
		return File{}, err
	}
	defer unlock()
	if err := os.MkdirAll(string(directory), 0o700); err != nil {
		return File{}, err
	}
	if err := directory.checkQuota(file); err != nil {
		return File{}, err
	}
	return file, directory.withRoot(name, func(root *os.Root, name string) error {
		if err := root.MkdirAll(path.Dir(name), directoryMode); err != nil {
			return err
		}
		// Only uploads write to this directory, so the path contains no symlink.
		return os.Rename(uploadPath, filepath.Join(string(directory), name))
	})
}

func writeUpload(uploadPath, name string, content io.Reader) (int, error) {
	file, err := os.OpenFile(uploadPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	size, err := io.Copy(file, io.LimitReader(content, MaxFileBytes+1))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return 0, apperror.New(errorcode.Invalid, "the upload of %s ended before its body was complete", name)
	case err != nil:
		return 0, err
	case size > MaxFileBytes:
		return 0, NewFileTooLargeError(name)
	}
	return int(size), file.Sync()
}

func (d Directory) checkQuota(added File) error {
	count, size := 1, added.Size
	err := d.Walk(".", func(file File, isDir bool) error {
		if isDir && file.Path == added.Path {
			return apperror.New(errorcode.Invalid, "%s is a folder", added.Path)
		}
		if !isDir && file.Path != added.Path {
			count, size = count+1, size+file.Size
		}
		return nil
	})
	if err == nil && (count > maxSessionFiles || size > maxSessionBytes) {
		return apperror.New(errorcode.LimitExceeded, "%s does not fit: a session holds at most %d files and %d MB",
			added.Path, maxSessionFiles, maxSessionBytes>>20)
	}
	return err
}

// DeleteAttachment deletes the attachment name from a session. Runs keep the copies that they started with.
func (w *Workspaces) DeleteAttachment(sessionID, name string) error {
	directory := w.GetAttachmentDirectory(sessionID)
	unlock, err := w.lockAttachments(directory)
	if err != nil {
		return err
	}
	defer unlock()
	file, _, err := directory.Open(name) // Open rejects a directory.
	if err != nil {
		return err
	}
	defer file.Close()
	return directory.withRoot(name, func(root *os.Root, name string) error {
		if err := root.Remove(name); err != nil {
			return err
		}
		// Remove empty parent directories, so that a file can reuse their names.
		for parent := path.Dir(name); parent != "." && root.Remove(parent) == nil; {
			parent = path.Dir(parent)
		}
		return nil
	})
}
