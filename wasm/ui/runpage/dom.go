package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
)

// A captureTarget registers listeners for the capture phase, which also receives events that do not bubble.
type captureTarget struct{ app.Value }

func (c captureTarget) Call(method string, args ...any) app.Value {
	return c.Value.Call(method, append(args, true)...)
}

func forEachElement(selector string, visit func(element app.Value)) {
	elements := components.Document().Call("querySelectorAll", selector)
	for i := range elements.Length() {
		visit(elements.Index(i))
	}
}

func getDataAttribute(element app.Value, name string) string {
	return element.Get("dataset").Get(name).String()
}

func findByAttribute(attribute, value string) app.Value {
	return components.QuerySelector("[" + attribute + `="` + app.Window().Get("CSS").Call("escape", value).String() + `"]`)
}

func getViewportTop(element app.Value) float64 {
	return element.Call("getBoundingClientRect").Get("top").Float()
}

func scrollIntoViewNearest(element app.Value) {
	element.Call("scrollIntoView", map[string]any{"block": "nearest"})
}
