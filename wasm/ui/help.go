package ui

import (
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
)

// helpDialog is the dialog that lists the keys.
type helpDialog struct {
	app.Compo
	Lang components.Lang
}

func showHelp() { components.QuerySelector("dialog.help").Call("showModal") }

func (h *helpDialog) Render() app.UI {
	l := h.Lang
	return app.Dialog().Class("help card").Attr("closedby", "any").Aria("labelledby", "help-title").Body(
		app.Div().Class("topbar").Body(
			app.H2().ID("help-title").Class("grow").Text(l.T("Shortcuts")),
			components.IconButton(components.IconClose, l.T("Close")).OnClick(func(app.Context, app.Event) { h.JSValue().Call("close") }),
		),
		app.Div().Class("help-groups").Body(
			renderShortcuts(l.T("Squad page"), []shortcut{
				{"j k", l.T("Next or previous block")},
				{"] [", l.T("Next or previous member")},
				{"Enter", l.T("Open or fold the block")},
				{"c", l.T("Copy the block")},
				{"e", l.T("Next error")},
				{"v", l.T("One member or the whole squad")},
				{"Space", l.T("Play or pause the replay")},
				{"End", l.T("Return to live")},
			}),
			app.Div().Body(
				renderShortcuts(l.T("Everywhere"), []shortcut{{"/", l.T("Search")}, {"?", l.T("Shortcuts")}}),
				renderShortcuts(l.T("Writing"), []shortcut{
					{"Enter", l.T("Ask advisor")},
					{"Ctrl Enter", l.T("Start run")},
					{"Shift Enter", l.T("New line")},
				}),
			),
		),
	)
}

type shortcut struct{ keys, description string }

func renderShortcuts(title string, list []shortcut) app.UI {
	return app.Section().Body(
		app.H3().Text(title),
		app.Dl().Body(app.Range(list).Slice(func(i int) app.UI {
			keys := strings.Fields(list[i].keys)
			return app.Div().Body(
				app.Dt().Text(list[i].description),
				app.Dd().Body(app.Range(keys).Slice(func(k int) app.UI { return app.Kbd().Text(keys[k]) })),
			)
		})),
	)
}
