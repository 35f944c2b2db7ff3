package export

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"

	"squadwatch/server/platform/safetext"
)

var (
	punctuationPattern = regexp.MustCompile("[\\\\`*_\\[\\]#|~&]")
	httpURLPattern     = regexp.MustCompile(`^https?://[^\s<>]+$`)
	// safeLinkTargetPattern matches an http, https or mailto URL, or a relative URL that cannot encode a scheme.
	safeLinkTargetPattern = regexp.MustCompile(`^(?i:https?://|mailto:|[^:&\\]*$)`)
	// markupPattern matches either text to preserve (code, and URLs and file names in angle brackets)
	// or the start of an HTML tag, an image or a link target.
	markupPattern = regexp.MustCompile("(?ms)^ *```[^`\\n]*\\n.*?^ *```|`[^`\\n]+`|<https?://[^\\s<>]+>|\\]\\(<[^:&\\\\<>\\n]+>\\)|<[A-Za-z/!?]|!\\[|\\](?:\\(|:)\\s*[^\\s)<>\\[\\]!`]*")
)

// escapeInline returns text on one line, with Markdown syntax escaped.
func escapeInline(text string) string {
	return strings.ReplaceAll(punctuationPattern.ReplaceAllString(safetext.SanitizeLine(text), `\$0`), "<", "&lt;")
}

// formatSource returns source as an autolink if it is an HTTP URL, and as escaped text otherwise.
func formatSource(source string) string {
	if httpURLPattern.MatchString(source) {
		return "<" + source + ">"
	}
	return escapeInline(source)
}

// formatCodeBlock returns text as a fenced code block whose fence does not occur in text.
func formatCodeBlock(text, language string) string {
	if text = safetext.Sanitize(text); text == "" {
		return ""
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence + "\n\n"
}

// sanitizeMarkdown escapes the HTML, images and unsafe links in text, which is a model's Markdown.
// If the result fails isSafeMarkdown, it returns text as a code block.
func sanitizeMarkdown(text string) string {
	if text = strings.TrimRight(safetext.Sanitize(text), " \n"); text == "" {
		return ""
	}
	// Fast path: text that cannot start HTML, a link or a code fence needs no parsing.
	if !strings.ContainsAny(text, "<]") && !strings.Contains(text, "```") && !strings.Contains(text, "~~~") {
		return text + "\n\n"
	}
	escaped := markupPattern.ReplaceAllStringFunc(text, func(match string) string {
		switch {
		case match[0] == '!':
			return "&#33;["
		case match[0] == '<' && len(match) == len("<a"):
			return "&lt;" + match[1:]
		case match[0] == ']' && !safeLinkTargetPattern.MatchString(strings.TrimSpace(match[len("]("):])):
			return "&#93;" + match[1:]
		default:
			return match
		}
	}) + "\n\n"
	if isSafeMarkdown(escaped) {
		return escaped
	}
	return formatCodeBlock(text, "markdown")
}

// isSafeMarkdown reports whether markdown has no HTML, image, unsafe link or unclosed block.
func isSafeMarkdown(markdown string) bool {
	source := []byte(markdown + "---\n")
	root, isSafe := parser.New().Parse(source), true
	_ = ast.Walk(root, func(node ast.Node, _ bool) (ast.WalkStatus, error) { // Walk returns only the callback's errors.
		switch n := node.(type) {
		case *ast.RawHTML, *ast.HTMLBlock, *ast.Image:
			isSafe = false
		case *ast.Link:
			isSafe = isSafe && safeLinkTargetPattern.MatchString(n.Destination.Value(source))
		case *ast.LinkReferenceDefinition:
			isSafe = isSafe && safeLinkTargetPattern.MatchString(n.Destination.Value(source))
		case *ast.AutoLink:
			isSafe = isSafe && safeLinkTargetPattern.MatchString(n.Destination.Value(source))
		}
		return ast.WalkContinue, nil
	})
	_, areBlocksClosed := root.LastChild().(*ast.ThematicBreak)
	return isSafe && areBlocksClosed
}
