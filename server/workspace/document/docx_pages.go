package document

import (
	"errors"
	"regexp"
	"strings"
)

// Page breaks are written into the text as these characters, which XML cannot hold.
const (
	// manualBreak is an explicit page break.
	manualBreak = "\x01"
	// renderedBreak is where Word began a page when it last saved the file.
	renderedBreak = "\x02"
	// sectionEnd is a page break unless the next section is continuous or starts a column.
	sectionEnd = "\x03"
	// breakBefore is a page break unless it is at the start of a page.
	breakBefore = "\x04"
)

type section struct {
	BreakType valueElement `xml:"type"`
}

func (w *wordParser) buildDocument() (*Document, error) {
	if !w.hasBody {
		return nil, errMalformedDOCX
	}
	text := resolveConditionalBreaks(w.text.String(), w.sections)
	if strings.Trim(text, " \t\n|"+manualBreak+renderedBreak) == "" {
		return nil, errors.New("has no text, so it is empty or holds only scanned pages")
	}
	pages := splitPages(text)
	if len(pages) > maxPages {
		return nil, newPageLimitError(len(pages))
	}
	doc := newPagedDocument(pages)
	if !strings.Contains(text, renderedBreak) {
		doc.Note = "The file does not record its layout, so only its manual page breaks are counted."
	}
	return doc, nil
}

var redundantBreakPattern = regexp.MustCompile("(^|" + manualBreak + "\n?)" + breakBefore)

// resolveConditionalBreaks replaces each sectionEnd and breakBefore in text with a manualBreak, or removes it.
func resolveConditionalBreaks(text string, sections []section) string {
	var joined strings.Builder
	for i, part := range strings.Split(text, sectionEnd) {
		if i > 0 && i < len(sections) && sections[i].BreakType.Val != "continuous" && sections[i].BreakType.Val != "nextColumn" {
			joined.WriteString(manualBreak)
		}
		joined.WriteString(part)
	}
	return strings.ReplaceAll(redundantBreakPattern.ReplaceAllString(joined.String(), "$1"), breakBefore, manualBreak)
}

// splitPages splits text at page breaks. A manualBreak and the renderedBreak that it caused count as one.
func splitPages(text string) (pages []string) {
	for i, manualPage := range strings.Split(text, manualBreak) {
		renderedPages := strings.Split(manualPage, renderedBreak)
		if len(renderedPages) > 1 && i > 0 && strings.Trim(renderedPages[0], " \t\n|") == "" {
			renderedPages[1] = renderedPages[0] + renderedPages[1]
			renderedPages = renderedPages[1:]
		}
		pages = append(pages, renderedPages...)
	}
	return pages
}
