package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace"
	"squadwatch/shared/errorcode"
)

// MaxFileBytes limits the total size of the files sent to a runner.
const MaxFileBytes = 32 << 20

// A File is a file or a deletion in a request or result. Valid UTF-8 data is in Content, and other data in Base64.
type File struct {
	Path       string `json:"path"`
	Content    string `json:"content,omitempty"`
	Base64     []byte `json:"base64,omitempty"`
	Executable bool   `json:"executable,omitzero"`
	Deleted    bool   `json:"deleted,omitzero"`
}

func validateFiles(files []File) error {
	for _, f := range files {
		isInGitDirectory := slices.ContainsFunc(strings.Split(f.Path, "/"), func(part string) bool { return strings.EqualFold(part, ".git") })
		if !fs.ValidPath(f.Path) || f.Path == "." || isInGitDirectory {
			return fmt.Errorf("files: %.200q is not a relative path inside the workspace and outside .git", f.Path)
		}
	}
	return nil
}

// ReadFiles returns the regular files under dir, excluding .git and node_modules.
func ReadFiles(dir string) ([]File, error) {
	directory := workspace.Directory(dir)
	var files []File
	totalBytes := 0
	err := directory.Walk(".", func(entry workspace.File, isDir bool) error {
		name := path.Base(entry.Path)
		switch {
		case isDir && (name == ".git" || name == "node_modules"):
			return fs.SkipDir
		case isDir || name == ".git" || directory.ResolveSymlinks(entry.Path) != entry.Path:
			return nil
		}
		if totalBytes += entry.Size; totalBytes > MaxFileBytes {
			return apperror.New(errorcode.LimitExceeded, "the workspace's files exceed the runner's limit of %d MB", MaxFileBytes>>20)
		}
		f, err := readFile(directory, entry.Path)
		files = append(files, f)
		return err
	})
	return files, err
}

func readFile(directory workspace.Directory, name string) (File, error) {
	handle, info, err := directory.Open(name)
	if err != nil {
		return File{}, err
	}
	_ = handle.Close()
	content, err := directory.ReadFile(name)
	f := File{Path: name, Executable: info.Mode()&0o100 != 0}
	if utf8.Valid(content) {
		f.Content = string(content)
	} else {
		f.Base64 = content
	}
	return f, err
}

// WriteFiles applies files to dir. Deletions are applied last, so that a failed write does not lose a renamed file,
// except where a file and a directory replace each other.
func WriteFiles(dir string, files []File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	writtenPaths, parentPaths := map[string]bool{}, map[string]bool{}
	for _, f := range files {
		if !f.Deleted {
			writtenPaths[f.Path] = true
			for _, parent := range listParents(f.Path) {
				parentPaths[parent] = true
			}
		}
	}
	var earlyDeletions, writes, lateDeletions []File
	for _, f := range files {
		switch {
		case !f.Deleted:
			writes = append(writes, f)
		case writtenPaths[f.Path] || parentPaths[f.Path] || slices.ContainsFunc(listParents(f.Path), func(parent string) bool { return writtenPaths[parent] }):
			earlyDeletions = append(earlyDeletions, f)
		default:
			lateDeletions = append(lateDeletions, f)
		}
	}
	for _, f := range slices.Concat(earlyDeletions, writes, lateDeletions) {
		if err := applyFileChange(root, f); err != nil {
			return err
		}
	}
	return nil
}

// listParents returns the directories above name, the innermost first.
func listParents(name string) (parents []string) {
	for parent := path.Dir(name); parent != "." && parent != "/"; parent = path.Dir(parent) {
		parents = append(parents, parent)
	}
	return parents
}

func applyFileChange(root *os.Root, f File) error {
	if !f.Deleted {
		if err := workspace.Directory(root.Name()).WriteFile(f.Path, append([]byte(f.Content), f.Base64...)); err != nil || !f.Executable {
			return err
		}
		return root.Chmod(f.Path, 0o755)
	}
	if err := root.Remove(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, parent := range listParents(f.Path) {
		if root.Remove(parent+"/") != nil { // It is not empty.
			break
		}
	}
	return nil
}

// diffFiles returns the writes and deletions that transform before into after.
func diffFiles(before, after []File) []File {
	previousByPath := map[string]File{}
	for _, f := range before {
		previousByPath[f.Path] = f
	}
	changed := []File{}
	for _, f := range after {
		previous, existed := previousByPath[f.Path]
		if !existed || previous.Content != f.Content || !bytes.Equal(previous.Base64, f.Base64) || previous.Executable != f.Executable {
			changed = append(changed, f)
		}
		delete(previousByPath, f.Path)
	}
	for _, f := range before {
		if _, isDeleted := previousByPath[f.Path]; isDeleted {
			changed = append(changed, File{Path: f.Path, Deleted: true})
		}
	}
	return changed
}
