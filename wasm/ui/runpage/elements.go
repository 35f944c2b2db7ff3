package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
)

// renderIf is app.If with an empty text node as the else branch. go-app matches children by index, so adding or removing
// a child would remount its later siblings.
func renderIf(condition bool, render func() app.UI) app.UI {
	if condition {
		return render()
	}
	return renderEmpty()
}

func renderEmpty() app.UI { return app.Text("") }

func renderSpan(class, text string) app.UI {
	return renderIf(text != "", func() app.UI { return app.Span().Class(class).Text(text) })
}

// renderLink returns a link to target that handleClick intercepts.
func renderLink(target location.Location) app.HTMLA {
	return app.A().Href(target.URL()).DataSet("run-link", true)
}

// renderPopover returns button and the native popover that it toggles, which work before the WASM has loaded.
func renderPopover(id string, button app.HTMLButton, body ...app.UI) app.UI {
	return app.Span().Class("popover-anchor").Body(
		button.Attr("popovertarget", id),
		app.Div().ID(id).Class("run-popover").Attr("popover", "auto").TabIndex(0).Body(body...),
	)
}

func renderDownloadLink(icon components.Icon, label, href string) app.HTMLA {
	return app.A().Class("button ghost").Href(href).Attr("download", "download").Body(icon.UI(), app.Span().Text(label))
}

// newConfirmButton returns a button that shows confirmLabel after the first click and calls onConfirm on the second.
func newConfirmButton(id string, icon components.Icon, label, confirmLabel string, onConfirm func()) *components.ConfirmButton {
	return &components.ConfirmButton{ID: id, Icon: icon, Label: label, ConfirmLabel: confirmLabel, OnConfirm: func(app.Context) { onConfirm() }}
}
