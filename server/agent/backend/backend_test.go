package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"squadwatch/server/agent/external"
	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/runner"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A jobFixture is a job with an in-memory journal and the fold of its events.
type jobFixture struct {
	*testing.T
	job loop.Job
	// onEvent, if set, is called after each event.
	onEvent func()

	mu      sync.Mutex
	state   *fold.State
	entries [][]byte
}

func newJobFixture(t *testing.T) *jobFixture {
	t.Helper()
	fixture := &jobFixture{T: t, state: fold.New("run")}
	fixture.job = loop.Job{
		Actor: event.Actor{Role: "writer"}, StepID: "draft", Instructions: "Be brief.", Prompt: "Write.",
		Workspace: t.TempDir(), OnEvent: fixture.recordEvent, Journal: fixture,
	}
	return fixture
}

func (fixture *jobFixture) recordEvent(e event.Event) {
	if err := e.Validate(); err != nil {
		fixture.Error(err)
	}
	fixture.mu.Lock()
	e.Seq = fixture.state.Run.Seq + 1
	fixture.state.Fold(e)
	fixture.mu.Unlock()
	if fixture.onEvent != nil {
		fixture.onEvent()
	}
}

func (fixture *jobFixture) Load(context.Context) ([][]byte, error) { return fixture.entries, nil }

func (fixture *jobFixture) Append(_ context.Context, entry []byte, _ ...event.Event) error {
	fixture.entries = append(fixture.entries, entry)
	return nil
}

// joinTexts joins the texts of the non-discarded items of category.
func (fixture *jobFixture) joinTexts(category event.Category) string {
	fixture.mu.Lock()
	defer fixture.mu.Unlock()
	var texts []string
	for _, item := range fixture.state.Items() {
		if item.Category == category && item.Status != fold.ItemDiscarded {
			texts = append(texts, item.Text)
		}
	}
	return strings.Join(texts, "|")
}

func (fixture *jobFixture) runJob(settings Settings) (loop.Result, error) {
	fixture.Helper()
	if err := settings.Validate(); err != nil {
		fixture.Fatal(err)
	}
	return New(settings).Run(fixture.Context(), fixture.job)
}

func (fixture *jobFixture) readFile(name string) string {
	content, _ := os.ReadFile(filepath.Join(fixture.job.Workspace, name))
	return string(content)
}

func newShellSettings(script string, args ...string) Settings {
	return Settings{Command: append([]string{"sh", "-c", script, "sh"}, args...)}
}

// formatCodexScript returns a shell script that prints text as an answer in Codex's format.
func formatCodexScript(text string) string {
	return fmt.Sprintf(`printf '%%s\n' '{"type":"thread.started","thread_id":"t"}' '{"type":"turn.started"}' \
		'{"type":"item.completed","item":{"id":"1","type":"agent_message","text":%q}}' \
		'{"type":"turn.completed","usage":{"input_tokens":7,"output_tokens":3}}'`, text)
}

func TestSubprocessReceivesPromptAndCleanEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-server-key")
	t.Setenv("AGENT_KEY", "the-agent-key")
	for _, settings := range []Settings{newShellSettings("cat >prompt; "), newShellSettings(`printf %s "$1" >prompt; `, external.PromptArgument)} {
		settings.Command[2] += "env >env; ls -A ~ >home; " + formatCodexScript("<think>Hm.</think>Done.")
		settings.PassEnv = []string{"AGENT_KEY"}
		fixture := newJobFixture(t)
		fixture.job.Prompt = "Say $(exit 1) 'twice'."
		result, err := fixture.runJob(settings)
		if err != nil || result.Output != "Done." || fixture.joinTexts(event.StepOutput) != "Done." || fixture.joinTexts(event.Thought) != "Hm." || runner.SumUsage(result.Usage).InputTokens != 7 {
			t.Errorf("got %+v, %v, with the thoughts %q", result, err, fixture.joinTexts(event.Thought))
		}
		if actual := fixture.readFile("prompt"); actual != "# Instructions\n\nBe brief.\n\n# Task\n\n"+fixture.job.Prompt {
			t.Errorf("the prompt was %q", actual)
		}
		if env := fixture.readFile("env"); strings.Contains(env, "the-server-key") || !strings.Contains(env, "the-agent-key") || fixture.readFile("home") != "" {
			t.Errorf("the environment was\n%s", env)
		}
		if actual := settings.ListSecrets(); !slices.Contains(actual, "the-agent-key") {
			t.Errorf("the secrets are %q", actual)
		}
	}
}

func TestSubprocessErrorIncludesCause(t *testing.T) {
	t.Parallel()
	for expected, settings := range map[string]Settings{
		"executable file not found":           {Command: []string{"no-such-agent"}},
		"sh exited with code 2: not logged":   newShellSettings("echo not logged in >&2; exit 2"),
		"sh exited with code 1":               newShellSettings(formatCodexScript("Done.") + "; exit 1"),
		"printed no output in a known format": newShellSettings("echo Done."),
		"before completing its answer":        newShellSettings(formatCodexScript("Done.") + " | head -n 3"),
		"sh failed: out of credit":            newShellSettings(`echo '{"type":"turn.started"}'; echo '{"type":"turn.failed","error":{"message":"out of credit"}}'`),
	} {
		if _, err := newJobFixture(t).runJob(settings); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestInterruptedJobRestartsWithNoticeAndCompletedJobDoesNot(t *testing.T) {
	t.Parallel()
	fixture := newJobFixture(t)
	ctx, interrupt := context.WithCancel(t.Context())
	fixture.onEvent = interrupt
	if _, err := New(newShellSettings(formatCodexScript("Half.")+" | head -n 3; sleep 600")).Run(ctx, fixture.job); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v, expected the cancellation cause", err)
	}
	for range 2 {
		if result, err := fixture.runJob(newShellSettings("cat >>prompts; " + formatCodexScript("Done."))); err != nil || result.Output != "Done." {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	if prompts := fixture.readFile("prompts"); strings.Count(prompts, "# Task") != 1 || !strings.HasSuffix(prompts, external.InterruptionNotice) {
		t.Errorf("the prompts were %q", prompts)
	}
}

func TestBudgetErrorCancelsSubprocess(t *testing.T) {
	t.Parallel()
	fixture, budgetErr := newJobFixture(t), errors.New("out of tokens")
	callCount := 0
	fixture.job.CheckBudget = func(context.Context) error {
		if callCount++; callCount > 1 {
			return budgetErr
		}
		return nil
	}
	if _, err := fixture.runJob(newShellSettings(formatCodexScript("One."))); err != nil {
		t.Errorf("within the budget, got %v", err)
	}
	callCount, fixture.entries = 0, nil
	secondScript := strings.Replace(formatCodexScript("Two."), `"id":"1"`, `"id":"2"`, 1)
	if _, err := fixture.runJob(newShellSettings(formatCodexScript("One.") + "; " + secondScript + "; sleep 600")); !errors.Is(err, budgetErr) {
		t.Errorf("error = %v, expected the cancellation cause", err)
	}
}

func TestValidateDescribesInvalidSettings(t *testing.T) {
	t.Parallel()
	for expected, settings := range map[string]Settings{
		"either a command or a url": {},
		"whole argument":            newShellSettings("agent {prompt}"),
		"unknown format":            {Command: []string{"agent"}, Format: "yaml"},
		"http or https":             {URL: "runner:7171", TokenEnv: "TOKEN"},
		"needs token_env":           {URL: "http://runner"},
	} {
		if err := settings.Validate(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}
