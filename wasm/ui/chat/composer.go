package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// Composer is the box in which a person writes to the advisor or gives a squad a task, with files.
type Composer struct {
	app.Compo
	Env components.Env
	// Session is empty on the home page, where sending begins a new conversation.
	Session string
	Squads  []api.Squad
	Files   []File

	// targetSessionID is Session, or the one that was made to hold attachments.
	targetSessionID string
	squad           string
	draft           string
	isSending       bool
	isDragOver      bool
	errorMessages   []string
	attachments
	mountContext context.Context
	cancelMount  context.CancelFunc
}

const (
	defaultSquad     = "standard"
	textareaSelector = ".composer textarea"
)

// OnInit implements app.Initializer.
func (c *Composer) OnInit() {
	c.targetSessionID, c.squad, c.files = c.Session, defaultSquad, c.Files
	if saved := getDraftStorage().Call("getItem", c.getDraftKey()); saved.Truthy() {
		c.draft = saved.String()
	}
	// Keep what was typed or picked in the prerendered page, which this one is about to replace.
	if box := components.QuerySelector(`html:not([data-ready]) ` + textareaSelector); box.Truthy() {
		c.squad = components.GetSelectedValue(components.QuerySelector(".composer select"))
		if typed := box.Get("value").String(); typed != "" {
			c.draft = typed
		}
	}
}

// OnMount implements app.Mounter.
func (c *Composer) OnMount(ctx app.Context) {
	c.mountContext, c.cancelMount = context.WithCancel(ctx)
	c.listenForDrops(ctx)
	components.QuerySelector(textareaSelector).Set("value", c.draft)
}

// OnDismount implements app.Dismounter.
func (c *Composer) OnDismount() {
	if c.cancelMount != nil {
		c.cancelMount()
	}
}

// getDraftStorage returns the storage of drafts, which outlive a reload, such as the one that follows a server upgrade, but not the tab or the login.
func getDraftStorage() app.Value { return app.Window().Get("sessionStorage") }

func (c *Composer) getDraftKey() string { return "draft/" + c.Session }

func (c *Composer) setDraft(text string) {
	c.draft = text
	getDraftStorage().Call("setItem", c.getDraftKey(), text)
}

// Render implements app.Composer.
func (c *Composer) Render() app.UI {
	l, isDisabled := c.Env.Lang, !c.canSubmit()
	box := app.Div().Class("composer card")
	if c.isDragOver {
		box.Class("drag-over").DataSet("hint", l.T("Drop files or folders to attach them"))
	}
	var squads []components.Option
	for _, squad := range c.Squads {
		squads = append(squads, components.Option{Value: squad.Name, Label: squad.Name})
	}
	return app.Div().Class("composer-container").Body(
		box.Body(
			app.Textarea().Rows(2).Aria("label", l.T("Message or task")).Placeholder(l.T("Describe a task for a squad, or ask the advisor…")).
				OnInput(func(ctx app.Context, _ app.Event) { c.setDraft(ctx.JSSrc().Get("value").String()) }).
				OnKeyDown(c.onKey),
			c.renderFiles(),
			app.Div().Class("composer-bar").Body(
				c.renderFilePicker(components.IconAttach, l.T("Attach files"), false),
				c.renderFilePicker(components.IconFolder, l.T("Attach a folder"), true),
				app.Span().Class("grow"),
				components.Button(components.IconChat, l.T("Ask advisor")).Class("ask-advisor").Attr("title", "Enter").Disabled(isDisabled).
					OnClick(func(ctx app.Context, _ app.Event) { c.sendMessage(ctx) }),
				app.Div().Class("button-group").Body(
					components.Select(l.T("Squad"), c.squad, squads).Attr("title", c.getSelectedSquad().Description).
						OnChange(func(ctx app.Context, _ app.Event) { c.squad = components.GetSelectedValue(ctx.JSSrc()) }),
					components.Button(components.IconPlay, l.T("Start run")).Class("primary start").Attr("title", "Ctrl+Enter").Disabled(isDisabled).
						OnClick(func(ctx app.Context, _ app.Event) { c.startRun(ctx) }),
				),
			),
		),
		c.renderNotes(),
	)
}

func (c *Composer) getSelectedSquad() api.Squad {
	if i := slices.IndexFunc(c.Squads, func(s api.Squad) bool { return s.Name == c.squad }); i >= 0 {
		return c.Squads[i]
	}
	return api.Squad{}
}

func (c *Composer) renderNotes() app.UI {
	l, server := c.Env.Lang, c.Env.Server
	return app.Div().Class("composer-hints").Body(
		app.Range(c.errorMessages).Slice(func(i int) app.UI { return components.ErrorNotice(c.errorMessages[i]) }),
		app.If(!server.WebSearch && slices.Contains(c.getSelectedSquad().Tools, "web_search"), func() app.UI {
			return app.P().Class("composer-hint").Body(components.IconGlobe.UI(),
				app.Text(l.T("No web search is configured, so this squad works from attached files and the links you give it.")))
		}),
		app.If(server.Scripted, func() app.UI { return components.ScriptedNotice(l) }).
			ElseIf(server.Model == "", func() app.UI { return components.NoModelNotice(l) }),
	)
}

func (c *Composer) onKey(ctx app.Context, e app.Event) {
	if !components.IsSubmitKey(e) {
		return
	}
	e.PreventDefault()
	if e.Get("ctrlKey").Truthy() || e.Get("metaKey").Truthy() {
		c.startRun(ctx)
	} else {
		c.sendMessage(ctx)
	}
}

func (c *Composer) canSubmit() bool {
	return strings.TrimSpace(c.draft) != "" && !c.isSending && len(c.queue) == 0
}

type submitResult struct {
	Run struct{ ID, SessionID string }
}

func (c *Composer) sendMessage(ctx app.Context) {
	c.submitDraft(ctx, `mutation Ask($session: ID, $text: String!, $idempotencyKey: String) {
		run: sendMessage(sessionId: $session, text: $text, idempotencyKey: $idempotencyKey) { id sessionId }
	}`, client.Variables{}, func(session, _ string) string { return route.SessionPath(session) })
}

func (c *Composer) startRun(ctx app.Context) {
	c.submitDraft(ctx, `mutation Start($session: ID, $text: String!, $squad: String, $idempotencyKey: String) {
		run: startRun(input: {sessionId: $session, task: $text, squad: $squad, idempotencyKey: $idempotencyKey}) { id sessionId }
	}`, client.Variables{"squad": c.squad}, route.RunPath)
}

// submitDraft submits the draft, which is kept if that fails. From the home page it then goes to the destination.
func (c *Composer) submitDraft(ctx app.Context, mutation string, vars client.Variables, destination func(session, run string) string) {
	if !c.canSubmit() {
		return
	}
	sent := c.draft
	vars["session"], vars["text"] = api.NilIfEmpty(c.targetSessionID), strings.TrimSpace(sent)
	c.isSending, c.errorMessages = true, nil
	api.SendIdempotent(ctx, mutation, vars, func(ctx app.Context, result submitResult, err error) {
		if c.isSending = false; err != nil {
			c.errorMessages = []string{err.Error()}
			return
		}
		// Text typed during the request is kept.
		c.setDraft(strings.TrimLeft(strings.TrimPrefix(c.draft, sent), "\n"))
		components.QuerySelector(textareaSelector).Set("value", c.draft)
		if c.Session == "" {
			ctx.Navigate(destination(result.Run.SessionID, result.Run.ID))
		} else {
			components.QuerySelector(".chat-scroll").Set("scrollTop", 0) // The list is reversed, so this is its end.
		}
	})
}
