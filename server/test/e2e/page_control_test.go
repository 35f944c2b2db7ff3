package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func newCoderSquad(member string) map[string]string {
	return map[string]string{"squads/page.yaml": "description: A test.\nmembers:\n  - {role: coder, name: Coder, responsibilities: Codes., instructions: Work., " + member + "}\n"}
}

func TestPageWatchesSwitchesAndKillsTasksWhileTheModelGetsEveryByte(t *testing.T) {
	t.Parallel()
	gate, last := llmtest.NewGate(), llmtest.NewGate()
	background := func(command string) llmtest.Call {
		return llmtest.NewCall("shell", llmtest.Args{"command": command + "; sleep 600", "background": true})
	}
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		switch r.TurnIndex() {
		case 0:
			return llmtest.Reply{Calls: []llmtest.Call{background(`seq -f 'row %g' 3000`), background(`printf '1%%\r\033[32mall green\033[0m\n'`)}}
		case 1:
			first := regexp.MustCompile(`task (\S+)\.`).FindStringSubmatch(r.ToolResults()[0])[1]
			return llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("task_output", llmtest.Args{"task_id": first})}, BeforeFinish: gate.WaitUntilOpen}
		default:
			return llmtest.Reply{Text: "Done.", BeforeFinish: last.WaitUntilOpen}
		}
	})
	n := harness.Start(t, harness.Options{Model: model, Config: newCoderSquad("tools: [shell, task_output], approve: [shell]")})
	id := n.StartRun("page", "Run two things")
	b := n.OpenBrowser(n.RunPath(id))
	b.AwaitExpression(`document.title.includes("Needs approval")`)
	b.AwaitText(".member-card", "needs approval")
	b.CheckAccessibility()
	b.AwaitExpression(`document.querySelector(".approval .primary")?.click(), document.querySelectorAll(".task").length === 2`)

	task := func(command string) string { return `.task:has([title*="` + command + `"]) ` }
	clickByScript(b, task("seq")+".task-button")
	b.AwaitText(".dock .ansi", "row 3000")
	b.AwaitText(".dock", "The model has not read this yet")
	b.AwaitExpression(`(p => p.scrollHeight - p.scrollTop - p.clientHeight < 2)(` + buildQuerySelector(".dock .pane") + `)`)
	clickByScript(b, task("printf")+".task-button")
	b.AwaitText(".dock .fg2", "all green")
	if text := b.GetText(".dock .ansi"); strings.TrimSpace(text) != "all green" || b.CountElements(".dock") != 1 || b.CountElements(`.task [aria-pressed="true"]`) != 1 {
		t.Errorf("the dock shows %q", text)
	}

	clickByScript(b, task("printf")+".confirm")
	b.AwaitExpression(buildQuerySelector(".task .confirm.danger"))
	b.AwaitExpression("!" + buildQuerySelector(".task .confirm.danger"))
	b.AwaitText(task("printf"), "running")
	clickAndConfirm(b, task("printf")+".confirm")
	b.AwaitText(task("printf"), "killed")

	clickByScript(b, task("seq")+".task-button")
	gate.Open()
	<-last.Blocked
	b.AwaitExpression(buildQuerySelector(".dock .ansi-marker"))
	var printed strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&printed, "row %d\n", i+1)
	}
	if read := model.Requests()[2].ToolResults()[2]; !strings.Contains(read, printed.String()) {
		t.Errorf("the model got %d bytes of %d: %.200s", len(read), printed.Len(), read)
	}
	clickByScript(b, `.dock [title="Close"]`)
	b.AwaitExpression("!" + buildQuerySelector(".dock"))
	clickAndConfirm(b, ".run-header > .confirm")
	b.AwaitText(".run-status", "cancelled")
}

func TestPageDeniesSteersStopsAndReruns(t *testing.T) {
	t.Parallel()
	gate := llmtest.NewGate()
	write := llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "notes.md", "content": "# Notes\n"})}}
	model := llmtest.New(t, llmtest.ReplyInSequence(write, write, llmtest.Reply{Thinking: "Hm", BeforeFinish: gate.WaitUntilOpen}, llmtest.Reply{Text: "Second try."}))
	n := harness.Start(t, harness.Options{Model: model, Config: newCoderSquad("tools: [write_file], approve: [write_file]")})
	id := n.StartRun("page", "Take notes")
	b := n.OpenBrowser(n.RunPath(id))
	b.AwaitText(".approval", "Coder asks to run write_file")
	b.Type(".steering input", "Be brief"+kb.Enter)
	b.AwaitExpression(buildQuerySelector(".steering input") + `.value === ""`)
	b.Type(".approval input", "Not yet")
	clickByScript(b, ".approval-actions button")
	b.AwaitText(`[data-category="LOG"]`, "Be brief")
	b.AwaitExpression(buildQuerySelector(".approval input") + `.value === ""`)
	clickByScript(b, ".approval .primary")
	<-gate.Blocked
	told := model.Requests()[2]
	if !strings.Contains(told.ToolResults()[0], "Not yet") || !slices.ContainsFunc(told.ListContentsByRole("user"), func(s string) bool { return strings.Contains(s, "Be brief") }) {
		t.Errorf("the model was told %+v", told.Messages)
	}

	clickByScript(b, ".run-toolbar .segmented-control button:nth-child(3)")
	clickByScript(b, `.file[title="notes.md"]`)
	b.AwaitText(".file-content h1", "Notes")
	b.CheckAccessibility()
	clickByScript(b, ".member-card")
	reader := n.WithToken(n.NewToken("READ", "", "").Secret).SendHTTP("GET", n.RunPath(id), "").Body
	if !strings.Contains(reader, "data-item-key") || strings.Contains(reader, "steering") || strings.Contains(reader, "confirm") {
		t.Errorf("a reader's page is %s", reader)
	}
	clickAndConfirm(b, ".member-header .confirm")
	b.AwaitText(".member-status", "stopped")
	clickByScript(b, ".step-result button")
	b.AwaitText(".answer", "Second try.")
}

func TestPageContinuesARunThatALimitStopped(t *testing.T) {
	t.Parallel()
	look := llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("list_files", llmtest.Args{})}}
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyByTurn(look, llmtest.Reply{Text: "Finished."}))})
	id := n.Do(`mutation { startRun(input: {task: "Look", squad: "solo", limits: {turns: 1}}) { id } }`, nil).Get("startRun.id").Str
	if run := n.AwaitEnd(id).Run; run.Limit != event.LimitTurns {
		t.Fatalf("the run ended with %+v", run)
	}
	b := n.OpenBrowser(n.RunPath(id))
	b.AwaitText(".with-action button", "Continue with more")
	clickByScript(b, ".with-action button")
	b.AwaitText(".answer", "Finished.")
}

func TestPageShowsTheDiffOfAnEditAndOfTheRunAndPrintsTheAnswerAlone(t *testing.T) {
	t.Parallel()
	edit := newToolReply("edit_file", llmtest.Args{"path": "list", "old_text": "two\n", "new_text": "<b>three</b>\n"})
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyByTurn(edit, llmtest.Reply{Text: "Edited."}))})
	project := t.TempDir()
	runShellScript(t, t.TempDir(), project, `printf 'one\ntwo\n' >list; `+initRepositoryScript)
	id := gjson.Get(n.RunCLI("run", "--squad", "coder", "--repo", project, "--json", "Edit").LastLine(), "id").Str
	b := n.OpenBrowser(n.RunPath(id))
	clickByScript(b, `[data-category="TOOL_CALL"] summary`)
	b.AwaitText(".block ins", "+<b>three</b>")

	callDevTools(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"})
	b.AwaitExpression(`document.body.innerText.trim() === "Edited."`)
	callDevTools(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{})

	clickByScript(b, ".run-toolbar .segmented-control button:nth-child(4)")
	b.AwaitText(".run-main", "1 file changed")
	b.AwaitText(".change del", "-two")
	b.CheckAccessibility()
}

func TestPageLayoutIsStableWithTwoHundredTasks(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Many tasks")
	var started, printed []event.Event
	for i := range 200 {
		owner, task := event.Actor{Role: fmt.Sprint("owner", i%2)}, fmt.Sprint(i)
		started = append(started, event.Event{Task: &event.Task{Actor: owner, TaskID: task, Command: "job " + task}})
		printed = append(printed, event.Event{Detail: event.NewTaskOutput(owner, task, "output of "+task+"\n")})
	}
	n.Append(id, started...)
	b := n.OpenBrowser(n.RunPath(id))
	const row = `.task[data-task="151"]`
	b.AwaitText(row, "owner1")
	b.Click(row + " .task-button")
	b.AwaitText(".dock", "No output yet")
	top := b.Eval("(window.row = " + buildQuerySelector(row) + ").getBoundingClientRect().top").Raw
	n.Append(id, printed...)
	b.AwaitText(".dock .ansi", "output of 151")
	b.AwaitExpression("row.isConnected && row.getBoundingClientRect().top === " + top)
	clickAndConfirm(b, row+" .confirm")
	b.AwaitText(".run [role=alert]", "unavailable")
}
