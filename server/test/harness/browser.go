package harness

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"squadwatch/shared/jsonutil"
	"squadwatch/shared/route"
)

// A Browser is a headless Chromium with one tab and a profile of its own. An
// exception, a console error or a CSP violation fails the test. Failed requests
// do not, since tests stop servers.
type Browser struct {
	// Ctx is for chromedp calls that the methods do not cover.
	Ctx context.Context

	t       testing.TB
	baseURL string
}

// NewBrowser starts a browser that is not logged in. Paths are relative to baseURL.
func NewBrowser(t testing.TB, baseURL string) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.StartTimeout(DefaultTimeout), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	var console sync.WaitGroup
	t.Cleanup(func() {
		stop()
		stopAllocator()
		console.Wait()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium (`apt install chromium`, or `brew install --cask google-chrome`): %v", err)
	}
	messages := chromedp.Console(ctx)
	console.Go(func() {
		for message, err := range messages {
			wrong := message.IsException() || message.Type == chromedp.ConsoleError && message.Source != "network"
			// Go's runtime prints a panic with console.log.
			if err == nil && (wrong || strings.HasPrefix(message.Text, "panic: ")) {
				t.Errorf("browser console: %s (%s)", message, message.URL)
			}
		}
	})
	return &Browser{Ctx: ctx, t: t, baseURL: baseURL}
}

// OpenBrowser starts a browser that is logged in with the API's token, and opens a
// path. On a page of the app it waits for AwaitApp.
func (a *API) OpenBrowser(path string) *Browser {
	a.t.Helper()
	b := NewBrowser(a.t, a.URL)
	link := gjson.Get(a.SendHTTP(http.MethodPost, "/api/login-links", "").Body, "path").Str
	b.Open(link + "&next=/healthz")
	b.Open(path)
	if page, _, _ := strings.Cut(path, "?"); route.Parse(page).Page != route.NotFound {
		b.AwaitApp()
	}
	return b
}

// AwaitApp waits until the WASM has taken over from the prerendered page.
func (b *Browser) AwaitApp() {
	b.t.Helper()
	b.awaitElement("html[data-ready]")
}

// Do runs chromedp actions.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	Run(b, chromedp.Steps(actions...))
}

// Run runs a chromedp action that has a result.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Ctx, DefaultTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	requireNoError(b.t, err)
	return value
}

// Open loads a path or a whole URL.
func (b *Browser) Open(path string) {
	b.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = b.baseURL + path
	}
	b.Do(chromedp.Navigate(path))
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func (b *Browser) Eval(expression string) gjson.Result {
	b.t.Helper()
	return gjson.ParseBytes(Run(b, chromedp.Evaluate[[]byte](expression, chromedp.EvalAwaitPromise)))
}

// AwaitExpression waits, through navigations, until a JavaScript expression is truthy. One that throws is not.
func (b *Browser) AwaitExpression(expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Ctx, DefaultTimeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
		if condition, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("(async () => !!await ("+expression+"))()", chromedp.EvalAwaitPromise)); condition {
			return
		}
	}
	b.t.Fatalf("timed out waiting for %s\nthe page says:\n%.3000s", expression, b.Eval("location.href + '\\n' + document.body.innerText").Str)
}

// AwaitText waits until an element that matches a CSS selector shows the text.
func (b *Browser) AwaitText(selector, text string) {
	b.t.Helper()
	b.AwaitExpression(fmt.Sprintf("[...document.querySelectorAll(%s)].some(e => e.innerText.includes(%s))", QuoteJS(selector), QuoteJS(text)))
}

// GetText waits for an element, and returns the text that it shows.
func (b *Browser) GetText(selector string) string {
	b.t.Helper()
	return b.Eval(b.awaitElement(selector) + ".innerText").Str
}

// CountElements returns how many elements match now.
func (b *Browser) CountElements(selector string) int {
	b.t.Helper()
	return int(b.Eval("document.querySelectorAll(" + QuoteJS(selector) + ").length").Int())
}

// Click waits for an element, and clicks its middle with the mouse.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	at := b.Eval(`(e => { e.scrollIntoView({block: "nearest", behavior: "instant"}); const r = e.getBoundingClientRect();
		return [r.x + r.width/2, r.y + r.height/2] })(` + b.awaitElement(selector) + ")")
	b.Do(chromedp.MouseClickXY(at.Get("0").Num, at.Get("1").Num))
}

// Type waits for an element, focuses it and presses keys; see chromedp's kb package for special ones.
func (b *Browser) Type(selector, keys string) {
	b.t.Helper()
	b.Eval(b.awaitElement(selector) + ".focus()")
	b.Do(chromedp.KeyEvent(keys))
}

func (b *Browser) awaitElement(selector string) (expression string) {
	b.t.Helper()
	expression = "document.querySelector(" + QuoteJS(selector) + ")"
	b.AwaitExpression(expression)
	return expression
}

// SaveScreenshot saves the viewport as a PNG file.
func (b *Browser) SaveScreenshot(path string) {
	b.t.Helper()
	requireNoError(b.t, os.WriteFile(path, Run(b, chromedp.CaptureScreenshot()), 0o644))
}

// CheckAccessibility fails the test for each serious or critical finding of axe-core on the present page.
func (b *Browser) CheckAccessibility() {
	b.t.Helper()
	axe, err := os.ReadFile(filepath.Join(GetNodeModulesDir(b.t), "axe-core", "axe.min.js"))
	requireNoError(b.t, err)
	findings := b.Eval(string(axe) + `; axe.run({resultTypes: ["violations"]}).then(result => result.violations
		.filter(v => ["serious", "critical"].includes(v.impact))
		.map(v => location.pathname + ": " + v.id + ": " + v.nodes.slice(0, 5).map(n => n.html + "\n" + n.failureSummary).join("\n")))`)
	for _, finding := range findings.Array() {
		b.t.Error(finding.Str)
	}
}

// QuoteJS returns text as a JavaScript string literal.
func QuoteJS(text string) string {
	literal, _ := json.Marshal(text, jsonutil.Lenient) // A string always marshals.
	return string(literal)
}
