package workspace

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"squadwatch/server/platform/atomicfile"
	"squadwatch/server/platform/pagination"
)

// A File is a regular file, or a symlink to one in the same directory tree.
type File struct {
	Path string `json:"path"`
	Size int    `json:"size"`
}

// Walk calls visit for the file name, or in lexical order for every entry below the directory name. It does not descend
// into symlinks. visit can return fs.SkipDir and fs.SkipAll.
func (d Directory) Walk(name string, visit func(file File, isDir bool) error) error {
	return d.withRoot(name, func(root *os.Root, start string) error {
		if _, err := root.Stat(start); err != nil {
			return err
		}
		return fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return handleWalkError(name == start, err)
			case entry.IsDir() && name == start:
				return nil
			case entry.IsDir():
				return visit(File{Path: name}, true)
			case isTemporaryFile(entry.Name()):
				return nil
			}
			info, err := entry.Info()
			if entry.Type() == fs.ModeSymlink {
				info, err = root.Stat(name)
			}
			if err == nil && info.Mode().IsRegular() {
				return visit(File{name, int(info.Size())}, false)
			}
			return nil
		})
	})
}

// isTemporaryFile reports whether name belongs to a WriteFile that is in progress or was interrupted.
func isTemporaryFile(name string) bool { return strings.HasPrefix(name, atomicfile.TempPrefix) }

// handleWalkError skips a subdirectory that a command has deleted or made unreadable during the walk.
func handleWalkError(isStart bool, err error) error {
	if isStart {
		return err
	}
	return fs.SkipDir
}

// ListFiles returns a page of the files, sorted by path, excluding .git. It is empty if the directory does not exist.
func (d Directory) ListFiles(page pagination.Page) (pagination.List[File], error) {
	if !d.Exists() {
		return pagination.List[File]{}, nil
	}
	var files []File
	cursorParts := strings.Split(page.After, "/")
	err := d.Walk(".", func(file File, isDir bool) error {
		parts := strings.Split(file.Path, "/")
		switch {
		case isDir && (parts[len(parts)-1] == ".git" || slices.Compare(parts, cursorParts[:min(len(parts), len(cursorParts))]) < 0):
			return fs.SkipDir
		case isDir || slices.Compare(parts, cursorParts) <= 0:
			return nil
		}
		if files = append(files, file); len(files) > page.First {
			return fs.SkipAll
		}
		return nil
	})
	return pagination.NewList(files, page, func(file File) string { return file.Path }), err
}
