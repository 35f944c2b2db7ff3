// Package document turns files into text that a model can read and cite: PDF and
// DOCX with page numbers, HTML as Markdown, and plain text in any Unicode encoding.
package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// maxTextBytes bounds the text taken from a PDF or a DOCX.
const maxTextBytes = 16 << 20

var errTooMuchText = fmt.Errorf("has more than %d MB of text; split it", maxTextBytes>>20)

func newPageLimitError(count int) error {
	return fmt.Errorf("has %d pages, and the limit is %d; split it", count, maxPages)
}

// getExponentPrefix returns "^" if superscript is numeric, so that 10⁶ does not become 106.
func getExponentPrefix(superscript string) string {
	if first, _ := utf8.DecodeRuneInString(superscript); strings.ContainsRune("0123456789+-−–", first) {
		return "^"
	}
	return ""
}

// A Document is a file's extracted text. It must not be modified, because it may be cached.
type Document struct {
	Title string
	// Text has a line such as "[page 3]" before each page, if the format has pages.
	Text string
	// Note describes any limitation of the conversion.
	Note string
	// IsHardWrapped is true if lines end at the page margin rather than at the end of a paragraph.
	IsHardWrapped bool
	// pageOffsets holds the byte offset of each page marker in Text.
	pageOffsets []int
}

// A Format is a supported file format.
type Format int

// The formats.
const (
	PlainText Format = iota
	PDF
	DOCX
	HTML
)

// DetectFormat returns the format that the extension of name indicates.
func DetectFormat(name string) Format {
	switch strings.ToLower(path.Ext(name)) {
	case ".pdf":
		return PDF
	case ".docx", ".docm", ".dotx", ".doc":
		return DOCX
	case ".html", ".htm", ".xhtml":
		return HTML
	default:
		return PlainText
	}
}

// A Source is a file to read.
type Source struct {
	// Name identifies the file in error messages.
	Name   string
	Format Format
	Data   []byte
	// URL and ContentType are set for a web page, to resolve its links and to decode it.
	URL, ContentType string
}

// ErrBinary is in the chain of the error for a file that is not text at all.
var ErrBinary = errors.New("is a binary file, not text, PDF, DOCX or HTML")

// Read returns a file's text. If it has none, the error names the file and the cause.
func Read(ctx context.Context, source Source) (doc *Document, err error) {
	if source.Format == PlainText && bytes.HasPrefix(source.Data, []byte("%PDF-")) {
		source.Format = PDF
	}
	switch source.Format {
	case PDF:
		doc, err = readWithCache(source.Data, func() (*Document, error) { return readPDF(ctx, source.Data) })
	case DOCX:
		doc, err = readWithCache(source.Data, func() (*Document, error) { return readDOCX(source.Data) })
	case HTML:
		doc, err = readHTML(source)
	case PlainText:
		doc, err = readPlain(source)
	}
	switch {
	case err == nil:
		return doc, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, conversionError{apperror.New(errorcode.Invalid, "%s %v", source.Name, err), err}
	}
}

// A conversionError is an application error that also wraps its cause.
type conversionError struct{ appErr, cause error }

func (e conversionError) Error() string   { return e.appErr.Error() }
func (e conversionError) Unwrap() []error { return []error{e.appErr, e.cause} }

func readPlain(source Source) (*Document, error) {
	declared := encoding.Nop
	if source.ContentType != "" {
		declared = detectEncoding(source)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), source.Data)
	switch {
	case err == nil && utf8.Valid(text):
		return &Document{Text: string(text)}, nil
	case err != nil || bytes.IndexByte(text, 0) >= 0:
		return nil, ErrBinary
	default:
		return &Document{
			Text: strings.ToValidUTF8(string(text), "\uFFFD"),
			Note: "This file is not UTF-8, so some of it shows as \uFFFD. Save it as UTF-8 to read all of it.",
		}, nil
	}
}

func newPagedDocument(pages []string) *Document {
	doc := &Document{}
	var text strings.Builder
	for i, page := range pages {
		doc.pageOffsets = append(doc.pageOffsets, text.Len())
		text.WriteString(FormatPageMarker(i+1) + "\n" + strings.TrimSpace(page) + "\n")
	}
	doc.Text = text.String()
	return doc
}

// FormatPageMarker returns the line that precedes the text of page.
func FormatPageMarker(page int) string { return "[page " + strconv.Itoa(page) + "]" }

// ParsePageMarker returns the page number of the marker at the start of text, or 0.
func ParsePageMarker(text string) int {
	suffix, hasPrefix := strings.CutPrefix(text, "[page ")
	if !hasPrefix {
		return 0
	}
	number, _, _ := strings.Cut(suffix, "]")
	page, _ := strconv.Atoi(number) // A non-numeric marker yields 0.
	return page
}

// PageCount returns the number of pages, which is 0 for a format without them.
func (d *Document) PageCount() int { return len(d.pageOffsets) }

// FindPageAtOffset returns the page that contains the byte offset in Text, or 0 if there are no pages.
func (d *Document) FindPageAtOffset(offset int) int { return sort.SearchInts(d.pageOffsets, offset+1) }

// GetPageOffset returns the byte offset of page in Text, or len(Text) if page exceeds PageCount.
func (d *Document) GetPageOffset(page int) int {
	if page > len(d.pageOffsets) {
		return len(d.Text)
	}
	return d.pageOffsets[page-1]
}
