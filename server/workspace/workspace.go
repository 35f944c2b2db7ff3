// Package workspace stores the files of runs and sessions in the data directory. No operation follows a path or symlink
// out of a run's or session's directory.
package workspace

import (
	"os"
	"path/filepath"
	"time"
)

// Workspaces locates the workspace and attachment directories in a data directory.
type Workspaces struct {
	dataDir string
}

// New returns the workspaces of a data directory.
func New(dataDir string) *Workspaces { return &Workspaces{dataDir: dataDir} }

// GetRunDirectory returns the workspace of the run id.
func (w *Workspaces) GetRunDirectory(id string) Directory {
	return w.resolveDirectory("workspaces", id)
}

// GetAttachmentDirectory returns the attachment directory of the session id. Members cannot write to it.
func (w *Workspaces) GetAttachmentDirectory(id string) Directory {
	return w.resolveDirectory("sessions", id)
}

// resolveDirectory returns dataDir/parent/id. If id is not a single path element, it returns "", which never exists, so
// that an empty id cannot address parent itself.
func (w *Workspaces) resolveDirectory(parent, id string) Directory {
	if id == "." || !filepath.IsLocal(id) || filepath.Base(id) != id {
		return ""
	}
	return Directory(filepath.Join(w.dataDir, parent, id))
}

// createStagingDirectory creates a temporary directory whose content can be renamed into the data directory.
func (w *Workspaces) createStagingDirectory() (string, error) {
	stagingRoot := filepath.Join(w.dataDir, "staging")
	if err := os.MkdirAll(stagingRoot, 0o700); err != nil {
		return "", err
	}
	// Delete directories orphaned by a crash once no node can be using them. The next call retries any failure.
	entries, _ := os.ReadDir(stagingRoot)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(stagingRoot, entry.Name()))
		}
	}
	return os.MkdirTemp(stagingRoot, "")
}
