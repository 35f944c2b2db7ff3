package gitsync

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/errorcode"
)

// ApplyResult is the result of ApplyChanges.
type ApplyResult struct {
	// Files are the paths that the run changed.
	Files []string `json:"files"`
	// AlreadyApplied is true if the repository had the changes before.
	AlreadyApplied bool `json:"already,omitzero"`
}

// ApplyChanges applies the changes of runID to the work tree that contains dir, without modifying its index or history.
// If any change conflicts, it modifies nothing and returns a Conflict error that names the files.
func ApplyChanges(ctx context.Context, c *client.Client, runID, dir string) (ApplyResult, error) {
	topLevel, err := findTopLevel(ctx, dir)
	if err != nil {
		return ApplyResult{}, err
	}
	allChanges, header, err := fetchChanges(ctx, c, runID, "")
	if err != nil {
		return ApplyResult{}, err
	}
	if header.Get(gitrepo.UnfinishedHeader) == "true" {
		return ApplyResult{}, apperror.New(errorcode.Conflict, "the run has not ended, so its changes may be half made; wait for it, or cancel it")
	}
	if head := header.Get(gitrepo.HeadHeader); gitrepo.IsObjectID(head) {
		if _, err := newUserGit(topLevel).ReadOutput(ctx, "cat-file", "-e", head); err != nil {
			return ApplyResult{}, apperror.New(errorcode.Conflict, "%s is not the repository that the run worked on: it has no commit %.12s", topLevel, head)
		}
	}
	// The patch applies to unconverted bytes, so the user's filters and whitespace settings must be bypassed.
	gitDir, err := os.MkdirTemp("", "squadwatch-")
	if err != nil {
		return ApplyResult{}, err
	}
	defer os.RemoveAll(gitDir)
	g, err := gitrepo.InitIsolatedGit(ctx, gitDir, "")
	if err != nil {
		return ApplyResult{}, err
	}
	tree := workTree{g.WithWorkTree(topLevel)}

	// A follow-up's patch includes the changes of its ancestors, which may already have been applied.
	for _, ancestorRunID := range strings.Fields(header.Get(gitrepo.AncestorsHeader)) {
		ancestorChanges, _, err := fetchChanges(ctx, c, ancestorRunID, "")
		if err != nil {
			continue
		}
		if _, remainingPatch, err := tree.computeRemainingPatch(ctx, ancestorChanges); err == nil && len(remainingPatch) == 0 {
			followUpChanges, _, err := fetchChanges(ctx, c, runID, ancestorRunID)
			if err != nil {
				return ApplyResult{}, err
			}
			return tree.applyChanges(ctx, followUpChanges)
		}
	}
	return tree.applyChanges(ctx, allChanges)
}

// FetchPatch returns a run's changes in the form that git apply takes.
func FetchPatch(ctx context.Context, c *client.Client, runID string) ([]byte, error) {
	allChanges, _, err := fetchChanges(ctx, c, runID, "")
	return allChanges.patch, err
}

// A changeSet is the patch of runID, excluding the changes of sinceRunID if that is not empty.
type changeSet struct {
	client            *client.Client
	runID, sinceRunID string
	patch             []byte
}

func fetchChanges(ctx context.Context, c *client.Client, runID, sinceRunID string) (changes changeSet, header http.Header, err error) {
	changes = changeSet{client: c, runID: runID, sinceRunID: sinceRunID}
	changes.patch, header, err = changes.fetchPatchRoute(ctx, "")
	return changes, header, err
}

func (c changeSet) fetchPatchRoute(ctx context.Context, query string) ([]byte, http.Header, error) {
	path := "/api/runs/" + url.PathEscape(c.runID) + "/patch?since=" + url.QueryEscape(c.sinceRunID) + query
	response, err := c.client.Request(ctx, http.MethodGet, path, "", nil)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return body, response.Header, err
}
