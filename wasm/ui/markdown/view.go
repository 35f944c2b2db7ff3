// Package markdown shows a model's text. Raw HTML stays text, nothing is loaded
// from other hosts, and a text that grows costs the same per delta at any length.
package markdown

import (
	"slices"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// A View shows Markdown.
type View struct {
	app.Compo
	Text string
	// Streaming says that Text may still grow.
	Streaming bool

	document document
}

// partsPerGroup keeps the number of components that an update compares small.
const partsPerGroup = 32

// Render implements app.Composer.
func (v *View) Render() app.UI {
	frozen, last := v.document.updateText(v.Text, !v.Streaming)
	var groups []app.UI
	for parts := range slices.Chunk(frozen, partsPerGroup) {
		groups = append(groups, &groupView{Parts: parts})
	}
	if n := len(last.blocks); v.Streaming && n > 0 {
		// Code that is still growing would be sent to the highlighter at every delta.
		last.blocks[n-1] = strings.ReplaceAll(last.blocks[n-1], unhighlightedPrefix, "<code data-streaming=")
	}
	return app.Div().Class("md").Body(app.Div().Body(groups...), &partView{Part: last})
}

type groupView struct {
	app.Compo
	Parts []*part
}

func (g *groupView) Render() app.UI {
	parts := make([]app.UI, len(g.Parts))
	for i, p := range g.Parts {
		parts[i] = &partView{Part: p}
	}
	return app.Div().Class("md-group").Body(parts...)
}

type partView struct {
	app.Compo
	Part *part
}

func (p *partView) Render() app.UI {
	blocks := make([]app.UI, len(p.Part.blocks))
	for i, block := range p.Part.blocks {
		blocks[i] = newRawElement(block)
	}
	return app.Div().Class("md-part").Body(blocks...)
}

// Code shows text as it is. Once it is in view it is highlighted as language,
// which may be a file's name, or empty for none.
func Code(text, language string) app.UI { return newRawElement(renderCodeHTML(text, language)) }

func newRawElement(html string) app.UI {
	if app.IsClient && strings.Contains(html, unhighlightedPrefix) {
		codeHighlighter.scheduleObservation()
	}
	return app.Raw(html)
}
