package prerender_test

import (
	"testing"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/prerender"
)

type wrapper struct {
	app.Compo
	Content app.UI
}

func (w *wrapper) Render() app.UI { return w.Content }

type initializedComponent struct {
	app.Compo
	word string
}

func (i *initializedComponent) OnInit()        { i.word = "ready" }
func (i *initializedComponent) Render() app.UI { return app.B().Text(i.word) }

func TestHTML(t *testing.T) {
	for name, c := range map[string]struct {
		ui       app.UI
		expected string
	}{
		"attributes stay text": {
			app.Div().Attr("title", `"><script>x</script>\n中`+"\n&amp;"),
			`<div title="&#34;&gt;&lt;script&gt;x&lt;/script&gt;\n中` + "\n" + `&amp;amp;"></div>`,
		},
		"text stays text":      {app.P().Text("<b>&"), "<p>&lt;b&gt;&amp;</p>"},
		"false flags are left": {app.Details().Open(false).Hidden(true), "<details hidden></details>"},
		"true keeps its value": {app.Div().Aria("expanded", true).DataSet("k", "true"), `<div aria-expanded="true" data-k="true"></div>`},
		"no space is added":    {app.Pre().Body(app.Code().Text(" a"), app.Text("\nb")), "<pre>\n<code> a</code>\nb</pre>"},
		"void elements":        {app.P().Body(app.Br(), app.Input().Value("x")), `<p><br><input value="x"></p>`},
		"text areas":           {app.Textarea().Text("</textarea>"), "<textarea>\n&lt;/textarea&gt;</textarea>"},
		"raw HTML is kept":     {app.Div().Body(app.Raw("<i>x</i>")), "<div><i>x</i></div>"},
		"custom elements":      {app.Elem("svg").Body(app.Elem("rect").Attr("x", 1)), `<svg><rect x="1"></rect></svg>`},
		"nested components":    {app.P().Body(&initializedComponent{}, app.If(false, nil)), "<p><b>ready</b></p>"},
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := prerender.RenderHTML(&wrapper{Content: c.ui})
			if err != nil || actual != c.expected {
				t.Errorf("got %q, %v; expected %q", actual, err, c.expected)
			}
		})
	}
}
