package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

// appReadyExpression holds once the WASM has taken a page over.
const appReadyExpression = `"ready" in document.documentElement.dataset`

func openAppPage(b *harness.Browser, path string) {
	b.Open(path)
	b.AwaitApp()
}

// replaceLogin opens a pairing link in a browser that is logged in, and confirms the replacement.
func replaceLogin(b *harness.Browser, pairingPath string) {
	b.AwaitExpression(`(location.href = ` + harness.QuoteJS(pairingPath) + `, true)`)
	b.AwaitText("h1", "Replace this browser")
	b.Click(".login button")
	b.AwaitExpression(appReadyExpression)
}

// callDevTools sends the browser a DevTools command.
func callDevTools[P, R any](b *harness.Browser, command cdp.Command[P, R], params P) R {
	return harness.Run(b, func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	})
}

func emulateMediaFeature(b *harness.Browser, feature, value string) {
	callDevTools(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: feature, Value: value}}})
}

// selectOption picks the option of a list by its label.
func selectOption(b *harness.Browser, list, label string) {
	b.AwaitExpression(`(list => {
		[...list.options].find(option => option.text === ` + harness.QuoteJS(label) + `).selected = true;
		return list.dispatchEvent(new Event("change"));
	})(document.querySelector(` + harness.QuoteJS(list) + `))`)
}

// clickAndConfirm clicks a button that takes two clicks. On a slow machine it may disarm in between, so the page does the clicking.
func clickAndConfirm(b *harness.Browser, button string) {
	b.AwaitExpression(`(button => { const armed = button.matches(".danger"); button.click(); return armed })(document.querySelector(` + harness.QuoteJS(button) + `))`)
}

func newOutputEvent(role, itemID, text string, done bool) event.Event {
	return event.Event{Detail: &event.Detail{
		Actor: event.Actor{Role: role}, Category: event.StepOutput, StepID: "draft", ItemID: itemID, Delta: text, Done: done,
	}}
}

func TestPagesNeedATokenAndKeepTextAsText(t *testing.T) {
	t.Parallel()
	const hostile = `"><img src=x onerror=alert(1)></script></title>`
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun(hostile)
	n.Append(id, newOutputEvent("writer", "a", hostile, true))
	run := n.RunPath(id)
	session, _, _ := strings.Cut(run, "/run/")
	stranger, screen := n.WithToken(n.NewToken("READ", "other", "").Secret), n.WithToken(n.NewToken("READ", "", "writer").Secret)

	for _, path := range []string{"/", session, run, "/settings", "/wall/searcher", "/graphiql", "/?q=%22%3E%3Cimg%20src=x%3E", "/wall/%22%3E%3Cimg%20src=x%3E"} {
		page := n.SendHTTP(http.MethodGet, path, "")
		if page.Status != http.StatusOK || strings.Contains(page.Body, "<img") || page.Header.Get("Cache-Control") != "no-store" ||
			!strings.HasPrefix(page.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self' ") {
			t.Errorf("%s: %d %v\n%s", path, page.Status, page.Header, page.Body)
		}
		if to := n.WithToken("").SendHTTP(http.MethodGet, path, "").Header.Get("Location"); !strings.HasPrefix(to, "/login") {
			t.Errorf("%s sends a visitor without a token to %q", path, to)
		}
		if to := screen.SendHTTP(http.MethodGet, path, "").Header.Get("Location"); to != "/wall/writer" {
			t.Errorf("%s sends a role's token to %q", path, to)
		}
	}
	if home := n.SendHTTP(http.MethodGet, "/", "").Body; !strings.Contains(home, "&lt;img src=x") {
		t.Errorf("the home page was not prerendered: %s", home)
	}
	for _, path := range []string{session, run, "/s/none", "/robots.txt", "/api/none"} {
		if page := stranger.SendHTTP(http.MethodGet, path, ""); page.Status != http.StatusNotFound || strings.Contains(page.Body, "onerror") {
			t.Errorf("%s, for another project: %d %s", path, page.Status, page.Body)
		}
	}
	for accepted, expected := range map[string]string{"zh-CN,zh;q=0.9": "zh-CN", "fr,zh;q=0.5": "zh-CN", "en-GB,zh;q=0.5": "en", "de": "en"} {
		if page := n.WithToken("").SendHTTP(http.MethodGet, "/login", "", "Accept-Language", accepted); !strings.Contains(page.Body, `<html lang="`+expected) {
			t.Errorf("the page for %s is not in %s", accepted, expected)
		}
	}
}

func TestLoginSettingsAndKeys(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	b := harness.NewBrowser(t, n.URL)
	b.Open("/#/settings")
	b.AwaitExpression(`location.search === "?next=%2Fsettings" && document.readyState === "complete"`)
	b.Type("[name=token]", "wrong"+kb.Enter)
	b.AwaitText("[role=alert]", "That token is wrong")
	b.Type("[name=token]", n.Token+kb.Enter)
	b.AwaitExpression(appReadyExpression + ` && location.pathname === "/settings"`)
	checkTokenCreationAndRevocation(t, n, b)

	const dark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 64`
	emulateMediaFeature(b, "prefers-color-scheme", "dark")
	b.AwaitExpression(dark)
	b.Click("[aria-label=Theme] button:nth-child(2)")
	b.AwaitExpression(appReadyExpression + ` && document.documentElement.dataset.theme === "light" && !(` + dark + `)`)
	b.Click("[aria-label=Language] button:nth-child(3)")
	b.AwaitExpression(appReadyExpression + ` && document.documentElement.lang === "zh-CN"`)
	b.AwaitText("h1", "设置")

	b.Do(chromedp.KeyEvent("?"))
	b.AwaitText("dialog[open]", "下一个错误")
	b.Do(chromedp.KeyEvent(kb.Escape))
	b.AwaitExpression(`!document.querySelector("dialog[open]")`)
	b.Do(chromedp.KeyEvent("/"))
	b.AwaitExpression(`location.pathname === "/" && document.activeElement.matches("[data-search]")`)
	b.AwaitText(".empty", "还没有运行")
}

func checkTokenCreationAndRevocation(t *testing.T, n *harness.Node, b *harness.Browser) {
	b.Type("[name=name]", "lobby")
	b.Type("[name=project]", "acme")
	selectOption(b, "[name=days]", "in 30 days")
	b.Type("[name=role]", "writer"+kb.Enter)
	made, link := n.WithToken(b.GetText(".created-token .secret")), b.GetText(".created-token .pairing")
	if viewer := made.Do(`{ viewer { name access project role } }`, nil).Get("viewer.@values").Raw; viewer != `["lobby","READ","acme","writer"]` {
		t.Errorf("the token is %s", viewer)
	}
	if n.Do(`{ tokens { nodes { expiresAt } } }`, nil).Get("tokens.nodes.0.expiresAt").Str == "" {
		t.Error("the token does not expire")
	}
	if to := n.WithToken("").SendHTTP(http.MethodGet, strings.TrimPrefix(link, n.URL), "").Header.Get("Location"); to != "/wall/writer" {
		t.Errorf("the pairing link %s leads to %q", link, to)
	}

	b.AwaitText(".tokens td", "lobby")
	clickAndConfirm(b, ".tokens .confirm")
	b.AwaitText(".tokens", "No tokens yet")
	if _, err := made.TryOperation(`{ viewer { name } }`, nil); err == nil {
		t.Error("the revoked token still works")
	}
}

func TestEveryPageIsAccessibleInBothThemesAndFitsAPhone(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.ReplyByTurn(llmtest.Reply{Thinking: "Consider it.", Text: "See [this](https://example.com) and `that`."}))
	n := harness.Start(t, harness.Options{Model: model})
	n.NewToken("READ", "", "writer")
	turn := n.Do(`mutation { sendMessage(text: "Hello") { id sessionId } }`, nil).Get("sendMessage")
	n.AwaitEnd(turn.Get("id").Str)
	session := turn.Get("sessionId").Str
	id := n.Do(`mutation($id: ID) { openRun(input: {title: "`+strings.Repeat("Unbroken", 20)+`", sessionId: $id}) { id } }`, harness.Variables{"id": session}).Get("openRun.id").Str
	n.Append(id, newOutputEvent("writer", "a", "A draft", false))

	b := n.OpenBrowser("/")
	check := func() {
		for _, theme := range []string{"light", "dark"} {
			emulateMediaFeature(b, "prefers-color-scheme", theme)
			b.CheckAccessibility()
		}
		b.Do(chromedp.EmulateViewport(390, 800))
		if b.Eval(`[document.documentElement, ...document.querySelectorAll("main, .scroll, .chat-scroll, dialog")].some(e => e.scrollWidth > e.clientWidth)`).Bool() {
			t.Errorf("%s is wider than a phone", b.Eval("location.href"))
		}
		b.Do(chromedp.EmulateViewport(1280, 900))
	}
	for _, page := range [][2]string{
		{"/", "Unbroken"}, {"/?view=conversations", "Hello"}, {"/s/" + session, "See this"}, {"/wall/writer", "A draft"},
		{"/none", "Not found"}, {"/settings", "test READ"},
	} {
		b.Eval(`goappNav(` + harness.QuoteJS(page[0]) + `)`)
		b.AwaitText("main[aria-busy=false], .no-sidebar main", page[1])
		check()
	}
	b.Do(chromedp.KeyEvent("?"))
	b.AwaitText("dialog[open]", "Shortcuts")
	check()

	openAppPage(b, "/")
	b.AwaitExpression(`document.getAnimations().length > 0`)
	emulateMediaFeature(b, "prefers-reduced-motion", "reduce")
	b.AwaitExpression(`document.getAnimations().length === 0`)
	b.Open("/login")
	check()
}
