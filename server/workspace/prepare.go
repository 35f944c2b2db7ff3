package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// PrepareRun atomically creates the workspace of runID, unless it exists. It copies the session's attachments and, if
// previousRunID is not empty, that run's files. If both have a path, the later modification time wins.
func (w *Workspaces) PrepareRun(runID, sessionID, previousRunID string) error {
	directory := w.GetRunDirectory(runID)
	if directory.Exists() {
		return nil
	}
	stagingDirectory, err := w.createStagingDirectory()
	if err != nil {
		return err
	}
	defer os.RemoveAll(stagingDirectory)
	for _, source := range []Directory{w.GetAttachmentDirectory(sessionID), w.GetRunDirectory(previousRunID)} {
		if err := copyNewerEntries(stagingDirectory, source); err != nil {
			return fmt.Errorf("copying files into the workspace: %w", err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(string(directory)), 0o700); err != nil {
		return err
	}
	if err := os.Rename(stagingDirectory, string(directory)); err != nil && !directory.Exists() {
		return err
	}
	return nil
}

// copyNewerEntries copies directories, files and symlinks from source to dir with their modes and modification times,
// unless dir has a newer entry. It skips FIFOs and sockets.
func copyNewerEntries(dir string, source Directory) error {
	if !source.Exists() {
		return nil
	}
	sourceRoot, err := os.OpenRoot(string(source))
	if err != nil {
		return err
	}
	defer sourceRoot.Close()
	targetRoot, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer targetRoot.Close()
	return fs.WalkDir(sourceRoot.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if existingInfo, err := targetRoot.Lstat(name); err == nil && (!existingInfo.IsDir() || !info.IsDir()) {
			if existingInfo.ModTime().After(info.ModTime()) {
				return skipEntry(entry)
			}
			if err := targetRoot.RemoveAll(name); err != nil {
				return err
			}
		}
		return copyEntry(targetRoot, sourceRoot, name, info)
	})
}

func skipEntry(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func copyEntry(targetRoot, sourceRoot *os.Root, name string, info fs.FileInfo) error {
	switch info.Mode().Type() {
	case fs.ModeDir:
		return targetRoot.MkdirAll(name, directoryMode)
	case fs.ModeSymlink:
		target, err := sourceRoot.Readlink(name)
		if err != nil {
			return err
		}
		return targetRoot.Symlink(target, name)
	case 0:
		sourceFile, _, err := openRegularFile(sourceRoot, name)
		if err != nil {
			return err
		}
		defer sourceFile.Close()
		targetFile, err := targetRoot.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(targetFile, sourceFile)
		return errors.Join(err, targetFile.Close(), targetRoot.Chtimes(name, info.ModTime(), info.ModTime()))
	default:
		return nil
	}
}
