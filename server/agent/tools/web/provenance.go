package web

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document"
	"squadwatch/shared/fold"
)

// TrustedSources supplies the texts in which a URL must occur before web_fetch opens it. None is model output, so a
// prompt injection cannot exfiltrate data in a URL. All are stored, so they are identical on any node that resumes the
// step.
type TrustedSources struct {
	// ListUserMessages returns the messages that users have sent to the run.
	ListUserMessages func(ctx context.Context) ([]string, error)
	// ListToolCalls returns the run's successful calls of the named tools, with untruncated output.
	ListToolCalls func(ctx context.Context, names ...string) ([]*fold.Item, error)
	// Attachments are the session's files, as they were uploaded.
	Attachments workspace.Directory
}

// verifyURLSource returns address exactly as a trusted source writes it, so that the model cannot encode data in the
// URL's case or escapes. It returns an error if no source contains address.
func (s TrustedSources) verifyURLSource(ctx context.Context, address string) (string, error) {
	canonicalURL := CanonicalizeURL(address)
	if canonicalURL == "" {
		return "", errors.New("url must begin with http:// or https://")
	}
	for _, search := range []func(context.Context, string) (string, error){s.findInUserMessages, s.findInToolCalls, s.findInAttachments} {
		if sourceURL, err := search(ctx, canonicalURL); sourceURL != "" || err != nil {
			return sourceURL, err
		}
	}
	return "", fmt.Errorf("%s did not come from the user, a search result or a page already fetched, so it cannot be opened", address)
}

func (s TrustedSources) findInUserMessages(ctx context.Context, canonicalURL string) (string, error) {
	texts, err := s.ListUserMessages(ctx)
	return findMatchingURL(canonicalURL, strings.Join(texts, "\n")), err
}

func (s TrustedSources) findInToolCalls(ctx context.Context, canonicalURL string) (string, error) {
	calls, err := s.ListToolCalls(ctx, "web_search", "web_fetch")
	for _, call := range calls {
		for _, resultURL := range parseLabeledURLs(call.Tool.Output) {
			if CanonicalizeURL(resultURL) == canonicalURL {
				return resultURL, nil
			}
		}
		// Search titles and snippets can echo the query, so only the text of fetched pages is scanned.
		if call.Tool.Name == "web_fetch" {
			if sourceURL := findMatchingURL(canonicalURL, call.Tool.Output); sourceURL != "" {
				return sourceURL, nil
			}
		}
	}
	return "", err
}

func (s TrustedSources) findInAttachments(ctx context.Context, canonicalURL string) (sourceURL string, err error) {
	if !s.Attachments.Exists() {
		return "", nil
	}
	err = s.Attachments.Walk(".", func(file workspace.File, isDir bool) error {
		if isDir {
			return nil
		}
		// Unreadable files are skipped.
		if doc, _, err := s.Attachments.ReadDocument(ctx, file.Path, document.DetectFormat(file.Path)); err == nil {
			if sourceURL = findMatchingURL(canonicalURL, doc.Text); sourceURL != "" {
				return fs.SkipAll
			}
		}
		return ctx.Err()
	})
	return sourceURL, err
}

// findMatchingURL returns the URL in text whose canonical form is canonicalURL, or "".
func findMatchingURL(canonicalURL, text string) string {
	for _, sourceURL := range FindURLs(text) {
		for _, candidate := range ListURLCandidates(sourceURL) {
			if CanonicalizeURL(candidate) == canonicalURL {
				return candidate
			}
		}
	}
	return ""
}
