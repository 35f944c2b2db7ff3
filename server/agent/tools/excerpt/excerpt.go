// Package excerpt selects the part of a document that a tool call requests, within the size limit of a tool result.
package excerpt

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"squadwatch/server/workspace/document"
	"squadwatch/shared/event"
)

// MaxBytes is the size limit of the text in one tool result.
const MaxBytes = 48 << 10

// A Range holds the tool arguments that select part of a document. The zero value selects the first MaxBytes.
type Range struct {
	Pages  pageRange `json:"pages,omitzero" jsonschema:"For a PDF or DOCX, a page or a range, such as 3 or 3-5"`
	Offset int       `json:"offset,omitzero" jsonschema:"The first line, counted from 1"`
	Limit  int       `json:"limit,omitzero" jsonschema:"The most lines to return"`
	Column int       `json:"column,omitzero" jsonschema:"The first byte of the first line, to go on in a very long one"`
}

// A pageRange is "3", "3-5" or "3-". The empty string selects all pages.
type pageRange string

// UnmarshalJSON accepts a number as well as a string.
func (p *pageRange) UnmarshalJSON(data []byte) error {
	if text := strings.Trim(string(data), `" `); text != "null" {
		*p = pageRange(text)
	}
	return nil
}

// parseBounds returns 0, which is not a valid page, for a bound that is not a number.
func (p pageRange) parseBounds() (firstPage, lastPage int) {
	firstText, lastText, isRange := strings.Cut(string(p), "-")
	firstPage, _ = strconv.Atoi(strings.TrimSpace(firstText))
	if !isRange {
		return firstPage, firstPage
	}
	lastPage, _ = strconv.Atoi(cmp.Or(strings.TrimSpace(lastText), "99999"))
	return firstPage, lastPage
}

// ExtractText returns the part of doc that r selects. If more text follows, the last line gives the arguments that
// continue from there.
func (r Range) ExtractText(doc *document.Document) (string, error) {
	startOffset, endOffset, err := r.resolveOffsets(doc)
	if err != nil {
		return "", err
	}
	text := doc.Text[startOffset:endOffset]
	if r.Limit > 0 {
		text = text[:findLineOffset(text, r.Limit+1)]
	}
	if len(text) > MaxBytes {
		text = event.TruncateEnd(text, MaxBytes)
		if end := strings.LastIndexByte(text, '\n'); end >= 0 {
			text = text[:end+1]
		}
	}
	end := startOffset + len(text)
	if page := doc.FindPageAtOffset(startOffset); page > 0 && doc.GetPageOffset(page) < startOffset {
		text = document.FormatPageMarker(page) + "\n" + text
	}
	if end < len(doc.Text) {
		text = AppendNote(text, formatContinuationNote(doc, end))
	}
	return AppendNote(text, doc.Note), nil
}

func (r Range) resolveOffsets(doc *document.Document) (startOffset, endOffset int, err error) {
	endOffset = len(doc.Text)
	if firstPage, lastPage := r.Pages.parseBounds(); r.Pages != "" && doc.PageCount() > 0 {
		if firstPage < 1 || firstPage > doc.PageCount() || lastPage < firstPage {
			return 0, 0, fmt.Errorf("pages must be one page or a range within 1-%d", doc.PageCount())
		}
		startOffset, endOffset = doc.GetPageOffset(firstPage), doc.GetPageOffset(min(lastPage, doc.PageCount())+1)
	}
	startOffset = max(startOffset, findLineOffset(doc.Text, r.Offset))
	startOffset += len(event.TruncateEnd(doc.Text[startOffset:], max(0, r.Column-1)))
	if startOffset >= endOffset && startOffset > 0 {
		return 0, 0, fmt.Errorf("offset is past the end, which is line %d", countLines(doc.Text[:endOffset]))
	}
	return startOffset, endOffset, nil
}

func formatContinuationNote(doc *document.Document, end int) string {
	consumedText := doc.Text[:end]
	note := fmt.Sprintf("There is more: %d lines in all", countLines(doc.Text))
	if doc.PageCount() > 0 {
		note += fmt.Sprintf(" on %d pages", doc.PageCount())
	}
	note += fmt.Sprintf(". Go on with offset %d", strings.Count(consumedText, "\n")+1)
	if column := end - strings.LastIndexByte(consumedText, '\n'); column > 1 {
		note += fmt.Sprintf(" and column %d", column)
	}
	return note + "."
}

// findLineOffset returns the byte offset of the 1-based lineNumber, or len(text) if text has fewer lines.
func findLineOffset(text string, lineNumber int) (offset int) {
	for skippedLine := range strings.Lines(text) {
		if lineNumber--; lineNumber < 1 {
			break
		}
		offset += len(skippedLine)
	}
	return offset
}

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

// AppendNote appends note, if it is not empty, to text as a line in parentheses.
func AppendNote(text, note string) string {
	if note == "" {
		return text
	}
	return strings.TrimSuffix(text, "\n") + "\n(" + note + ")"
}
