package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
)

const composerSelector = ".composer textarea"

func TestChatStreamsAReplyAndShowsTheRunAsACard(t *testing.T) {
	t.Parallel()
	replying, working := llmtest.NewGate(), llmtest.NewGate()
	advisor := llmtest.ReplyByTurn(
		llmtest.Reply{
			Thinking: "This needs files.", Text: "I will **hand it over** to a squad now. ", BeforeFinish: replying.WaitUntilOpen,
			Calls: []llmtest.Call{llmtest.NewCall("start_squad", llmtest.Args{"task": "List the files", "squad": "solo"})},
		},
		llmtest.Reply{Text: "It has started."},
	)
	member := llmtest.ReplyByTurn(
		llmtest.Reply{Thinking: "Private working.", Calls: []llmtest.Call{llmtest.NewCall("list_files", llmtest.Args{})}, BeforeFinish: working.WaitUntilOpen},
		llmtest.Reply{Text: "There are no files."},
	)
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if slices.Contains(r.Tools, "start_squad") {
			return advisor(r)
		}
		return member(r)
	})})
	b := n.OpenBrowser("/")

	// Enter accepts what an input method offers, and sends nothing.
	b.Type(composerSelector, "Files in ")
	callDevTools(b, input.ImeSetComposition, input.ImeSetCompositionParams{Text: "mulu", SelectionStart: 4, SelectionEnd: 4})
	callDevTools(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "rawKeyDown", Key: "Enter", WindowsVirtualKeyCode: 13})
	callDevTools(b, input.InsertText, input.InsertTextParams{Text: "目录"})
	b.Do(chromedp.KeyEvent(kb.Enter))
	if said := b.GetText(".user-message"); said != "Files in 目录" {
		t.Errorf("sent %q", said)
	}

	b.AwaitText(".reply[aria-busy=true] strong", "hand it over")
	b.AwaitExpression(`document.activeElement.matches(".chat textarea")`)
	b.Do(chromedp.KeyEvent("half a thought"))
	b.Do(chromedp.Reload())
	b.AwaitExpression(appReadyExpression + ` && document.querySelector("textarea").value === "half a thought"`)
	b.AwaitText(".reply[aria-busy=true] strong", "hand it over")
	if b.CountElements("details.thought:not([open])") != 1 {
		t.Error("the advisor's thinking is not shown collapsed")
	}
	b.Click(".thought summary")
	b.AwaitText(".thought", "This needs files.")

	replying.Open()
	b.AwaitText(".reply[aria-busy=false]", "It has started.")
	b.AwaitText(".run-card-steps li", "working")
	b.AwaitText(".run-card-link", "View squad process →")
	working.Open()
	b.AwaitText(".run-card-answer", "There are no files.")
	b.AwaitText(".run-card-link", "1 member · 1 tool call · 1 thought")
	if live := b.GetText(".chat-entries"); strings.Contains(live, "Private working") || strings.Count(live, "hand it over") != 1 || b.CountElements(".thought[open]") != 1 {
		t.Errorf("the conversation shows:\n%s", live)
	}
	b.Click(".run-card-link")
	b.AwaitExpression(`location.pathname.includes("/agents") && document.querySelector("details[data-item-key]")`)
}

func TestALongHistoryIsPagedAndLinksToAnOldMessage(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	session := n.Do(`mutation { createSession { id } }`, nil).Get("createSession.id").Str
	var ids []string
	for i := range 55 {
		ids = append(ids, n.Do(`mutation($title: String!, $id: ID) { openRun(input: {title: $title, sessionId: $id}) { id } }`,
			harness.Variables{"title": "Entry " + strconv.Itoa(i), "id": session}).Get("openRun.id").Str)
		if i < 54 {
			n.FinishRun(ids[i])
		}
	}
	b := n.OpenBrowser("/")
	rows := func(count, first string) {
		t.Helper()
		b.AwaitExpression(`(rows => rows.length === ` + count + ` && rows[0].innerText.trim() === "` + first + `")(document.querySelectorAll(".runs td.column-primary .truncate"))`)
	}
	rows("50", "Entry 54")
	b.Click(".pager a")
	rows("5", "Entry 4")
	b.Click(".pager a")
	rows("50", "Entry 54")
	if page := n.SendHTTP(http.MethodGet, "/?view=conversations&within=1h", ""); strings.Count(page.Body, `class="row" href="/s/`+session) != 1 {
		t.Errorf("the conversation of 50 matching runs is not listed once: %d", page.Status)
	}

	link := "/s/" + session + "?m=" + ids[10]
	b.Eval(`goappNav(` + harness.QuoteJS(link) + `)`)
	b.AwaitText(".link-target", "Entry 10")
	b.AwaitExpression(`(box => box.top > 0 && box.bottom < innerHeight)(document.querySelector(".link-target").getBoundingClientRect())`)
	b.Eval(`void (navigator.clipboard.writeText = text => window.copied = text)`)
	b.Click(".link-target .copy")
	b.AwaitExpression(`window.copied === ` + harness.QuoteJS(n.URL+link))
	b.Click(".chat-load-earlier button")
	b.AwaitExpression(`document.querySelectorAll(".entry").length === 55 && !document.querySelector(".chat-load-earlier button")`)

	clickAndConfirm(b, ".entry:last-child .confirm")
	b.AwaitText(".entry:last-child .run-card-header", "cancelled")

	// A double click only arms the button.
	b.AwaitExpression(`(button => button.matches(".danger") ? !button.dispatchEvent(new MouseEvent("click", {detail: 2, cancelable: true})) : button.click())(document.querySelector(".topbar .confirm"))`)
	b.AwaitExpression(`!document.querySelector(".topbar .danger")`)
	if !n.Do(`query($id: ID!) { session(id: $id) { id } }`, harness.Variables{"id": session}).Get("session.id").Exists() {
		t.Fatal("a double click deleted the conversation")
	}
	clickAndConfirm(b, ".topbar .confirm")
	b.AwaitText(".empty", "No runs yet")

	// The tab's next login does not get the last one's draft.
	b.Type(composerSelector, "private")
	b.AwaitExpression(`sessionStorage.getItem("draft/") === "private"`)
	replaceLogin(b, gjson.Get(n.WithToken(n.NewToken("OPERATE", "other", "").Secret).SendHTTP(http.MethodPost, "/api/login-links", "").Body, "path").Str)
	if draft := b.Eval(`document.querySelector("textarea").value`).Str; draft != "" {
		t.Errorf("another login sees the draft %q", draft)
	}
}

func TestComposerAttachesFilesAndStartsTheChosenSquad(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyByTurn(llmtest.Reply{Text: "Read."}))})
	dir := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"50% #1?.md": "picked", "rules/法规.txt": "dropped", "rules/deep/b.txt": "nested", "rules/.env": "KEY=1",
		"rules/wrong/c.txt": "by mistake",
	})
	b := n.OpenBrowser("/")
	b.AwaitText(".composer-hint", "No web search is configured")
	selectOption(b, ".composer select", "solo")
	b.AwaitExpression(`!document.querySelector(".composer-hint")`)

	b.Do(chromedp.SetUploadFiles(".composer input[type=file]:not([webkitdirectory])", []string{filepath.Join(dir, "50% #1?.md")}))
	b.AwaitText(".file a", "50% #1?.md")
	drag := func(kind input.DispatchDragEventType) {
		callDevTools(b, input.DispatchDragEvent, input.DispatchDragEventParams{
			Type: kind, X: 600, Y: 400, Data: &input.DragData{Items: []*input.DragDataItem{}, Files: []string{filepath.Join(dir, "rules")}, DragOperationsMask: 1},
		})
	}
	drag("dragEnter")
	drag("dragOver")
	b.AwaitExpression(`document.querySelector(".composer.drag-over")`)
	drag("drop")
	b.AwaitExpression(`document.querySelectorAll(".file a").length === 4 && !document.querySelector("progress")`)
	clickAndConfirm(b, `.file:has([href$="/c.txt"]) .confirm`)
	b.AwaitExpression(`document.querySelectorAll(".file a").length === 3`)

	b.AwaitExpression(`(input => {
		const transfer = new DataTransfer();
		transfer.items.add(new File([new Uint8Array(51 << 20)], "huge.pdf"));
		input.files = transfer.files;
		return input.dispatchEvent(new Event("change"));
	})(document.querySelector("input[type=file]"))`)
	b.AwaitText(".composer-container [role=alert]", "huge.pdf was not attached")

	b.Type(composerSelector, "Read them")
	b.AwaitExpression(`!document.querySelector(".composer .start").disabled`)
	b.Click(".composer .start")
	b.AwaitExpression(`location.pathname.includes("/run/")`)
	id := n.Do(`{ runs { nodes { id } } }`, nil).Get("runs.nodes.0.id").Str
	n.AwaitEnd(id)
	run := n.Do(`query($id: ID!) { run(id: $id) { squad files { nodes { path } } } }`, harness.Variables{"id": id}).Get("run")
	if files := run.Get(`files.nodes.#(path!%"tasks/*")#.path`).Raw; run.Get("squad").Str != "solo" || files != `["50% #1?.md","rules/deep/b.txt","rules/法规.txt"]` {
		t.Errorf("the run is %s", run.Raw)
	}
}
