package e2e

import (
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
)

func TestPageExpandsOnlySomeOfManyChangesAndKeepsLoadedDiffs(t *testing.T) {
	t.Parallel()
	const script = `for i in $(seq 100); do seq 200 >small$i; done; for name in large1 large2; do seq -f "$name %0400.0f" 700 >$name; done`
	write := newToolReply("shell", llmtest.Args{"command": script})
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyByTurn(write, llmtest.Reply{Text: "Written."}))})
	if !n.Do(`{ server { sandbox } }`, nil).Get("server.sandbox").Bool() {
		t.Skip("commands need approval without a sandbox")
	}
	project := t.TempDir()
	runShellScript(t, t.TempDir(), project, `echo one >list; `+initRepositoryScript)
	id := gjson.Get(n.RunCLI("run", "--squad", "coder", "--repo", project, "--json", "Write").LastLine(), "id").Str
	b := n.OpenBrowser(n.RunPath(id) + "?view=changes")
	b.AwaitText(".run-main", "102 files changed")
	if count := b.CountElements(".change ins"); count == 0 || count > 1500 {
		t.Errorf("%d added lines are rendered, expected 1 to 1500", count)
	}
	clickByScript(b, ".change:nth-child(1) summary")
	b.AwaitText(".change:nth-child(1) ins", "large1")
	clickByScript(b, ".change:nth-child(2) summary")
	b.AwaitText(".change:nth-child(2) ins", "large2")
	b.AwaitText(".change:nth-child(1) ins", "large1")
	clickByScript(b, ".change:nth-child(1) summary")
	b.AwaitExpression(`!document.querySelector(".change:nth-child(1) ins")`)
}
