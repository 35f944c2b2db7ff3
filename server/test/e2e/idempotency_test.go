package e2e

import (
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
)

// interceptNextMutation forwards the page's next idempotent mutation, and withholds its response until dropResponse() rejects it.
const interceptNextMutation = `(() => {
	const originalFetch = window.fetch
	window.dropResponse = null
	window.fetch = async (url, options) => {
		const request = new Request(url, options)
		if (!(await request.clone().text()).includes("idempotencyKey")) return originalFetch(request)
		window.fetch = originalFetch
		await originalFetch(request)
		return new Promise((_, reject) => { window.dropResponse = () => reject(new TypeError("Failed to fetch")) })
	}
	return true
})()`

func TestPageRetryAfterLostResponseStartsOneRun(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.ReplyInSequence(llmtest.NewErrorReply(400, "Bad request"), llmtest.Reply{Text: "Second try."}))
	n := harness.Start(t, harness.Options{Model: model})
	b := n.OpenBrowser("/")
	clickAndRetry := func(button string) {
		t.Helper()
		b.AwaitExpression(buildQuerySelector(button + ":enabled"))
		b.Eval(interceptNextMutation)
		b.Eval(`{ const button = document.querySelector(` + harness.QuoteJS(button) + `); button.click(); button.click() }`)
		b.AwaitExpression(`window.dropResponse !== null && ` + buildQuerySelector(button+":disabled"))
		b.Eval(`dropResponse()`)
		b.AwaitExpression(buildQuerySelector(button + ":enabled"))
		b.Click(button)
	}
	checkRunCount := func(expected int64) {
		t.Helper()
		if runCount := n.Do(`{ runs { nodes { id } } }`, nil).Get("runs.nodes.#").Int(); runCount != expected {
			t.Fatalf("got %d runs, expected %d", runCount, expected)
		}
	}

	b.Type(composerSelector, "Count")
	clickAndRetry(".composer .start")
	b.AwaitText(".with-action button", "Re-run")
	checkRunCount(1)
	clickAndRetry(".with-action button")
	b.AwaitText(".answer", "Second try.")
	checkRunCount(2)
}
