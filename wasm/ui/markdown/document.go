package markdown

import (
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	tableast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"

	"squadwatch/shared/event"
)

const (
	// partSize is the text size at which finished blocks are frozen.
	partSize = 2 << 10
	// maxBlockBytes is the size at which a single block is cut in two, so that it too can be frozen.
	maxBlockBytes = 16 << 10
)

// A part is a range of a document that is parsed independently.
type part struct {
	source string
	blocks []string
}

// A document renders a text that mostly grows, at a cost that depends on the
// growth alone. Where its parts end depends only on the text, not on how it
// arrived, so a reloaded page equals the live one.
type document struct {
	text        string
	frozenParts []*part
	// offset is where the frozen parts end, and continuationPrefix reopens a block that was split there.
	offset             int
	continuationPrefix string
	// windowBytes is the size of unfrozen text at which the next part boundary is searched.
	windowBytes int
	links       []parser.LinkDefinition
	// isRelinked is set once the frozen parts have been rendered again with later link definitions.
	isRelinked bool
}

// updateText takes the whole text, and returns the parts that are frozen and the one that is not.
func (d *document) updateText(text string, finished bool) (frozen []*part, last *part) {
	if d.windowBytes == 0 || !strings.HasPrefix(text, d.text) || d.isRelinked && text != d.text {
		*d = document{windowBytes: partSize}
	}
	d.text = text
	for len(text)-d.offset > d.windowBytes {
		d.freezePart(event.TruncateEnd(text[d.offset:], d.windowBytes))
	}
	last, links := renderPart(d.continuationPrefix+text[d.offset:], d.links)
	if finished && !d.isRelinked && len(links) > 0 {
		relinked := make([]*part, len(d.frozenParts))
		for i, old := range d.frozenParts {
			relinked[i], _ = renderPart(old.source, links)
		}
		d.frozenParts, d.isRelinked = relinked, true
	}
	return d.frozenParts, last
}

// freezePart ends a part within the window, or widens the window if one block fills it.
func (d *document) freezePart(window string) {
	if end := strings.LastIndexByte(window, '\n'); end >= len(window)/2 {
		window = window[:end+1]
	}
	source := d.continuationPrefix + window
	root, _ := parseMarkdown([]byte(source), nil)
	end, continuation := findLastBlockStart(source, root), ""
	if end <= len(d.continuationPrefix) {
		if d.windowBytes < maxBlockBytes {
			d.windowBytes *= 2
			return
		}
		end, continuation = splitBlock(source, root.LastChild())
	}
	var done *part
	done, d.links = renderPart(source[:end], d.links)
	d.frozenParts = append(d.frozenParts, done)
	d.offset += end - len(d.continuationPrefix)
	d.continuationPrefix, d.windowBytes = continuation, partSize
}

func renderPart(source string, links []parser.LinkDefinition) (*part, []parser.LinkDefinition) {
	bytes := []byte(source)
	root, links := parseMarkdown(bytes, links)
	return &part{source: source, blocks: renderBlocks(bytes, root)}, links
}

// findLastBlockStart returns where the last top-level block begins, or 0 if there is only one.
func findLastBlockStart(source string, root ast.Node) int {
	if root.ChildCount() < 2 {
		return 0
	}
	return findLineStart(source, root.LastChild())
}

func findLineStart(source string, node ast.Node) int {
	return strings.LastIndexByte(source[:max(0, node.Pos())], '\n') + 1
}

// maxContinuationBytes keeps what is repeated before each piece of a block much smaller than the piece.
const maxContinuationBytes = 1 << 10

// splitBlock returns where to cut a block that runs to the end of source, and the text that makes the rest the same kind of block.
func splitBlock(source string, block ast.Node) (end int, continuation string) {
	heading := 0
	switch block := block.(type) {
	case *ast.List:
		if start := findLineStart(source, block.LastChild()); start > maxContinuationBytes {
			return start, ""
		}
	case *ast.CodeBlock:
		if block.CodeBlockKind == ast.CodeBlockKindFenced {
			heading = 1
		}
	case *tableast.Table:
		heading = 2
	}
	if heading > 0 {
		lines := strings.SplitAfterN(source[findLineStart(source, block):], "\n", heading+1)
		if continuation = strings.Join(lines[:len(lines)-1], ""); len(continuation) > maxContinuationBytes {
			continuation = ""
		}
	}
	if space := strings.LastIndexAny(source, " \n"); space > len(source)/2 {
		return space + 1, continuation
	}
	return len(source), continuation
}
