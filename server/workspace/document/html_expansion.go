package document

import (
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxExpansionCost is the limit of expansionEstimator.totalCost, in units of a few bytes.
const maxExpansionCost = 2_000_000

// An expansionEstimator estimates the size that conversion to Markdown adds: table padding cells, line indentation and
// the base URL of each link. A few bytes of HTML can expand to gigabytes.
type expansionEstimator struct {
	linkCost  int
	totalCost int
}

// A tableGrid holds the width of each row of a table.
type tableGrid struct {
	rowWidths []int
	rowIndex  int
}

func exceedsExpansionLimit(root *html.Node, baseURL string) bool {
	g := expansionEstimator{linkCost: len(baseURL) / 16}
	g.visitNode(root, 0, &tableGrid{})
	return g.totalCost > maxExpansionCost
}

func (g *expansionEstimator) visitNode(node *html.Node, indent int, table *tableGrid) {
	g.totalCost += indent * (1 + strings.Count(node.Data, "\n")) / 4
	switch node.DataAtom {
	case atom.Li, atom.Blockquote:
		indent++
	case atom.A:
		g.totalCost += g.linkCost
	case atom.Table:
		table = &tableGrid{}
		defer func() { g.totalCost += table.countCells() }()
	case atom.Tr:
		table.rowIndex++
	case atom.Td, atom.Th:
		g.addCell(table, parseSpan(node, "rowspan"), parseSpan(node, "colspan"))
	default:
	}
	for child := range node.ChildNodes() {
		if g.totalCost <= maxExpansionCost {
			g.visitNode(child, indent, table)
		}
	}
}

func (g *expansionEstimator) addCell(table *tableGrid, rows, columns int) {
	g.totalCost += rows - 1
	for row := table.rowIndex; row < table.rowIndex+rows && g.totalCost <= maxExpansionCost; row++ {
		for row >= len(table.rowWidths) {
			table.rowWidths = append(table.rowWidths, 0)
		}
		table.rowWidths[row] += columns
	}
}

func (t *tableGrid) countCells() (count int) {
	for _, width := range t.rowWidths {
		count = max(count, min(width, maxExpansionCost+1)*max(len(t.rowWidths), t.rowIndex))
	}
	return count
}

func parseSpan(cell *html.Node, name string) int {
	for _, attr := range cell.Attr {
		if attr.Key == name {
			size, _ := strconv.Atoi(attr.Val) // As in a browser, an invalid value is treated as 1.
			return min(max(size, 1), maxExpansionCost+2)
		}
	}
	return 1
}
