package markdown

import (
	"html"
	"io"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	goldhtml "github.com/yuin/goldmark/v2/renderer/html"
	"github.com/yuin/goldmark/v2/util"
)

// markdownParser is CommonMark with tables, but without the two parsers for raw HTML, which therefore stays text.
var markdownParser = parser.New(
	parser.WithDefaultParsers(false),
	parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 100),
		util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(parser.NewListParser(), 300),
		util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(parser.NewBlockquoteParser(), 800),
		util.Prioritized(parser.NewParagraphParser(), 1000),
	),
	parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 100),
		util.Prioritized(parser.NewLinkParser(), 200),
		util.Prioritized(parser.NewAutoLinkParser(), 300),
		// CommonMark's own rule refuses emphasis next to Chinese punctuation.
		util.Prioritized(parser.NewEmphasisParser(parser.WithParseDelimiterFunc(parser.ParseDelimiterSimple)), 500),
	),
	parser.WithParagraphTransformers(util.Prioritized(parser.LinkReferenceParagraphTransformer, 100)),
	parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser(), extension.NewLinkifyParser()),
)

var htmlRenderer = goldhtml.New(
	goldhtml.WithHardWraps(),
	goldhtml.WithExtensions(
		// A style attribute would break the content security policy.
		extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.NewStrikethroughHTMLRenderer(),
	),
	goldhtml.WithNodeRenderers(map[ast.NodeKind]goldhtml.NodeRenderer{
		ast.KindLink:      goldhtml.NodeRendererFunc(writeLink),
		ast.KindImage:     goldhtml.NodeRendererFunc(writeLink),
		ast.KindAutoLink:  goldhtml.NodeRendererFunc(writeLink),
		ast.KindCodeBlock: goldhtml.NodeRendererFunc(writeCode),
	}),
)

// IsHTTPURL reports whether a link may lead to the address.
func IsHTTPURL(address string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	return scheme != strings.ToLower(address) && (scheme == "http" || scheme == "https")
}

// writeLink writes links and images alike, so that the page loads nothing from
// other hosts. A destination that is not on the web, such as a workspace path, is only named.
func writeLink(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
	var destination, label string
	switch n := node.(type) {
	case *ast.Link:
		destination = n.Destination.Value(source)
	case *ast.Image:
		destination = n.Destination.Value(source)
	case *ast.AutoLink:
		destination, label = n.Destination.Value(source), n.Label.Value(source)
	}
	if label == "" && !node.HasChildren() {
		label = destination
	}
	opening, closing := `<span class="md-ref" title="`+html.EscapeString(destination)+`">`, "</span>"
	if IsHTTPURL(destination) {
		opening, closing = `<a href="`+html.EscapeString(destination)+`" target="_blank" rel="noopener noreferrer">`, "</a>"
	}
	text := closing
	if entering {
		text = opening + html.EscapeString(label)
	}
	_, err := io.WriteString(w, text)
	return ast.WalkContinue, err
}

func writeCode(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
	code, ok := node.(*ast.CodeBlock)
	if !ok || !entering {
		return ast.WalkContinue, nil
	}
	language, _ := code.Language(source)
	_, err := io.WriteString(w, renderCodeHTML(code.Value.Str(source), language))
	return ast.WalkContinue, err
}

// unhighlightedPrefix marks code that waits for the highlighter. Text cannot forge it, as "<" is always escaped.
const unhighlightedPrefix = "<code data-language="

func renderCodeHTML(code, language string) string {
	opening := "<code>"
	if language != "" {
		opening = unhighlightedPrefix + `"` + html.EscapeString(language) + `">`
	}
	return `<pre class="code">` + opening + html.EscapeString(code) + "</code></pre>"
}

// parseMarkdown parses source with the link definitions in links, and returns its tree and all definitions.
func parseMarkdown(source []byte, links []parser.LinkDefinition) (ast.Node, []parser.LinkDefinition) {
	context := parser.NewContext()
	for _, link := range links {
		// The original points into the text that it was read from.
		context.AddLinkDefinition(parser.NewLinkDefinition(link.Label(), link.Destination(), link.Title()))
	}
	return markdownParser.Parse(source, parser.WithContext(context)), context.LinkDefinitions()
}

// renderBlocks returns one element for each top-level block that shows anything.
func renderBlocks(source []byte, root ast.Node) []string {
	var blocks []string
	for node := root.FirstChild(); node != nil; node = node.NextSibling() {
		var out strings.Builder
		_ = htmlRenderer.Render(&out, source, node) // A Builder cannot fail.
		switch block := strings.TrimSpace(out.String()); {
		case strings.HasPrefix(block, "<table"):
			blocks = append(blocks, `<div class="md-table" tabindex="0">`+block+"</div>")
		case block != "":
			blocks = append(blocks, block)
		}
	}
	return blocks
}
