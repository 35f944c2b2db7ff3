package client

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// An Attachment is a local file and the workspace path that it gets.
type Attachment struct{ LocalPath, WorkspacePath string }

// ListAttachments expands names to files. A file is attached by its base name, and a directory's
// files below the directory's base name. Hidden entries, such as .git and .env, and symbolic links are skipped.
func ListAttachments(names []string) ([]Attachment, error) {
	var attachments []Attachment
	sources := map[string]string{}
	for _, name := range names {
		absolutePath, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		root, err := filepath.EvalSymlinks(absolutePath)
		if err != nil {
			return nil, fmt.Errorf("cannot attach %s: %w", name, err)
		}
		before := len(attachments)
		err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
			hidden := file != root && strings.HasPrefix(filepath.Base(file), ".")
			switch {
			case hidden && entry.IsDir():
				return filepath.SkipDir
			case err != nil || hidden || !entry.Type().IsRegular():
				return err
			}
			target := path.Join(filepath.Base(absolutePath), strings.TrimPrefix(file, root))
			if other, exists := sources[target]; exists && other != file {
				return fmt.Errorf("%s has the name %s too", other, target)
			}
			sources[target], attachments = file, append(attachments, Attachment{file, target})
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("cannot attach %s: %w", name, err)
		}
		if len(attachments) == before {
			return nil, fmt.Errorf("cannot attach %s: it is neither a file nor a folder with files", name)
		}
	}
	return attachments, nil
}

// Attach adds a file to a session, for the runs that start in it afterwards.
func (c *Client) Attach(ctx context.Context, sessionID string, attachment Attachment) error {
	file, err := os.Open(attachment.LocalPath)
	if err != nil {
		return err
	}
	defer file.Close()
	target := url.URL{Path: "/api/sessions/" + sessionID + "/files/" + attachment.WorkspacePath}
	response, err := c.Request(ctx, http.MethodPut, target.EscapedPath(), "application/octet-stream", file)
	if err != nil {
		return fmt.Errorf("cannot attach %s: %w", attachment.LocalPath, err)
	}
	return response.Body.Close()
}
