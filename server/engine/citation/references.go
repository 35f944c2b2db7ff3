package citation

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"

	"squadwatch/server/agent/tools/web"
	"squadwatch/shared/event"
)

// A reference is an unresolved citation in the answer.
type reference struct {
	// target is a URL or a path.
	target string
	pages  pageRange
	label  string
	// isPlainText is true if the reference is not a link. leadingText is then the text up to the end of the file name.
	isPlainText bool
	leadingText string
}

const (
	// Each capture group in these patterns matches a page number or range.
	pageRangePattern = `(\d{1,5}(?:\s*[-–~]\s*\d{1,5})?)`
	numeralPattern   = `(?:\d{1,5}|[零〇一二两三四五六七八九十百千]{1,7})`
	pagePattern      = `(?:\b(?i:pp?\.?|pages?=?)\s*` + pageRangePattern + `|第\s*(` + numeralPattern + `(?:\s*[-–~至到]\s*` + numeralPattern + `)?)\s*页)`
	// filePattern matches the last word of a file's name, which may end as "Rules (2023).pdf" does.
	filePattern = `((?:[\pL\pN_./-]+|(?:[\pL\pN_./-]+ ?)?[(（\[【《][^\n()（）\[\]【】《》]{1,80}[)）\]】》])\.(?i:pdf|docx))`
)

var (
	pageInLabelRegexp = regexp.MustCompile(pagePattern)
	// fileAndPageRegexp matches "rules.pdf, p. 12" and "《条例.docx》第3页".
	fileAndPageRegexp = regexp.MustCompile(filePattern + `[\s,，:：》」”"'(（#]*` + pagePattern)
	// pageOfFileRegexp matches "page 12 of rules.pdf", and pageAfterLinkRegexp the end of "[rules](rules.pdf), p. 12".
	pageOfFileRegexp    = regexp.MustCompile(`\b(?i:pp?\.?|pages?)\s*` + pageRangePattern + `\s+(?:of|in)\s+["“'《]?(?:[\pL\pN_/-]+ ){0,8}?` + filePattern)
	pageAfterLinkRegexp = regexp.MustCompile(`^[ ,，(（]{0,4}` + pagePattern)
)

// extractReferences returns the links, bare URLs and file-and-page mentions in markdown, excluding code.
func extractReferences(markdown string) []reference {
	source := []byte(markdown)
	var references []reference
	var plainText strings.Builder
	followsLink := false
	flushText := func() {
		if match := pageAfterLinkRegexp.FindStringSubmatch(plainText.String()); followsLink && match != nil && !strings.HasPrefix(plainText.String()[len(match[0]):], " of ") {
			link := &references[len(references)-1]
			link.pages = cmp.Or(link.pages, parsePageRange(cmp.Or(match[1], match[2])))
		}
		references = append(references, extractPlainTextReferences(plainText.String())...)
		plainText.Reset()
	}
	addLink := func(destination, label string) {
		flushText()
		refs := parseLink(destination, label)
		references, followsLink = append(references, refs...), len(refs) > 0
	}
	_ = ast.Walk(parser.New().Parse(source), func(node ast.Node, entering bool) (ast.WalkStatus, error) { // The callback never returns an error.
		switch n := node.(type) {
		case *ast.Text, *ast.CodeSpan:
			if entering {
				plainText.WriteString(extractText(n, source))
			}
		case *ast.Link:
			if entering {
				addLink(n.Destination.Value(source), extractText(n, source))
			}
			return ast.WalkSkipChildren, nil
		case *ast.AutoLink:
			if entering {
				addLink(n.Destination.Value(source), "")
			}
		default:
			if _, isInline := node.(ast.InlineNode); isInline {
				plainText.WriteByte(' ')
			} else {
				plainText.WriteByte('\n')
			}
		}
		return ast.WalkContinue, nil
	})
	flushText()
	return references
}

func extractText(node ast.Node, source []byte) string {
	switch n := node.(type) {
	case *ast.Text:
		if n.SoftLineBreak() || n.HardLineBreak() {
			return n.Value.Value(source) + "\n"
		}
		return n.Value.Value(source)
	case *ast.CodeSpan:
		// A code span can be a cited file name, but a URL in one is an example, not a source.
		if code := n.Value.Value(source); !strings.Contains(code, "://") {
			return code
		}
		return " "
	}
	var text strings.Builder
	for child := range node.Children() {
		text.WriteString(extractText(child, source))
	}
	return text.String()
}

// parseLink returns the reference of a link whose destination is a web page or a file, and nil otherwise.
func parseLink(destination, label string) []reference {
	target, fragment, _ := strings.Cut(destination, "#")
	ref := reference{target: target, label: strings.Join(strings.Fields(label), " ")}
	if number, ok := strings.CutPrefix(fragment, "page="); ok {
		ref.pages = parsePageRange(number)
	} else if match := pageInLabelRegexp.FindStringSubmatch(label); match != nil {
		ref.pages = parsePageRange(cmp.Or(match[1], match[2]))
	}
	if web.CanonicalizeURL(target) == "" {
		if target == "" || strings.Contains(target, ":") {
			return nil
		}
		if name, err := url.PathUnescape(target); err == nil {
			ref.target = name
		}
	}
	return []reference{ref}
}

func extractPlainTextReferences(text string) (references []reference) {
	for _, address := range web.FindURLs(text) {
		for _, ref := range parseLink(address, "") {
			ref.isPlainText = true
			references = append(references, ref)
		}
	}
	const maxNameBytes = 255
	for _, offsets := range fileAndPageRegexp.FindAllStringSubmatchIndex(text, -1) {
		name, page := text[offsets[2]:offsets[3]], text[max(offsets[4], offsets[6]):max(offsets[5], offsets[7])]
		if !strings.HasPrefix(name, "//") { // A name that starts with "//" is part of a URL.
			references = append(references, reference{target: name, pages: parsePageRange(page), isPlainText: true, leadingText: event.TruncateStart(text[:offsets[3]], maxNameBytes)})
		}
	}
	for _, match := range pageOfFileRegexp.FindAllStringSubmatch(text, -1) {
		references = append(references, reference{target: match[2], pages: parsePageRange(match[1]), isPlainText: true, leadingText: match[0]})
	}
	return references
}
