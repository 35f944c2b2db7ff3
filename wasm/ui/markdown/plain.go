package markdown

import (
	"html"
	"regexp"
	"strings"
)

// tagPattern matches the markup that blocks hold. In their text, "<" is escaped.
var tagPattern = regexp.MustCompile(`<[^>]*>`)

// lineEndPattern matches the end of a heading or a table's row, and cellEndPattern the border between two cells.
var (
	lineEndPattern = regexp.MustCompile(`</(?:h[1-6]|tr)>`)
	cellEndPattern = regexp.MustCompile(`</t[dh]>\s*<t[dh]\b`)
)

// ToPlainText returns the words that the Markdown shows, on one line. Dots separate headings and rows, and commas separate cells.
func ToPlainText(text string) string {
	fullPart, _ := renderPart(text, nil)
	markup := cellEndPattern.ReplaceAllString(strings.Join(fullPart.blocks, " "), ", <td")
	words := strings.Fields(html.UnescapeString(tagPattern.ReplaceAllString(lineEndPattern.ReplaceAllString(markup, " · "), "")))
	return strings.TrimSuffix(strings.Join(words, " "), " ·")
}
