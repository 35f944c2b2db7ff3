package e2e

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/event"
)

func TestProviderCasesThroughSolo(t *testing.T) {
	t.Parallel()
	// One endpoint plays every case, by its name as the task, so what one run learns of it must not reach another.
	cases := llmtest.LoadCases(t)
	scripts := map[string]func(llmtest.Request) llmtest.Reply{}
	for _, c := range cases {
		scripts[c.Name] = c.NewScript()
	}
	model := llmtest.New(t, func(request llmtest.Request) llmtest.Reply { return scripts[request.Prompt()](request) })
	n := harness.Start(t, harness.Options{Model: model})
	runs := map[string]string{}
	for _, c := range cases {
		runs[c.Name] = n.StartRun("solo", c.Name)
	}
	for _, c := range cases {
		state := n.AwaitEnd(runs[c.Name])
		requests := slices.DeleteFunc(model.Requests(), func(request llmtest.Request) bool { return request.Prompt() != c.Name })
		t.Run(c.Name, func(t *testing.T) { c.AssertRun(t, state, requests) })
	}
}

func TestAConfiguredSquadFallsBackAndUsesMCP(t *testing.T) {
	t.Parallel()
	const key = "a-key-from-the-environment"
	down := llmtest.New(t, llmtest.ReplyByTurn(llmtest.NewErrorReply(503, "down for "+key)))
	spare := llmtest.New(t, llmtest.ReplyByTurn(
		llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall("everything__echo", llmtest.Args{"message": "ping"})}, InputTokens: 100, OutputTokens: 10},
		llmtest.Reply{Text: "It echoed.", InputTokens: 100, OutputTokens: 10}))
	n := harness.Start(t, harness.Options{Env: []string{"MAIN_KEY=" + key}, Config: map[string]string{
		"config.yaml": `
model: main
providers:
  main: {base_url: "` + down.URL + `", model: large, api_key: "${MAIN_KEY}", fallback: spare}
  spare: {base_url: "` + spare.URL + `", model: small, prices: {input: 1000, output: 15000}}
mcp_servers:
  everything:
    command: ` + strconv.Quote(filepath.Join(harness.GetNodeModulesDir(t), ".bin", "mcp-server-everything")),
		"squads/echo.yaml": "members:\n  - role: caller\n    instructions: Echo.\n    tools: [everything__echo]\n",
	}})
	state := n.AwaitEnd(n.StartRun("echo", "Say ping."))
	if cost := state.Run.Usage.CostUSD(); state.Run.Output != "It echoed." || cost == nil || *cost != 0.5 {
		t.Fatalf("the run is %+v", state.Run)
	}
	if log := strings.Join(llmtest.ListItemTexts(state, event.Log), "\n"); !strings.Contains(log, "attempt 3 of 3") ||
		!strings.Contains(log, "Falling back to spare") || strings.Contains(log, key) {
		t.Errorf("the log is:\n%s", log)
	}
	if last := spare.Requests()[1]; !strings.Contains(last.LastContent(), "ping") || len(last.Tools) != 1 {
		t.Errorf("the model has the tools %q and was told %q", last.Tools, last.LastContent())
	}
}

func TestDoctorReportsFixForInvalidKey(t *testing.T) {
	t.Parallel()
	cmd := harness.NewCommand(t, t.TempDir(), "doctor", "--database-url", pgtest.URL(t))
	cmd.Env = append(cmd.Env, llmtest.New(t, llmtest.ReplyByTurn(llmtest.NewErrorReply(401, "Incorrect API key"))).Env()...)
	result := harness.StartProcess(t, cmd).Wait()
	if result.ExitCode != 1 || !strings.Contains(result.Stdout, "rejected the API key") || !strings.Contains(result.Stdout, "Fix: ") {
		t.Errorf("got %+v", result)
	}
}
