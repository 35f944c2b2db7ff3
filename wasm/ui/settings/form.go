package settings

import (
	"slices"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

func getFormControl(form app.Value, name string) app.Value {
	return form.Get("elements").Call("namedItem", name)
}

func getFieldValue(form app.Value, name string) string {
	return strings.TrimSpace(getFormControl(form, name).Get("value").String())
}

func renderLabeledInput(label string, input app.UI) app.UI {
	return app.Label().Body(app.Span().Class("muted").Text(label), input)
}

// renderDatalist returns the list that inputs with the same id in their list attribute offer.
func renderDatalist(id string, values []string) app.UI {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	return app.DataList().ID(id).Body(app.Range(values).Slice(func(i int) app.UI { return app.Option().Value(values[i]) }))
}
