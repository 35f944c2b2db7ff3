package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func newToolReply(tool string, args llmtest.Args) llmtest.Reply {
	return llmtest.Reply{Calls: []llmtest.Call{llmtest.NewCall(tool, args)}}
}

func newShellReply(command string) llmtest.Reply {
	return newToolReply("shell", llmtest.Args{"command": command})
}

// runShellScript runs a script as the user would, in a home folder.
func runShellScript(t *testing.T, home, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "npm_config_update_notifier=false"}
	return harness.StartProcess(t, cmd).RequireSuccess().Stdout
}

func startCodingNode(t *testing.T, model *llmtest.Server, env ...string) *harness.Node {
	t.Helper()
	n := harness.Start(t, harness.Options{Model: model, Env: env})
	if !n.Do(`{ server { sandbox } }`, nil).Get("server.sandbox").Bool() {
		t.Skip("there is no sandbox here")
	}
	return n
}

const initRepositoryScript = "git init -q -b trunk; git add -A; git -c user.name=a -c user.email=a@b commit -qm 'First commit'\n"

// runCoderAndApply has coder test, edit and test again, then applies its work. It returns what the model was told.
func runCoderAndApply(t *testing.T, n *harness.Node, model *llmtest.Server, project, file string) []string {
	t.Helper()
	const fingerprint = "find . -type f -exec cksum {} + | sort"
	before := runShellScript(t, n.Home, project, fingerprint)
	id := gjson.Get(n.RunCLI("run", "--squad", "coder", "--repo", project, "--json", "--detach", "Fix the failing test").LastLine(), "id").Str
	// A run's build cache starts empty, so this can take longer than the harness would wait.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if err := n.Client.FollowEvents(ctx, id, 0, func([]event.Event) error { return nil }, nil); err != nil {
		t.Fatal(err)
	}
	if after := runShellScript(t, n.Home, project, fingerprint); after != before {
		t.Errorf("the run changed the original:\n%s\nbecame\n%s", before, after)
	}
	requests := model.Requests()
	results := requests[len(requests)-1].ToolResults()
	if !strings.HasSuffix(results[0], "exited with code 1.]") || !strings.HasSuffix(results[2], "exited with code 0.]") {
		t.Fatalf("the test did not fail and then pass:\n%s", strings.Join(results, "\n---\n"))
	}
	diff := n.Do(`query($id: ID!) { run(id: $id) { diff } }`, harness.Variables{"id": id}).Get("run.diff").Str
	if strings.Count(diff, "diff --git") != 1 || !strings.Contains(diff, "+++ b/"+file) {
		t.Errorf("the diff is\n%s", diff)
	}
	changes := n.Do(`query($id: ID!) { run(id: $id) { changes { fileCount nodes { path diff } } } }`, harness.Variables{"id": id}).Get("run.changes")
	if changes.Get("fileCount").Int() != 1 || changes.Get("nodes.0.path").Str != file || changes.Get("nodes.0.diff").Str != diff {
		t.Errorf("the changes are %s", changes.Raw)
	}
	if out := n.RunCLI("apply", "--repo", project, id).Stdout; !strings.Contains(out, file) {
		t.Errorf("apply printed %q", out)
	}
	if text := runShellScript(t, n.Home, project, "cat "+file); !strings.Contains(text, "a + b") {
		t.Errorf("%s is now\n%s", file, text)
	}

	runShellScript(t, n.Home, project, "echo mine >"+file)
	refused := harness.StartProcess(t, n.NewCommand("apply", "--repo", project, id)).Wait()
	if refused.ExitCode != 1 || !strings.Contains(refused.Stderr, file) || runShellScript(t, n.Home, project, "cat "+file) != "mine\n" {
		t.Errorf("a conflict gave %+v", refused)
	}
	return results
}

func newCoderModel(t *testing.T, test, file, last string) *llmtest.Server {
	t.Helper()
	return llmtest.New(t, llmtest.ReplyByTurn(
		newShellReply(test),
		newToolReply("edit_file", llmtest.Args{"path": file, "old_text": "a - b", "new_text": "a + b"}),
		newShellReply(test), newShellReply(last), llmtest.Reply{Text: "Fixed."},
	))
}

func TestCoderFixesAGoProject(t *testing.T) {
	t.Parallel()
	// The project depends on a module that this one needs too, so the machine's cache has it.
	const module = "github.com/tidwall/match"
	known := strings.Fields(harness.StartProcess(t, exec.Command("go", "list", "-m", "-f", "{{.Version}}", module)).RequireSuccess().Stdout +
		harness.StartProcess(t, exec.Command("go", "env", "GOMODCACHE")).RequireSuccess().Stdout)
	sums, err := os.ReadFile(filepath.Join(harness.GetModuleRoot(t), "go.sum"))
	if err != nil {
		t.Fatal(err)
	}
	project := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"go.mod": fmt.Sprintf("module sum\n\ngo 1.22\n\nrequire %s %s\n", module, known[0]), "go.sum": string(sums),
		"sum.go": "package sum\n\nfunc Sum(a, b int) int { return a - b }\n",
		"sum_test.go": "package sum\n\nimport (\n\t\"testing\"\n\n\t\"" + module + "\"\n)\n\n" +
			"func TestSum(t *testing.T) {\n\tif Sum(1, 2) != 3 || !match.Match(\"a\", \"*\") {\n\t\tt.Fail()\n\t}\n}\n",
		"AGENTS.md": "Always run go test.", ".gitignore": ".env\n", ".env": "PASSWORD=hunter2\n",
	})
	model := newCoderModel(t, "go test -vet=off -gcflags='all=-N -l' ./...", "sum.go", "git log --format=%s; git status --short; test -e .env || echo no .env")
	n := startCodingNode(t, model, "GOMODCACHE="+known[1])
	runShellScript(t, n.Home, project, initRepositoryScript+"echo mine >notes.txt")

	results := runCoderAndApply(t, n, model, project, "sum.go")
	if expected := "First commit\n M sum.go\n?? notes.txt\nno .env\n"; !strings.HasPrefix(results[3], expected) {
		t.Errorf("the copy gave %q, want %q", results[3], expected)
	}
	if !strings.Contains(model.Requests()[0].Body, "Always run go test.") {
		t.Error("the model was not given AGENTS.md")
	}
}

func TestCoderFixesAnNpmProject(t *testing.T) {
	t.Parallel()
	library := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"package.json": `{"name":"check","version":"1.0.0","bin":"cli.js"}`,
		"cli.js":       "#!/usr/bin/env node\nprocess.exit(require(process.cwd() + '/sum.js')(1, 2) === 3 ? 0 : 1)\n",
	})
	project := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"package.json": `{"name":"sum","version":"1.0.0","scripts":{"test":"check"}}`,
		"sum.js":       "module.exports = (a, b) => a - b\n", ".gitignore": "node_modules\n",
	})
	// The last command can only succeed from the machine's npm cache: the package's own file is out of sight.
	model := newCoderModel(t, "npm test", "sum.js", "rm -r node_modules && npm ci --no-audit && npm test")
	n := startCodingNode(t, model)
	runShellScript(t, n.Home, library, "npm pack --silent")
	runShellScript(t, n.Home, project, "npm install --offline --no-audit "+library+"/check-1.0.0.tgz\n"+initRepositoryScript)

	if results := runCoderAndApply(t, n, model, project, "sum.js"); !strings.HasSuffix(results[3], "exited with code 0.]") {
		t.Errorf("installing again gave\n%s", results[3])
	}
}

// runPromptAsCommand is a model that runs its task as a command, and answers with the result.
func runPromptAsCommand(request llmtest.Request) llmtest.Reply {
	last := request.Messages[len(request.Messages)-1]
	if last.Role == "tool" {
		return llmtest.Reply{Text: last.Content}
	}
	task, _, _ := strings.Cut(strings.TrimPrefix(last.Content, "# Task\n"), "\n")
	return newShellReply(task)
}

func TestFollowUpContinuesWithRepositoryCopy(t *testing.T) {
	t.Parallel()
	n := startCodingNode(t, llmtest.New(t, runPromptAsCommand))
	project := harness.WriteFiles(t, t.TempDir(), map[string]string{"list": "mine\n"})
	runShellScript(t, n.Home, project, initRepositoryScript)
	first := gjson.Parse(n.RunCLI("run", "--squad", "coder", "--repo", project, "--json", "echo first >>list; git commit -qam Mine").LastLine())
	n.RunCLI("apply", "--repo", project, first.Get("id").Str)
	second := gjson.Parse(n.RunCLI("run", "--squad", "coder", "--session", first.Get("sessionId").Str, "--json", "git log -1 --format=%s >>list").LastLine())
	applied := n.RunCLI("apply", "--repo", project, "--json", second.Get("id").Str).LastLine()
	if actual := runShellScript(t, n.Home, project, "cat list; git status --short"); actual != "mine\nfirst\nMine\n M list\n" || gjson.Get(applied, "id").Str != second.Get("id").Str {
		t.Errorf("apply printed %s, and left\n%s", applied, actual)
	}
}

func TestApplyWaitsForTheEndOfARun(t *testing.T) {
	t.Parallel()
	thinking := make(chan struct{})
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.ToolResults()) == 0 {
			return newToolReply("write_file", llmtest.Args{"path": "half", "content": "made"})
		}
		close(thinking)
		return llmtest.Reply{Thinking: "And now the rest.", BeforeFinish: llmtest.NewGate().WaitUntilOpen}
	})})
	project := harness.WriteFiles(t, t.TempDir(), map[string]string{"list": "mine\n"})
	runShellScript(t, n.Home, project, initRepositoryScript)
	id := gjson.Get(n.RunCLI("run", "--squad", "coder", "--repo", project, "--json", "--detach", "Work").LastLine(), "id").Str
	<-thinking
	if refused := harness.StartProcess(t, n.NewCommand("apply", "--repo", project, id)).Wait(); refused.ExitCode != 1 || !strings.Contains(refused.Stderr, "has not ended") {
		t.Errorf("apply gave %+v", refused)
	}
	n.Do(`mutation($id: ID!) { cancelRun(runId: $id) { id } }`, harness.Variables{"id": id})
	n.AwaitEnd(id)
	n.RunCLI("apply", "--repo", project, id)
	runShellScript(t, n.Home, project, "grep -q made half")
}

func TestCommandsCannotReadServerFiles(t *testing.T) {
	t.Parallel()
	n := startCodingNode(t, llmtest.New(t, runPromptAsCommand))
	first := n.StartRun("coder", "echo mine >file")
	n.AwaitEnd(first)
	harness.WriteFiles(t, n.Home, map[string]string{"notes": "text"})
	script := fmt.Sprintf("env | grep -c -e %s -e SQUADWATCH_; ls -d %s %s file 2>/dev/null",
		llmtest.APIKey[:8], filepath.Join(n.Home, "notes"), filepath.Join(n.Options.DataDir, "workspaces", first))
	if actual := n.AwaitEnd(n.StartRun("coder", script)).Run.Output; actual != "0\n[The command exited with code 2.]" {
		t.Errorf("the command printed %q", actual)
	}
}
