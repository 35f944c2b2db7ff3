package e2e

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func TestWallFollowsARoleThroughARestartUntilItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	earlier := n.OpenRun("Earlier run")
	n.Append(earlier, newOutputEvent("writer", "a", "Finished before", true), newOutputEvent("searcher", "a", "Another role", true))
	n.FinishRun(earlier)
	token := n.NewToken("READ", "", "writer")
	b := harness.NewBrowser(t, n.URL)
	openAppPage(b, token.PairingPath)
	b.AwaitText(".wall-panel", "Finished before")
	b.AwaitText(".wall header", "last output")
	b.AwaitText(".connection", "live")

	id := n.OpenRun("Later run")
	n.Append(id, newOutputEvent("writer", "a", "<b>One", false))
	b.AwaitText(".wall-panel[data-status=RUNNING]", "<b>One")
	n.Stop()
	b.AwaitText(".connection", "reconnecting")
	n.Restart()
	n.Append(id, newOutputEvent("writer", "a", " two", true))
	b.AwaitExpression(`document.querySelector(".wall-item[data-status=DONE] p").textContent === "<b>One two"`)

	var burst []event.Event
	for i := range 2000 {
		burst = append(burst, newOutputEvent("writer", strconv.Itoa(i), "Line "+strconv.Itoa(i), true))
	}
	n.Append(id, burst...)
	n.FinishRun(id)
	b.AwaitText(".wall-panel[data-status=SUCCEEDED]", "Line 1999")
	if items := b.CountElements(".wall-item"); items != 9 {
		t.Errorf("the wall holds %d items, not the later run's newest 8 and the writer's earlier one", items)
	}
	n.Do(`mutation($id: ID!) { deleteRun(runId: $id) }`, harness.Variables{"id": earlier})
	b.AwaitExpression(`document.querySelectorAll(".wall-panel").length === 1`)

	n.Do(`mutation($id: ID!) { revokeToken(id: $id) }`, harness.Variables{"id": token.ID})
	b.AwaitText("h1", "Log in")
}

func TestGraphiQLAndTheExampleDashboard(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	b := harness.NewBrowser(t, n.URL)
	b.Open(n.LoginLink + "&next=/graphiql")
	checkGraphiQLExamples(t, n, b)
	b.CheckAccessibility()
	emulateMediaFeature(b, "prefers-color-scheme", "dark")
	b.Open("/graphiql")
	b.Click(".graphiql-dark .graphiql-sidebar button")
	b.AwaitText(".graphiql-doc-explorer", "Subscription")
	b.CheckAccessibility()

	elsewhere := httptest.NewServer(http.FileServer(http.Dir("../../../docs/examples")))
	defer elsewhere.Close()
	b.Open(elsewhere.URL + "/dashboard.html")
	b.Type("[name=server]", n.URL)
	b.Type("[name=token]", "wrong"+kb.Enter)
	b.AwaitText("[role=status]", "The token was refused")

	b.Eval(`document.forms[0].token.value = ` + harness.QuoteJS(n.NewToken("READ", "", "writer").Secret))
	b.Type("[name=role]", "writer"+kb.Enter)
	b.AwaitText("[role=status]", "Live")
	id := n.OpenRun("Report")
	n.Append(id, newOutputEvent("writer", "a", "<i>Before", false))
	b.AwaitText("article", "<i>Before")
	n.Restart()
	n.Append(id, newOutputEvent("writer", "a", " and after", true))
	b.AwaitExpression(`document.querySelector("article[data-status=DONE] p").textContent === "<i>Before and after"`)
}

func checkGraphiQLExamples(t *testing.T, n *harness.Node, b *harness.Browser) {
	n.Append(n.OpenRun("First run"), newOutputEvent("writer", "a", "Streamed words", false))
	for tab, example := range [][2]string{{"History", "First run"}, {"Items", "Streamed words"}, {"Watch", `"replace": true`}} {
		b.Click(".graphiql-tab:nth-child(" + strconv.Itoa(tab+1) + ") .graphiql-tab-button")
		b.AwaitText(".graphiql-query-editor", example[0])
		// GraphiQL learns a tab's operation a moment after showing it, and until then asks for the last tab's.
		harness.WaitUntil(t, "the example's result", func() bool {
			b.Click(".graphiql-execute-button")
			b.AwaitExpression(`[` + harness.QuoteJS(example[1]) + `, "not found"].some(text => document.querySelector(".result-window").innerText.includes(text))`)
			return strings.Contains(b.GetText(".result-window"), example[1])
		})
	}
}
