package document

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxHTMLBytes = 8 << 20

func readHTML(source Source) (*Document, error) {
	if len(source.Data) > maxHTMLBytes {
		return nil, fmt.Errorf("is more than %d MB of HTML", maxHTMLBytes>>20)
	}
	root, err := html.Parse(transform.NewReader(bytes.NewReader(source.Data), unicode.BOMOverride(detectEncoding(source).NewDecoder())))
	if err != nil {
		return nil, fmt.Errorf("is broken: %w", err)
	}
	if exceedsExpansionLimit(root, source.URL) {
		return nil, errors.New("has tables or nesting too large to turn into text")
	}
	title := extractTitle(root)
	markExponents(root)
	markdown := converter.NewConverter(
		converter.WithEscapeMode(converter.EscapeModeDisabled), // Backslash escapes would break quotations and searches.
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(
			table.WithHeaderPromotion(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal))))
	for _, tag := range []string{"img", "svg", "template"} {
		markdown.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	text, err := markdown.ConvertNode(root, converter.WithDomain(source.URL))
	if err != nil {
		return nil, fmt.Errorf("is broken: %w", err)
	}
	return &Document{Title: title, Text: angleBracketUnescaper.Replace(string(text))}, nil
}

// angleBracketUnescaper undoes the one escape that the converter always makes.
var angleBracketUnescaper = strings.NewReplacer("&lt;", "<", "&gt;", ">")

// detectEncoding uses the Content-Type header and the meta tag only if source.Data is not valid UTF-8.
func detectEncoding(source Source) encoding.Encoding {
	if utf8.Valid(source.Data) {
		return encoding.Nop
	}
	declared, _, _ := charset.DetermineEncoding(source.Data, source.ContentType)
	return declared
}

func markExponents(root *html.Node) {
	for node := range root.Descendants() {
		if node.Type == html.TextNode && node.PrevSibling == nil && node.Parent.DataAtom == atom.Sup {
			node.Data = getExponentPrefix(node.Data) + node.Data
		}
	}
}

func extractTitle(root *html.Node) string {
	for node := range root.Descendants() {
		if node.DataAtom == atom.Title && node.Namespace == "" && node.FirstChild != nil {
			return strings.Join(strings.Fields(node.FirstChild.Data), " ")
		}
	}
	return ""
}
