package document

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A wordParser extracts a DOCX part's text, with tracked changes accepted.
type wordParser struct {
	numbering *numbering
	links     map[string]string
	text      strings.Builder
	sections  []section

	// notes holds the footnotes and endnotes that are not yet referenced. noteCounts counts the referenced ones by kind.
	notes      map[noteID]string
	noteCounts map[string]int

	// pendingLabel is the current paragraph's list label. It is written with the first text, so that both are on one page.
	// lineSuffix is written after the current line: the line's notes, and any sectionEnd.
	pendingLabel string
	lineSuffix   strings.Builder
	// run holds the current text run's properties, and linkURL the current hyperlink's target. inSuperscript is true if the
	// last text was superscript.
	run           runProperties
	linkURL       string
	inSuperscript bool

	hasBody         bool
	tableDepth      int
	rowHasPageBreak bool
	// extraCellColumns is the current cell's column span minus 1. That many empty cells follow it, to keep later cells
	// aligned with their headers.
	extraCellColumns int
}

const cellStart = "| "

// parseColumnCount returns the val attribute of e, clamped to Word's range of 1 to 63 columns.
func parseColumnCount(e *xml.StartElement) int {
	count, _ := strconv.Atoi(getAttribute(e, "val")) // An invalid value is clamped to 1.
	return min(max(count, 1), 63)
}

type noteID struct{ kind, id string }

type runProperties struct {
	Hidden            *valueElement `xml:"vanish"`
	VerticalAlignment valueElement  `xml:"vertAlign"`
}

// elementDelimiters holds the text for the start and end tags of elements that need no other handling.
var elementDelimiters = map[string]struct{ start, end string }{
	"tc": {cellStart, ""}, "tab": {"\t", ""}, "noBreakHyphen": {"-", ""},
	"sup": {"^(", ")"}, "num": {"(", ")"}, "den": {"/(", ")"},
}

func (w *wordParser) parseElements(d *xml.Decoder) error {
	const maxDepth = 200
	for depth := 0; depth >= 0; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			var consumed bool
			if consumed, err = w.handleStartElement(d, &t); !consumed {
				depth++
			}
		case xml.EndElement:
			w.handleEndElement(t.Name.Local)
			depth--
		}
		switch {
		case err != nil:
			return err
		case depth > maxDepth:
			return errMalformedDOCX
		case w.text.Len()+w.lineSuffix.Len() > maxTextBytes:
			return errTooMuchText
		}
	}
	return nil
}

// handleStartElement handles the start tag e, and reports whether it consumed the whole element.
func (w *wordParser) handleStartElement(d *xml.Decoder, e *xml.StartElement) (consumed bool, err error) {
	switch e.Name.Local {
	case "t":
		var text string
		err = d.DecodeElement(&text, e)
		w.writeText(text)
		return true, err
	case "pPr":
		var p paragraphProperties
		err = d.DecodeElement(&p, e)
		w.beginParagraph(w.numbering.resolveStyle(p))
		return true, err
	case "sectPr":
		w.sections = append(w.sections, section{})
		return true, d.DecodeElement(&w.sections[len(w.sections)-1], e)
	case "rPr":
		return true, d.DecodeElement(&w.run, e)
	case "del", "moveFrom", "Fallback", "rt", "tcPrChange", "trPrChange":
		return true, d.Skip()
	case "r":
		w.run = runProperties{}
	case "hyperlink":
		w.linkURL = w.links[getAttribute(e, "id")]
	case "body":
		w.hasBody = true
	case "tbl":
		w.tableDepth++
	case "tr":
		w.rowHasPageBreak = false
	case "br", "cr":
		switch {
		case getAttribute(e, "type") == "page":
			w.text.WriteString(manualBreak)
		case w.tableDepth > 0:
			w.text.WriteByte(' ')
		default:
			w.text.WriteByte('\n')
		}
	case "gridBefore":
		if getAttribute(e, "val") != "0" {
			w.text.WriteString(strings.Repeat(cellStart, parseColumnCount(e)))
		}
	case "gridSpan":
		w.extraCellColumns = parseColumnCount(e) - 1
	case "lastRenderedPageBreak":
		// Each cell of a row that spans a page boundary repeats the break.
		if w.tableDepth == 0 || !w.rowHasPageBreak {
			w.text.WriteString(renderedBreak)
		}
		w.rowHasPageBreak = true
	case "footnoteReference", "endnoteReference":
		w.writeNoteReference(noteID{strings.TrimSuffix(e.Name.Local, "Reference"), getAttribute(e, "id")})
	default:
		w.text.WriteString(elementDelimiters[e.Name.Local].start)
	}
	return false, nil
}

func (w *wordParser) handleEndElement(name string) {
	if name == "p" {
		w.pendingLabel, w.inSuperscript = "", false
	}
	switch {
	case name == "tbl":
		w.tableDepth--
	case name == "p" && w.tableDepth > 0:
		w.text.WriteByte(' ')
	case name == "tc":
		w.text.WriteString(strings.Repeat(cellStart, w.extraCellColumns))
		w.extraCellColumns = 0
	case name == "tr":
		w.text.WriteByte('|')
		w.endLine()
	case name == "p":
		w.endLine()
	case name == "hyperlink" && w.linkURL != "" && !strings.HasSuffix(w.text.String(), w.linkURL):
		w.text.WriteString(" <" + w.linkURL + ">")
	default:
		w.text.WriteString(elementDelimiters[name].end)
	}
}

func (w *wordParser) writeText(text string) {
	if w.run.Hidden.isEnabled() || text == "" {
		return
	}
	isSuperscript := w.run.VerticalAlignment.Val == "superscript"
	if isSuperscript && !w.inSuperscript {
		text = getExponentPrefix(text) + text
	}
	if w.tableDepth > 0 {
		text = strings.ReplaceAll(text, "|", `\|`)
	}
	w.text.WriteString(w.pendingLabel + text)
	w.pendingLabel, w.inSuperscript = "", isSuperscript
}

func (w *wordParser) beginParagraph(p paragraphProperties) {
	if p.Deleted != nil || p.Moved != nil {
		return
	}
	if p.BreakBefore.isEnabled() {
		w.text.WriteString(breakBefore)
	}
	if p.Section != nil {
		w.sections = append(w.sections, *p.Section)
		w.lineSuffix.WriteString(sectionEnd)
	}
	w.pendingLabel = w.numbering.generateLabel(p)
}

func (w *wordParser) endLine() {
	notes, endsSection := strings.CutPrefix(w.lineSuffix.String(), sectionEnd)
	w.text.WriteString("\n" + notes)
	if endsSection {
		w.text.WriteString(sectionEnd)
	}
	w.lineSuffix.Reset()
}

// writeNoteReference writes the note's display number, which is its order of reference and not its id.
func (w *wordParser) writeNoteReference(id noteID) {
	note, ok := w.notes[id]
	if !ok {
		return
	}
	delete(w.notes, id)
	w.noteCounts[id.kind]++
	label := fmt.Sprintf("[%s %d]", id.kind, w.noteCounts[id.kind])
	w.text.WriteString(label)
	w.lineSuffix.WriteString(label + ": " + note + "\n")
}

func (w *wordParser) parseNotes(d *xml.Decoder) error {
	for size := 0; size <= maxTextBytes; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if e, ok := token.(xml.StartElement); ok && (e.Name.Local == "footnote" || e.Name.Local == "endnote") {
			note := wordParser{numbering: new(numbering), links: w.links}
			err = note.parseElements(d)
			w.notes[noteID{e.Name.Local, getAttribute(&e, "id")}] = strings.TrimSpace(note.text.String())
			size += note.text.Len()
		}
		if err != nil {
			return err
		}
	}
	return errTooMuchText
}

func getAttribute(e *xml.StartElement, name string) string {
	for _, attr := range e.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
