// Package searchtext lists the texts that a search matches, for the server and the browser alike.
// A text that the page shows differently from how it is stored is listed in both forms.
package searchtext

import (
	"encoding/json/jsontext"
	"strings"

	"squadwatch/shared/fold"
)

// ListRunTexts returns the texts of run that belong to no item.
func ListRunTexts(run *fold.Run) []string {
	return []string{run.Title, run.Task, run.Error, run.Output}
}

// ListItemTexts returns the texts of item. Some may be empty.
func ListItemTexts(item *fold.Item) []string {
	texts := []string{item.Title, item.Text}
	if tool := item.Tool; tool != nil {
		texts = append(texts, tool.Name, tool.Input, decodeEscapedStrings(tool.Input), tool.Output)
	}
	return texts
}

// decodeEscapedStrings returns the strings of a JSON text, one on each line, or nothing if it has no escapes.
func decodeEscapedStrings(text string) string {
	if !strings.Contains(text, `\`) {
		return ""
	}
	var decoded strings.Builder
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return decoded.String()
		}
		if token.Kind() == '"' {
			decoded.WriteString(token.String())
			decoded.WriteByte('\n')
		}
	}
}
