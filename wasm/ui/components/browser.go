package components

import (
	"context"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// GetHostAPI returns the object through which app.js exposes its functions to the WASM.
func GetHostAPI() app.Value { return app.Window().Get("squadwatch") }

// Document returns the page's document. On the server it, like every app.Value, does nothing.
func Document() app.Value { return app.Window().Get("document") }

// QuerySelector returns the first element that matches a CSS selector. It is not Truthy if there is none.
func QuerySelector(selector string) app.Value { return Document().Call("querySelector", selector) }

// FormatTabTitle returns the tab's title for the page title.
func FormatTabTitle(page string) string { return JoinLabels(page, "Squadwatch") }

// SetTitle sets the tab's title.
func SetTitle(page string) { Document().Set("title", FormatTabTitle(page)) }

// AddEventListener calls handle for each event of a kind on target, until ctx ends.
// It runs outside the UI's queue: use Dispatch to change a component.
func AddEventListener(ctx context.Context, target app.Value, kind string, handle func(app.Event)) {
	listener := app.FuncOf(func(_ app.Value, args []app.Value) any {
		handle(app.Event{Value: args[0]})
		return nil
	})
	target.Call("addEventListener", kind, listener)
	context.AfterFunc(ctx, func() {
		target.Call("removeEventListener", kind, listener)
		listener.Release()
	})
}

// OnKey calls handle with each key pressed as a shortcut, until ctx ends: not while the reader
// types or a dialog is open, and not with Ctrl, Alt or Meta. Returning true stops the key's usual effect.
func OnKey(ctx context.Context, handle func(key string, e app.Event) bool) {
	AddEventListener(ctx, Document(), "keydown", func(e app.Event) {
		target := e.Get("target")
		typing := target.Get("closest").Truthy() && target.Call("closest", "textarea, select, dialog[open], input:not([type=range], [type=checkbox], [type=radio])").Truthy()
		modified := e.Get("ctrlKey").Truthy() || e.Get("altKey").Truthy() || e.Get("metaKey").Truthy()
		if !typing && !modified && handle(e.Get("key").String(), e) {
			e.PreventDefault()
		}
	})
}

// IsSubmitKey reports whether a keydown in a text box means "send": Enter, without
// Shift, and not to accept what an input method is composing.
func IsSubmitKey(e app.Event) bool {
	// Safari ends the composition before this keydown, and marks the key only by its code.
	const composingKey = 229
	return e.Get("key").String() == "Enter" && !e.Get("shiftKey").Truthy() &&
		!e.Get("isComposing").Truthy() && e.Get("keyCode").Int() != composingKey
}

// IsTabHidden reports whether the tab is hidden.
func IsTabHidden() bool { return Document().Get("hidden").Truthy() }

// StartTicker calls f at an interval while the tab is visible, until ctx ends. It runs outside the UI's queue.
func StartTicker(ctx context.Context, interval time.Duration, f func()) {
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if !IsTabHidden() {
					f()
				}
			}
		}
	}()
}

// ReplaceURL navigates to address without adding a history entry.
func ReplaceURL(address string) {
	app.Window().Get("history").Call("replaceState", nil, "", address)
	// go-app reads the address on this event, and has no API for this.
	app.Window().Call("dispatchEvent", app.Window().Get("PopStateEvent").New("popstate"))
}

// ResolveURL returns the full URL of a path on this site, as the browser reached it.
func ResolveURL(path string) string {
	return app.Window().Get("location").Get("origin").String() + path
}
