// Package prerender writes a component as the HTML that the browser would build from it.
//
// It replaces go-app's own encoder, which does not escape attributes, writes
// open="false" for a closed element, and indents inside <pre>. go-app keeps its
// tree in unexported fields, so they are read here by reflection; the tests
// fail if a new version of the library moves them.
package prerender

import (
	"fmt"
	"html"
	"reflect"
	"slices"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// booleanAttributes are the attributes that go-app sets as boolean properties in the browser.
var booleanAttributes = []string{
	"async", "autofocus", "autoplay", "checked", "default", "defer", "disabled", "hidden", "ismap",
	"loop", "multiple", "muted", "open", "readonly", "required", "reversed", "selected",
}

// RenderHTML renders a component that is not mounted. OnInit runs; no other lifecycle hook does.
func RenderHTML(component app.Composer) (string, error) {
	if err := app.NewTestEngine().Load(component); err != nil {
		return "", fmt.Errorf("prerender: %w", err)
	}
	var out strings.Builder
	writeNode(&out, reflect.ValueOf(component))
	return out.String(), nil
}

var (
	componentType = reflect.TypeFor[app.Composer]()
	elementType   = reflect.TypeFor[app.HTML]()
	textType      = reflect.TypeOf(app.Text(""))
)

func writeNode(out *strings.Builder, pointer reflect.Value) {
	switch node := pointer.Elem(); {
	case pointer.Type().Implements(componentType):
		writeNode(out, node.FieldByName("Compo").FieldByName("rootElement").Elem())
	case pointer.Type().Implements(elementType):
		writeElement(out, node.Field(0))
	case pointer.Type() == textType:
		out.WriteString(html.EscapeString(node.FieldByName("value").String()))
	default: // app.Raw
		out.WriteString(node.FieldByName("value").String())
	}
}

func writeElement(out *strings.Builder, element reflect.Value) {
	tag, attributes := element.FieldByName("tag").String(), element.FieldByName("attributes")
	names := attributes.MapKeys()
	slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })

	var textareaValue string
	out.WriteString("<" + tag)
	for _, key := range names {
		switch name, value := key.String(), attributes.MapIndex(key).String(); {
		case tag == "textarea" && name == "value":
			textareaValue = value
		case !slices.Contains(booleanAttributes, name):
			out.WriteString(" " + name + `="` + html.EscapeString(value) + `"`)
		case value == "true":
			out.WriteString(" " + name)
		}
	}
	out.WriteByte('>')
	if element.FieldByName("isSelfClosing").Bool() {
		return
	}
	// HTML drops the first line break of these two, which must not be the text's own.
	if tag == "pre" || tag == "textarea" {
		out.WriteString("\n" + html.EscapeString(textareaValue))
	}
	for _, child := range element.FieldByName("children").Seq2() {
		writeNode(out, child.Elem())
	}
	out.WriteString("</" + tag + ">")
}
