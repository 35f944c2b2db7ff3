package components

import (
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// Button returns a button with a label and, unless it is empty, an icon.
// Add the class primary, danger or quiet to change its weight.
func Button(icon Icon, label string) app.HTMLButton {
	return app.Button().Type("button").Class("button").Body(
		app.If(icon != "", icon.UI),
		app.Span().Text(label),
	)
}

// IconButton returns a button that shows only an icon, and its label as a tooltip.
func IconButton(icon Icon, label string) app.HTMLButton {
	return app.Button().Type("button").Class("button ghost icon-only").Aria("label", label).Attr("title", label).Body(icon.UI())
}

// Notice returns a banner with a message about the page.
func Notice(tone Tone, icon Icon, body ...app.UI) app.HTMLDiv {
	return app.Div().Class("notice", string(tone)).Body(icon.UI(), app.Div().Class("notice-body").Body(body...))
}

// ErrorNotice returns a notice that announces an error, or nothing if message is empty.
func ErrorNotice(message string) app.UI {
	return app.If(message != "", func() app.UI { return Notice(ToneError, IconWarning, app.Text(message)).Role("alert") })
}

// EmptyState returns an empty state with a title, a hint and optional actions.
func EmptyState(icon Icon, title, hint string, actions ...app.UI) app.HTMLDiv {
	return app.Div().Class("empty").Body(
		icon.UI(),
		app.P().Class("empty-title").Text(title),
		app.P().Class("muted").Text(hint),
		app.Div().Class("row").Body(actions...),
	)
}

// LoadingState returns a placeholder for rows that are loading.
func LoadingState(l Lang) app.HTMLDiv {
	return app.Div().Class("loading").Role("status").Aria("label", l.T("Loading")).Body(app.Div(), app.Div(), app.Div())
}

// ScriptedNotice says that the model is the demo's script, and how to connect a real one.
func ScriptedNotice(l Lang) app.HTMLDiv {
	return renderModelNotice(ToneAccent, l.T("This demo's model is scripted; the rest is real."), l.T("To connect a real model, restart without --demo and set"))
}

// NoModelNotice says that squads cannot run yet, and how to connect a model.
func NoModelNotice(l Lang) app.HTMLDiv {
	return renderModelNotice(ToneWarning, l.T("No model is configured, so this server only watches outside agents."), l.T("To run squads, restart it with"))
}

func renderModelNotice(tone Tone, description, instructions string) app.HTMLDiv {
	body := []app.UI{app.Text(instructions)}
	for _, name := range []string{"OPENAI_BASE_URL", "OPENAI_API_KEY", "SQUADWATCH_MODEL"} {
		body = append(body, app.Text(" "), app.Code().Text(name))
	}
	return Notice(tone, IconInfo, app.Text(description+" "), app.Span().Class("notice-hint").Body(body...))
}

// CopyButton is a button that copies Text and shows that it did. It has no lifecycle hooks, so rows may use it.
type CopyButton struct {
	app.Compo
	Lang Lang
	Text string
	// Label and Icon replace "Copy" and its icon.
	Label string
	Icon  Icon

	copied bool
}

// Render implements app.Composer.
func (c *CopyButton) Render() app.UI {
	icon, label := IconCopy, c.Lang.T("Copy")
	switch {
	case c.copied:
		icon, label = IconCheck, c.Lang.T("Copied")
	case c.Label != "":
		icon, label = c.Icon, c.Label
	}
	return IconButton(icon, label).Class("copy").OnClick(c.copyText)
}

func (c *CopyButton) copyText(ctx app.Context, e app.Event) {
	e.PreventDefault()
	GetHostAPI().Call("copy", c.Text)
	c.copied = true
	ctx.After(1500*time.Millisecond, func(app.Context) { c.copied = false })
}

// ConfirmButton is a button for an irreversible action. It requires a second click within 3 seconds.
// It has no lifecycle hooks, so rows may use it.
type ConfirmButton struct {
	app.Compo
	// ID names what the button acts on, so that a pending confirmation never applies to another row.
	ID   string
	Icon Icon
	// Label is shown initially, as a tooltip if Compact; ConfirmLabel is shown after the first click.
	Label, ConfirmLabel string
	Compact             bool
	OnConfirm           func(app.Context)

	pendingKey string
	clickCount int
}

// Render implements app.Composer.
func (c *ConfirmButton) Render() app.UI {
	button := Button(c.Icon, c.Label)
	switch {
	case c.isPending():
		button = Button(c.Icon, c.ConfirmLabel).Class("danger")
	case c.Compact:
		button = IconButton(c.Icon, c.Label)
	}
	return button.Class("confirm").OnClick(c.handleClick)
}

func (c *ConfirmButton) isPending() bool { return c.pendingKey == c.Label+c.ID }

func (c *ConfirmButton) handleClick(ctx app.Context, e app.Event) {
	e.PreventDefault()
	e.Call("stopPropagation")
	if e.Get("detail").Int() == 2 {
		return // The second half of a double click confirms nothing.
	}
	c.clickCount++
	if c.isPending() {
		c.pendingKey = ""
		c.OnConfirm(ctx)
		return
	}
	c.pendingKey = c.Label + c.ID
	click := c.clickCount
	ctx.After(3*time.Second, func(app.Context) {
		if c.clickCount == click {
			c.pendingKey = ""
		}
	})
}

// A Option is one of the values a control offers.
type Option struct{ Value, Label string }

// Select returns a drop-down list whose label is read out but not shown.
func Select(label, selectedValue string, choices []Option) app.HTMLSelect {
	return app.Select().Class("input").Aria("label", label).Body(app.Range(choices).Slice(func(i int) app.UI {
		// go-app leaves out an empty value, and the browser would then give the label; see Chosen.
		return app.Option().DataSet("value", choices[i].Value).Selected(choices[i].Value == selectedValue).Text(choices[i].Label)
	}))
}

// GetSelectedValue returns the value picked in a list that Select made.
func GetSelectedValue(list app.Value) string {
	if value := list.Get("selectedOptions").Index(0).Get("dataset").Get("value"); value.Truthy() {
		return value.String()
	}
	return ""
}
