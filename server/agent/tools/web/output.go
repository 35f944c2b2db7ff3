package web

import (
	"cmp"
	"fmt"
	"strings"
)

// The text of a tool result is the only record of its sources in the log, so this file
// both writes and parses it. Stored runs depend on these line prefixes.
const (
	urlLabel   = "URL: "
	titleLabel = "Title: "
)

// A FetchOutput is the result of web_fetch.
type FetchOutput struct {
	// URL is the final URL, after redirects.
	URL   string
	Title string
	Text  string
}

// String returns the text that the model receives and the log records.
func (o FetchOutput) String() string {
	header := urlLabel + o.URL + "\n"
	if o.Title != "" {
		header += titleLabel + o.Title + "\n"
	}
	return header + "\n" + cmp.Or(o.Text, "(The page has no text. It may need JavaScript.)")
}

// ParseFetchOutput parses the result of FetchOutput.String.
func ParseFetchOutput(output string) FetchOutput {
	header, text, _ := strings.Cut(output, "\n\n")
	finalURL, title, _ := strings.Cut(strings.TrimPrefix(header, urlLabel), "\n"+titleLabel)
	return FetchOutput{URL: finalURL, Title: title, Text: text}
}

func formatSearchOutput(results []SearchResult) string {
	entries := make([]string, len(results))
	for i, result := range results {
		entries[i] = fmt.Sprintf("%s%s\n%s%s\nSnippet: %s", titleLabel, result.Title, urlLabel, result.URL, result.Snippet)
		if result.Date != "" {
			entries[i] += "\nDate: " + result.Date
		}
	}
	return cmp.Or(strings.Join(entries, "\n\n"), "(Nothing was found.)")
}

// parseLabeledURLs returns the values of the urlLabel lines in the output of web_search or web_fetch.
func parseLabeledURLs(output string) (urls []string) {
	for line := range strings.Lines(output) {
		if resultURL, hasLabel := strings.CutPrefix(strings.TrimSpace(line), urlLabel); hasLabel {
			urls = append(urls, resultURL)
		}
	}
	return urls
}
