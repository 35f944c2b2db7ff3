// Package ansi shows what a program printed as a terminal would: in colour,
// with lines that were overwritten gone, and with every other sequence dropped.
package ansi

import (
	"html"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
)

// A View shows output that may grow. Each delta redraws only its last page.
type View struct {
	app.Compo
	Text string
	// MaxPages, unless it is 0, limits the view to the newest pages, each of about PageSize bytes.
	MaxPages int
	// Mark, unless it is 0, is the byte after whose line MarkLabel is shown.
	Mark      int
	MarkLabel string

	paginatedText string
	// pageStarts holds where each page begins.
	pageStarts []pageStart
}

type pageStart struct {
	offset int
	style  textStyle
}

const (
	// PageSize is the size after which a page ends with its line.
	PageSize = 4 << 10
	// maxPageBytes is the size at which a page ends within a line.
	maxPageBytes = 8 * PageSize
)

// paginate finds the pages that text has gained. They do not depend on how it arrived.
func (v *View) paginate() {
	if v.pageStarts == nil || !strings.HasPrefix(v.Text, v.paginatedText) {
		v.pageStarts = []pageStart{{}}
	}
	v.paginatedText = v.Text
	for {
		last := v.pageStarts[len(v.pageStarts)-1]
		rest := v.Text[last.offset:]
		page := event.TruncateEnd(rest, maxPageBytes)
		if newline := strings.IndexByte(page[min(len(page), PageSize):], '\n'); newline >= 0 {
			page = page[:PageSize+newline+1]
		} else if len(page) == len(rest) {
			return
		}
		v.pageStarts = append(v.pageStarts, pageStart{last.offset + len(page), getStyleAfter(last.style, page)})
	}
}

// Render implements app.Composer.
func (v *View) Render() app.UI {
	v.paginate()
	first := 0
	if v.MaxPages > 0 {
		first = max(0, len(v.pageStarts)-v.MaxPages)
	}
	// Children match by position, so up to maxPlaceholders omitted pages are replaced by empty nodes.
	pages := make([]app.UI, 0, len(v.pageStarts)-first)
	for range first % maxPlaceholders {
		pages = append(pages, app.Text(""))
	}
	for i := first; i < len(v.pageStarts); i++ {
		from, end := v.pageStarts[i].offset, len(v.Text)
		if i+1 < len(v.pageStarts) {
			end = v.pageStarts[i+1].offset
		}
		page := &pageView{Text: v.Text[from:end], Style: v.pageStarts[i].style}
		if from < v.Mark && v.Mark <= end {
			page.Mark, page.MarkLabel = v.Mark-from, v.MarkLabel
		}
		pages = append(pages, page)
	}
	return app.Div().Class("ansi").Body(pages...)
}

const maxPlaceholders = 128

type pageView struct {
	app.Compo
	Text      string
	Style     textStyle
	Mark      int
	MarkLabel string
}

func (p *pageView) Render() app.UI {
	if p.Mark == 0 {
		return app.Raw("<div>" + renderHTML(p.Style, p.Text) + "</div>")
	}
	end := len(p.Text)
	if newline := strings.IndexByte(p.Text[p.Mark-1:], '\n'); newline >= 0 {
		end = p.Mark + newline
	}
	return app.Raw("<div>" + renderHTML(p.Style, p.Text[:end]) +
		`<div class="ansi-marker" role="separator" aria-label="` + html.EscapeString(p.MarkLabel) + `"></div>` +
		renderHTML(getStyleAfter(p.Style, p.Text[:end]), p.Text[end:]) + "</div>")
}
