// Package textutil provides string formatting for the server and the front end.
package textutil

import "strings"

// FormatPreview returns the start of text on one line, in at most length characters and an ellipsis.
func FormatPreview(text string, length int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		for _, char := range word {
			if len(line) >= length {
				return strings.TrimRight(string(line), " ") + "…"
			}
			line = append(line, char)
		}
	}
	return string(line)
}
