package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

// A eventBuilder writes the events of one member's one step.
type eventBuilder string

func (a eventBuilder) getActor() event.Actor { return event.Actor{Role: string(a)} }

func (a eventBuilder) newDetail(category event.Category, id string, d event.Detail) event.Event {
	d.Actor, d.Category, d.StepID, d.ItemID = a.getActor(), category, "work", id
	return event.Event{Detail: &d}
}

func (a eventBuilder) newThought(id, delta string, done bool) event.Event {
	return a.newDetail(event.Thought, id, event.Detail{Delta: delta, Done: done})
}

func (a eventBuilder) newOutput(id, delta string, done bool) event.Event {
	return a.newDetail(event.StepOutput, id, event.Detail{Delta: delta, Done: done})
}

func (a eventBuilder) newToolCall(id string, tool event.Tool) event.Event {
	return a.newDetail(event.ToolCall, id, event.Detail{Tool: &tool})
}

func (a eventBuilder) newPhase(name string, index int) event.Event {
	return event.Event{Phase: &event.Phase{Actor: a.getActor(), Name: name, StepID: "work", StepIndex: index}}
}

// newThoughts returns finished thoughts whose ids and texts carry the numbers from first up to end.
func (a eventBuilder) newThoughts(first, end int) (events []event.Event) {
	for i := first; i < end; i++ {
		events = append(events, a.newThought(strconv.Itoa(i), fmt.Sprintf("Thought %d.", i), true))
	}
	return events
}

// getBlockSelector selects the block of the item with this id.
func getBlockSelector(id string) string { return `details[data-item-key$="/` + id + `"]` }

func buildQuerySelector(selector string) string {
	return "document.querySelector(" + harness.QuoteJS(selector) + ")"
}

// clickByScript lets the page do the clicking, since on a live run an element may move while the mouse is on its way.
func clickByScript(b *harness.Browser, selector string) {
	b.AwaitExpression(buildQuerySelector(selector) + ".click(), true")
}

func awaitPageSeq(b *harness.Browser, seq int) {
	b.AwaitExpression(buildQuerySelector(`.run[data-seq="`+strconv.Itoa(seq)+`"]`) + " && !" + buildQuerySelector(".run .loading"))
}

// pageContentExpression is what the page says about the run, without the clocks.
const pageContentExpression = `[...document.querySelectorAll(".run-status, .run-usage, .member-card, .member-status, .task-button, .dock .pane, .phase, .answer, [data-item-key]")]
	.map(e => [e.dataset.itemKey, e.dataset.status, e.open, e.innerText.replace(/( · )?(<?\b[\dm.]+m?s\b( ago)?|\bnow\b)\n?/g, "")].join("|")).join("\n")`

func awaitPageContent(b *harness.Browser, expected string) {
	b.AwaitExpression(pageContentExpression + " === " + harness.QuoteJS(expected))
}

func reloadPage(b *harness.Browser) { openAppPage(b, b.Eval("location.href").Str) }

const (
	mainPaneExpression        = `document.querySelector(".member-pane")`
	isScrolledToEndExpression = "(p => p.scrollTop > 0 && p.scrollHeight - p.scrollTop - p.clientHeight < 2)(" + mainPaneExpression + ")"
	sampleMarkdown            = "## Findings\n\n- one\n- two\n\n| Rule | Due |\n|---|--:|\n| 第五条 | 30 |\n\n```go\nfunc main() {}\n```\n"
)

func TestPageShowsWorkLiveAndTheSameAfterReloadAndRestart(t *testing.T) {
	t.Parallel()
	const planner, writer = eventBuilder("planner"), eventBuilder("writer")
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Quarterly plan")
	b := n.OpenBrowser(n.RunPath(id))
	b.AwaitText(".empty", "Waiting for the first member")

	n.Append(id, planner.newPhase(event.StepExecuting, 1), planner.newPhase(event.StepCompleted, 1),
		event.Event{Step: &event.Step{Actor: event.Actor{Role: "reviewer"}, StepID: "review", StepIndex: 5}},
		writer.newPhase(event.StepExecuting, 2), writer.newThought("t", strings.Repeat("An early idea. ", 30)+"The newest idea", false))
	b.AwaitText(getBlockSelector("t")+":not([open]) summary", "The newest idea")
	b.AwaitExpression(`/^working · <?\d+s · step 2 of 5$/.test(` + buildQuerySelector(".member-status") + `.innerText)`)
	b.AwaitText(`.member-card[data-member="reviewer"]`, "waiting")
	clickByScript(b, getBlockSelector("t")+" summary")
	n.Append(id, writer.newThought("t", " is **bold**.", false))
	b.AwaitText(getBlockSelector("t")+"[open] strong", "bold")

	long := strings.Repeat("a line of output\n", 500) + "the middle\n" + strings.Repeat("a line of output\n", 500)
	n.Append(id, writer.newThought("t", "", true), writer.newToolCall("c", event.Tool{Name: "grep", Status: event.ToolCalling, Input: `{"pattern":"due date"}`}))
	b.AwaitText(getBlockSelector("t")+"[open] summary", "An early idea. An early idea. An early i…\n478 characters")
	b.AwaitText(`.member-card[aria-current="true"]`, "↳ grep due date")
	n.Append(id, writer.newToolCall("c", event.Tool{Status: event.ToolSucceeded, Output: long, DurationMs: new(1200)}),
		writer.newOutput("x", "A failed attempt", false), writer.newDetail(event.StepOutput, "x", event.Detail{Discard: true}),
		writer.newOutput("o", sampleMarkdown, true),
		event.Event{Usage: &event.Usage{Actor: writer.getActor(), CallID: "1", InputTokens: 1500}})
	b.AwaitText(getBlockSelector("c")+" summary", "17 KB · 1.2s")
	b.AwaitText(getBlockSelector("x"), "discarded")
	b.AwaitText(".run-header", "1.5k tokens · cost unknown")
	clickByScript(b, getBlockSelector("c")+" summary")
	b.AwaitText(getBlockSelector("c")+" .chroma .nt", `"pattern"`)
	clickByScript(b, getBlockSelector("c")+" .tool-title button")
	b.AwaitText(getBlockSelector("c"), "the middle")
	b.Eval(`document.querySelectorAll("[data-item-key][open]").forEach(block => block.open = false)`)
	clickByScript(b, getBlockSelector("o")+" summary")
	b.AwaitText(getBlockSelector("o")+" td", "第五条")
	b.AwaitText(getBlockSelector("o")+" .chroma .kd", "func")

	n.Kill()
	b.AwaitText(".run-notices", "Reconnecting")
	n.Restart()
	awaitPageSeq(b, n.Append(id, writer.newThought("after", "After the restart", false)))
	b.AwaitText(".connection", "live")
	live := b.Eval(pageContentExpression).Str
	reloadPage(b)
	awaitPageContent(b, live)

	n.Do(`mutation($id: ID!) { finishRun(runId: $id, status: SUCCEEDED, output: "# The answer") { id } }`, harness.Variables{"id": id})
	b.AwaitText(".member-pane > details.answer[open]:first-child h1", "The answer")
	b.AwaitExpression(`document.title.startsWith("✓ succeeded · Quarterly plan")`)
	clickByScript(b, "[popovertarget=run-menu]")
	if export := n.SendHTTP(http.MethodGet, b.Eval(buildQuerySelector("#run-menu a")+`.getAttribute("href")`).Str, ""); !strings.Contains(export.Body, "After the restart") {
		t.Errorf("the export link gave %d: %s", export.Status, export.Body)
	}
	clickAndConfirm(b, "#run-menu .confirm")
	b.AwaitText("main", "No runs yet")
}

func TestPageShowsMemberActivityAndOnlyReportedData(t *testing.T) {
	t.Parallel()
	const lead, card = eventBuilder("lead"), `.member-card[data-member="lead"]`
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Doing")
	n.Append(id, lead.newPhase(event.StepExecuting, 1), event.Event{Usage: &event.Usage{Actor: lead.getActor(), CallID: "1"}})
	b := n.OpenBrowser(n.RunPath(id))
	b.AwaitText(card, "started")
	if text := b.GetText(".run"); strings.Contains(text, "0 to") || strings.Contains(text, "1 of 1") {
		t.Errorf("the page says %q", text)
	}
	n.Append(id, lead.newDetail(event.ToolCall, "c", event.Detail{Tool: &event.Tool{Name: "shell"}, Delta: `{"command":"go te`}))
	b.AwaitText(card, "↳ calling shell")
	b.AwaitText(getBlockSelector("c"), "go te")
	n.Append(id, lead.newToolCall("c", event.Tool{Status: event.ToolSucceeded, Input: `{"command":"go test"}`, DurationMs: new(0)}), lead.newThought("t", "**Plan** it", true))
	b.AwaitText(card, "last output")
	b.AwaitText(getBlockSelector("c"), "<1ms")
	b.AwaitText(getBlockSelector("t")+" summary", "Plan it")

	for i := range 30 {
		n.Append(id, event.Event{Member: &event.Member{Actor: event.Actor{Role: fmt.Sprint("helper", i)}, Parent: "lead"}})
	}
	b.AwaitText(card, "↳ sub-agents at work")
	clickByScript(b, `.lane a[title="helper29"]`)
	b.AwaitText(".member-header h2", "helper29")
	b.AwaitExpression(buildQuerySelector(`.member-card[aria-current="true"]`) + `.getBoundingClientRect().bottom <= ` + buildQuerySelector(".run-sidebar") + `.getBoundingClientRect().bottom`)
}

func TestPageIsIdleWhileHiddenAndDetectsStalledServerWhenVisible(t *testing.T) {
	t.Parallel()
	const writer = eventBuilder("writer")
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Asleep")
	n.Append(id, event.Event{Task: &event.Task{Actor: writer.getActor(), TaskID: "1", Command: "make"}}, event.Event{Detail: event.NewTaskOutput(writer.getActor(), "1", "early\n")})
	b := n.OpenBrowser(n.RunPath(id) + "?task=1")
	hide := func(hidden bool) {
		b.Eval(fmt.Sprintf(`Object.defineProperty(document, "hidden", {value: %t, configurable: true}); document.dispatchEvent(new Event("visibilitychange"))`, hidden))
	}
	b.AwaitText(".connection", "live")
	hide(true)
	n.Append(id, event.Event{Detail: event.NewTaskOutput(writer.getActor(), "1", "unseen\n")})
	n.Do(`mutation($id: ID!) { finishRun(runId: $id, status: FAILED) { id } }`, harness.Variables{"id": id})
	b.AwaitExpression(`document.title.startsWith("✕ failed")`)
	if text := b.GetText(".dock"); strings.Contains(text, "unseen") {
		t.Errorf("a hidden tab drew %q", text)
	}

	n.Pause()
	hide(false)
	b.AwaitText(".dock", "unseen")
	b.AwaitText(".run .connection", "reconnecting")
	n.Resume()
	b.AwaitExpression("!" + buildQuerySelector(".run .connection"))
}

func TestPageIsReadableBeforeWASMAndKeepsScrollPosition(t *testing.T) {
	t.Parallel()
	const writer = eventBuilder("writer")
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Long")
	n.Append(id, writer.newThoughts(0, 250)...)
	b := n.OpenBrowser("/healthz")
	// Requests that match are held until interception ends.
	callDevTools(b, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*.wasm*"}}})
	b.Open(n.RunPath(id))
	clickByScript(b, getBlockSelector("160")+" summary")
	b.AwaitText(getBlockSelector("160")+" .md", "Thought 160.")
	b.AwaitExpression("!(" + appReadyExpression + ") && (" + mainPaneExpression + ".scrollTop = 120)")
	callDevTools(b, fetch.Disable, struct{}{})
	b.AwaitApp()
	awaitPageSeq(b, n.Append(id, writer.newThoughts(250, 260)...))
	b.AwaitExpression(buildQuerySelector(getBlockSelector("160")+"[open]") + " && " + mainPaneExpression + ".scrollTop === 120")

	b.Eval(mainPaneExpression + ".scrollTop = 0")
	b.AwaitExpression(buildQuerySelector(getBlockSelector("50")) + " && " + mainPaneExpression + ".scrollTop > 2000")
	clickByScript(b, getBlockSelector("160")+" summary")
	clickByScript(b, ".member-pane .pane-resume button")
	awaitPageSeq(b, n.Append(id, writer.newThoughts(260, 400)...))
	b.AwaitExpression(isScrolledToEndExpression + ` && document.querySelectorAll("[data-item-key]").length === 100`)

	top := b.Eval(mainPaneExpression + ".scrollTop -= 300").Raw
	b.AwaitText(".member-pane .pane-resume", "Latest")
	awaitPageSeq(b, n.Append(id, writer.newThoughts(400, 420)...))
	b.AwaitExpression(mainPaneExpression + ".scrollTop === " + top)
}

func TestPageSearchesFullRunAndHandlesShortcuts(t *testing.T) {
	t.Parallel()
	const searcher, writer = eventBuilder("searcher"), eventBuilder("writer")
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Searchable")
	n.Append(id, searcher.newThought("old", "依据合规要求，100%_ done", true),
		searcher.newToolCall("bad", event.Tool{Name: "web_fetch", Status: event.ToolFailed, Output: "refused"}))
	n.Append(id, append(searcher.newThoughts(0, 150), writer.newOutput("draft", "A draft", false))...)

	b := n.OpenBrowser(n.RunPath(id) + "?q=合规")
	b.AwaitText(getBlockSelector("old")+"[open] mark", "合规")
	b.AwaitExpression(`[...CSS.highlights.get("search")].map(r => r.startContainer.data.slice(r.startOffset, r.endOffset)).join() === "合规"`)
	n.Append(id, writer.newOutput("draft", " on 合", false), writer.newOutput("draft", "规", true))
	b.AwaitText(".results", "2 matching blocks")
	b.Type("[data-search]", kb.Escape)
	b.AwaitExpression(`!location.search.includes("q=") && !CSS.highlights.size && ` + buildQuerySelector(getBlockSelector("149")))
	clickByScript(b, `.run-filters [title="Tools"]`)
	b.AwaitExpression(`document.querySelectorAll("[data-item-key]").length === 1 && ` + buildQuerySelector(getBlockSelector("bad")))

	b.Do(chromedp.KeyEvent("]"))
	b.AwaitExpression(`location.pathname.endsWith("/agents/writer")`)
	b.Do(chromedp.KeyEvent("e"))
	b.AwaitText(getBlockSelector("bad")+"[open]", "refused")
	b.AwaitExpression(`location.pathname.endsWith("/agents/searcher") && location.search.includes("bad") && ` + buildQuerySelector(getBlockSelector("50")))
	b.Do(chromedp.KeyEvent("jjk" + kb.Enter))
	b.AwaitExpression(buildQuerySelector(getBlockSelector("50") + "[open]"))
	b.Eval(`navigator.clipboard.writeText = async text => { window.copied = text }`)
	b.Do(chromedp.KeyEvent("jc"))
	b.AwaitExpression(`copied === "Thought 51."`)
	clickByScript(b, getBlockSelector("50")+" .copy")
	b.AwaitExpression(`copied === "Thought 50."`)
	b.Eval("history.back()")
	b.AwaitText(".member-header h2", "writer")

	clickByScript(b, `.run-filters [aria-pressed="true"]`)
	b.Do(chromedp.KeyEvent("/"))
	b.AwaitExpression(`document.activeElement.matches(".run [data-search]")`)
	b.Eval(`document.activeElement.select()`)
	b.Do(chromedp.KeyEvent("100%_"))
	b.AwaitText(".results", "1 matching block in")
	b.Do(chromedp.KeyEvent(kb.Escape + "v"))
	n.Append(id, writer.newThought("w", "Writer thinks", false), searcher.newThought("s", "Searcher thinks", false))
	b.AwaitText(".column:nth-child(1)", "Searcher thinks")
	b.AwaitText(".column:nth-child(2)", "Writer thinks")
}

func TestPageKeepsTextAsTextAndIsAccessibleEverywhere(t *testing.T) {
	t.Parallel()
	const hostile = `"'><img src=x onerror=alert(1)></details></script>`
	const writer = eventBuilder("writer")
	n := harness.Start(t, harness.Options{})
	id, who := n.OpenRun(hostile), writer.getActor()
	text := hostile + "\n\n![x](https://example.com/x.png) [y](javascript:alert(1))\n\n" + sampleMarkdown
	n.Append(id,
		event.Event{Member: &event.Member{Actor: who, Name: hostile, Responsibilities: hostile}},
		event.Event{Phase: &event.Phase{Actor: who, Name: event.StepExecuting, StepID: "work", Message: hostile}},
		writer.newThought(hostile, text, false), writer.newOutput("o", text, true), writer.newDetail(event.Log, "l", event.Detail{Title: hostile, Delta: hostile, Done: true}),
		writer.newToolCall("e", event.Tool{Name: hostile, Status: event.ToolFailed, Output: "\x1b[31m" + hostile, Input: `{"path":"a.go","old_text":"<img src=x>","new_text":"b"}`}),
		writer.newToolCall("d", event.Tool{Name: "delegate", Status: event.ToolCalling}),
		event.Event{Member: &event.Member{Actor: event.Actor{Role: "helper"}, Parent: "writer", Call: &event.CallRef{StepID: "work", ItemID: "d"}}},
		event.Event{Task: &event.Task{Actor: who, TaskID: "1", Command: hostile, ModelReadBytes: 1}}, event.Event{Detail: event.NewTaskOutput(who, "1", hostile)})
	path := n.RunPath(id)
	if page := n.SendHTTP(http.MethodGet, path+"?task=1", ""); strings.Contains(page.Body, "<img") || !strings.Contains(page.Body, "&lt;img") {
		t.Errorf("the prerendered page is %s", page.Body)
	}

	b := n.OpenBrowser(path + "?task=1")
	check := func() {
		t.Helper()
		if b.CountElements(`img, a[href^="javascript"]`) > 0 {
			t.Errorf("text became markup at %s", b.Eval("location.href"))
		}
		for _, theme := range []string{"light", "dark"} {
			emulateMediaFeature(b, "prefers-color-scheme", theme)
			b.CheckAccessibility()
		}
		b.Do(chromedp.EmulateViewport(390, 800))
		b.AwaitExpression(`[...document.querySelectorAll("html, .run, .run-header, .run-toolbar, .pane, .timeline-toolbar, .dock-bar")].every(e => e.scrollWidth <= e.clientWidth)`)
		b.Do(chromedp.ResetViewport())
	}
	b.Eval(`document.querySelectorAll("[data-item-key]").forEach(block => block.open = true)`)
	b.AwaitText(`[data-status="STREAMING"] .md p`, hostile)
	b.AwaitText(getBlockSelector("e")+" del", "-<img src=x>")
	b.AwaitText(".dock .ansi", hostile)
	check()
	emulateMediaFeature(b, "prefers-reduced-motion", "reduce")
	b.AwaitExpression(`document.getAnimations().length === 0`)

	b.Do(chromedp.KeyEvent("v"))
	b.AwaitExpression(buildQuerySelector(".column"))
	check()
	n.Do(`mutation($id: ID!, $text: String) { finishRun(runId: $id, status: FAILED, output: $text, error: $text) { id } }`, harness.Variables{"id": id, "text": text})
	b.Do(chromedp.KeyEvent("v"))
	b.AwaitText(".answer", hostile)
	check()
}
