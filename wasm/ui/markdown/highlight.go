package markdown

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/client"
)

// A highlighter requests highlighting for each code block when it enters the viewport.
// It changes only the inside of raw elements, where go-app never looks, and so
// needs no lifecycle hook per block; thousands of those would fill go-app's queue.
type highlighter struct {
	initOnce    sync.Once
	observer    app.Value
	isScheduled atomic.Bool
}

var codeHighlighter highlighter

// scheduleObservation schedules observation of the code blocks that are about to be mounted.
func (h *highlighter) scheduleObservation() {
	h.initOnce.Do(func() {
		h.observer = app.Window().Get("IntersectionObserver").New(app.FuncOf(func(_ app.Value, args []app.Value) any {
			for i := range args[0].Length() {
				if entry := args[0].Index(i); entry.Get("isIntersecting").Bool() {
					h.observer.Call("unobserve", entry.Get("target"))
					go highlightElement(entry.Get("target"))
				}
			}
			return nil
		}))
	})
	if !h.isScheduled.Swap(true) {
		time.AfterFunc(20*time.Millisecond, h.observeNewBlocks)
	}
}

func (h *highlighter) observeNewBlocks() {
	h.isScheduled.Store(false)
	found := app.Window().Get("document").Call("querySelectorAll", "code[data-language]:not(.chroma)")
	for i := range found.Length() {
		found.Index(i).Set("className", "chroma")
		h.observer.Call("observe", found.Index(i))
	}
}

// maxHighlightBytes is the most that the server highlights.
const maxHighlightBytes = 64 << 10

// highlightElement replaces the content of code with highlighted HTML. It leaves it unchanged on an error.
func highlightElement(code app.Value) {
	text := code.Get("textContent").String()
	if len(text) > maxHighlightBytes {
		return
	}
	highlighted, err := client.Fetch(context.Background(), client.Request{
		Method: "POST", Path: "/api/highlight?language=" + url.QueryEscape(code.Get("dataset").Get("language").String()),
		ContentType: "text/plain", Body: text,
	})
	if err == nil {
		code.Set("innerHTML", string(highlighted))
	}
}
