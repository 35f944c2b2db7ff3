// Package gitrepo stores the git repositories that runs work on, and computes each run's changes.
//
// Members can write to a workspace's .git, so git never uses it after the run starts. Changes are computed by comparing
// the workspace's files with a snapshot in a git directory outside the workspace.
package gitrepo

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/atomicfile"
	"squadwatch/server/workspace"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// A Store keeps each session's upload and each run's initial snapshot in the data directory.
type Store struct {
	dataDir string
	// comparisonSlots is a semaphore that limits concurrent workspace comparisons.
	comparisonSlots chan struct{}
}

// NewStore returns the store in a data directory.
func NewStore(dataDir string) *Store {
	return &Store{dataDir: dataDir, comparisonSlots: make(chan struct{}, 2)}
}

func (s *Store) getRootPath() string { return filepath.Join(s.dataDir, "repos") }

func (s *Store) getUploadPath(sessionID string) string {
	return filepath.Join(s.getRootPath(), "session-"+sessionID+".tar.gz")
}

func (s *Store) getGitDir(runID string) string { return filepath.Join(s.getRootPath(), runID) }

func (s *Store) getWorkspacePath(runID string) string {
	return string(workspace.New(s.dataDir).GetRunDirectory(runID))
}

// An origin describes the upload that a run's repository was created from. It is written last, so its presence means
// that preparation is complete.
type origin struct {
	Head           string   `json:"head,omitempty"`
	Dependencies   []string `json:"dependencies,omitempty"`
	IgnorePatterns string   `json:"ignored,omitempty"`
	// AncestorRunIDs lists the runs whose changes this one started with, newest first.
	AncestorRunIDs []string `json:"earlier,omitempty"`
}

const originFileName = "origin.json"

func (s *Store) readOrigin(runID string) (origin, error) {
	var runOrigin origin
	data, err := os.ReadFile(filepath.Join(s.getGitDir(runID), originFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return runOrigin, apperror.New(errorcode.NotFound, "the run has no repository; start one with `squadwatch run --repo`")
	}
	if err != nil {
		return runOrigin, err
	}
	return runOrigin, json.Unmarshal(data, &runOrigin, jsonutil.Lenient)
}

func (s *Store) writeOrigin(runID string, runOrigin origin) error {
	data, err := json.Marshal(runOrigin, jsonutil.Lenient)
	if err != nil {
		return err
	}
	return atomicfile.Write(atomicfile.Host, filepath.Join(s.getGitDir(runID), originFileName), bytes.NewReader(data), 0o600)
}

// SaveUpload validates upload and stores it as the session's repository. It returns a Conflict error if one exists, because
// later runs depend on the changes of earlier ones.
func (s *Store) SaveUpload(sessionID string, upload io.Reader) error {
	if s.hasUpload(sessionID) {
		return apperror.New(errorcode.Conflict, "the session already has a repository: leave out --repo to go on with its copy, or --session to start from a new one")
	}
	if err := os.MkdirAll(s.getRootPath(), 0o700); err != nil {
		return err
	}
	tempFile, err := os.CreateTemp(s.getRootPath(), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	defer tempFile.Close()
	validator := archiveVisitor{
		onManifest: func(*Manifest) error { return nil },
		onHistory:  func(io.Reader) error { return nil },
		onFile:     func(treeFile, bool) error { return nil },
	}
	if err := validator.readArchive(io.TeeReader(io.LimitReader(upload, 2*maxRepositoryBytes), tempFile)); err != nil {
		return err
	}
	if err := tempFile.Sync(); err != nil {
		return err
	}
	return os.Rename(tempFile.Name(), s.getUploadPath(sessionID))
}

// hasUpload reports whether the session has a repository.
func (s *Store) hasUpload(sessionID string) bool {
	_, err := os.Stat(s.getUploadPath(sessionID))
	return err == nil
}

// PrepareRun unpacks the session's repository, if any, into the run's workspace, and records the snapshot that changes are
// computed against. It must be called before any member runs.
func (s *Store) PrepareRun(ctx context.Context, sessionID, runID string) (prepared bool, err error) {
	upload, err := os.Open(s.getUploadPath(sessionID))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer upload.Close()
	if _, err := s.readOrigin(runID); err == nil {
		return true, nil
	}
	dir := s.getWorkspacePath(runID)
	err = errors.Join(os.RemoveAll(s.getGitDir(runID)), os.RemoveAll(filepath.Join(dir, ".git")), os.MkdirAll(dir, 0o700))
	if err != nil {
		return false, err
	}
	manifest, paths, err := unpackArchive(ctx, upload, dir)
	if err != nil {
		return false, err
	}
	runGit, err := InitIsolatedGit(ctx, s.getGitDir(runID), manifest.IgnorePatterns)
	if err != nil {
		return false, err
	}
	runOrigin := origin{Head: manifest.Head, Dependencies: manifest.Dependencies, IgnorePatterns: manifest.IgnorePatterns}
	if err := commitSnapshot(ctx, runGit, dir, runOrigin, paths, startRef); err != nil {
		return false, err
	}
	return true, s.writeOrigin(runID, runOrigin)
}

// InheritSnapshot copies the initial snapshot of previousRunID, if it has a repository, to runID. It replaces Prepare for a run
// whose workspace is a copy of the previous run's.
func (s *Store) InheritSnapshot(previousRunID, runID string) (inherited bool, err error) {
	runOrigin, err := s.readOrigin(previousRunID)
	if apperror.HasCode(err, errorcode.NotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := os.RemoveAll(s.getGitDir(runID)); err != nil {
		return false, err
	}
	if err := os.CopyFS(s.getGitDir(runID), os.DirFS(s.getGitDir(previousRunID))); err != nil {
		return false, err
	}
	runOrigin.AncestorRunIDs = append([]string{previousRunID}, runOrigin.AncestorRunIDs...)
	return true, s.writeOrigin(runID, runOrigin)
}

// Delete removes the snapshots of runIDs and, unless sessionID is empty, the session's upload.
func (s *Store) Delete(sessionID string, runIDs ...string) error {
	var errs []error
	if sessionID != "" {
		errs = append(errs, os.RemoveAll(s.getUploadPath(sessionID)))
	}
	for _, id := range runIDs {
		errs = append(errs, os.RemoveAll(s.getGitDir(id)))
	}
	return errors.Join(errs...)
}
