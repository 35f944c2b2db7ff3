package viewmodel

import (
	"strings"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A Filter selects the items that a model lists. The server applies it to stored items, through Window, and the model to
// later events.
type Filter struct {
	Category event.Category `json:"category,omitempty"`
	Failed   bool           `json:"failed,omitzero"`
	Search   string         `json:"search,omitempty"`
}

// Window returns the query for each member's newest itemLimit items that match f.
func (f Filter) Window(itemLimit int) fold.Window {
	window := fold.Window{Last: itemLimit, Failed: f.Failed, Search: f.Search}
	if f.Category != "" {
		window.Categories = []event.Category{f.Category}
	}
	return window
}

// matchesChange reports whether an item that did not match f matches it after change.
func (f Filter) matchesChange(change fold.Change) bool {
	item := change.Item
	if _, isTask := item.TaskID(); isTask || f.Category != "" && item.Category != f.Category || f.Failed && item.Status != fold.ItemError {
		return false
	}
	if f.Search == "" {
		return true
	}
	text := item.Text
	if delta, replaced := change.Text(); !replaced && item.Status == fold.ItemStreaming {
		text = event.TruncateStart(text, len(delta)+len(f.Search))
	}
	_, _, _, found := f.findMatch(item, text)
	return found
}

// MatchItem returns the first occurrence of f.Search in item, with the text before and after it.
func (f Filter) MatchItem(item *fold.Item) (before, match, after string, found bool) {
	return f.findMatch(item, item.Text)
}

func (f Filter) findMatch(item *fold.Item, text string) (before, match, after string, found bool) {
	texts := []string{text, item.Title}
	if item.Tool != nil {
		texts = append(texts, item.Tool.Input, item.Tool.Output, item.Tool.Name)
	}
	return f.MatchTexts(texts...)
}

// MatchTexts is MatchItem for plain texts.
func (f Filter) MatchTexts(texts ...string) (before, match, after string, found bool) {
	lowerSearch := strings.ToLower(f.Search)
	for _, text := range texts {
		lowerText := strings.ToLower(text)
		if len(lowerText) != len(text) {
			text = lowerText // Byte offsets in lowerText are not valid in the original.
		}
		if start := strings.Index(lowerText, lowerSearch); start >= 0 && lowerSearch != "" {
			return text[:start], text[start : start+len(lowerSearch)], text[start+len(lowerSearch):], true
		}
	}
	return "", "", "", false
}
