package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// answerView renders the run's answer and citations.
type answerView struct {
	state *pageState
}

const iconPrint components.Icon = `<path d="M4.5 5.5v-3h7v3M4.5 11.5h-2v-6h11v6h-2M4.5 9.25h7v4.5h-7z"/>`

func (v *answerView) renderAnswer() app.UI {
	l, run := v.state.env.Lang, v.state.visibleModel.Run()
	return app.Details().Class("answer").Open(!v.state.isAnswerCollapsed).Body(
		app.Summary().Body(components.IconDone.UI(), app.Span().Text(l.T("Final answer"))),
		app.Div().Class("answer-actions").Body(
			&components.CopyButton{Lang: l, Text: run.Output},
			renderIf(!v.state.env.IsOfflineCopy, func() app.UI {
				return renderDownloadLink(components.IconDownload, "Markdown", v.state.buildAPIPath("export?format=report"))
			}),
			components.Button(iconPrint, l.T("Print")).Class("ghost").OnClick(func(app.Context, app.Event) { app.Window().Call("print") }),
		),
		&markdown.View{Text: run.Output},
		renderIf(len(run.Citations) > 0, v.renderSources),
	)
}

func (v *answerView) renderSources() app.UI {
	var rows []app.UI
	for _, citation := range v.state.visibleModel.Run().Citations {
		rows = append(rows, v.renderSource(citation))
	}
	return app.Section().Class("sources").Body(renderSidebarHeading(v.state.env.Lang.T("Sources"), len(rows)), app.Ol().Body(rows...))
}

// renderSource links c to its source and to the tool call that opened it, or shows a warning if c.OpenedBy is empty.
func (v *answerView) renderSource(c *event.Citation) app.UI {
	l := v.state.env.Lang
	icon, link, name, detail := components.IconFile, renderLink(v.state.location.Root().WithFile(c.Source)), c.Source, ""
	if markdown.IsHTTPURL(c.Source) {
		icon, link = components.IconGlobe, app.A().Href(c.Source).Target("_blank").Rel("noopener noreferrer")
		if c.Title != "" && c.Title != c.Source {
			name, detail = c.Title, c.Source
		}
	}
	if c.Page > 0 {
		detail = components.JoinLabels(detail, l.F("page %d", c.Page))
	}
	statusChip := app.UI(app.Span().Class("chip", string(components.ToneWarning)).Body(components.IconWarning.UI(), app.Text(l.T("not opened by any tool"))))
	if c.OpenedBy != "" {
		callLocation := v.state.location.Root().WithItem(c.OpenedBy)
		statusChip = renderLink(callLocation).Class("chip", string(components.ToneSuccess)).Body(components.IconCheck.UI(), app.Text(l.F("opened by %s", v.state.renderCache.cardsByID[callLocation.MemberID].Name)))
	}
	return app.Li().Class("source").DataSet("unverified", c.OpenedBy == "").Body(
		icon.UI(),
		link.Class("source-name truncate").Text(name),
		app.Span().Class("muted truncate grow").Text(detail),
		statusChip,
	)
}
