package components

import (
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// A Column describes one column of a Table. Class gives its cells their width and alignment;
// with wide or wider among its classes, it is left out on narrow screens.
type Column struct {
	Label, Class string
	// IsLabelHidden keeps the label for screen readers only.
	IsLabelHidden bool
}

// Table returns a dense list of rows, each with one cell per column.
func Table(columns []Column, rowCount int, cells func(row int) []app.UI) app.HTMLTable {
	head := app.Tr().Body(app.Range(columns).Slice(func(i int) app.UI {
		label := app.Span().Text(columns[i].Label)
		if columns[i].IsLabelHidden {
			label.Class("sr-only")
		}
		return app.Th().Class(columns[i].Class).Body(label)
	}))
	body := make([]app.UI, rowCount)
	for row := range body {
		contents := cells(row)
		body[row] = app.Tr().Body(app.Range(columns).Slice(func(i int) app.UI {
			return app.Td().Class(columns[i].Class).Body(contents[i])
		}))
	}
	return app.Table().Class("table").Body(app.THead().Body(head), app.TBody().Body(body...))
}

// RelativeTime renders t relative to now, with the absolute time as a tooltip.
func RelativeTime(l Lang, t, now time.Time) app.UI {
	return app.Time().DateTime(t.Format(time.RFC3339)).Attr("title", l.FormatDateTime(t)).Text(l.FormatRelativeTime(t, now))
}
