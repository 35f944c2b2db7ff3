package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
)

func TestServeRefusesMissingKeyUntilItIsAbandoned(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.ReplyByTurn(llmtest.Reply{Text: "Done."}))})
	runID := n.StartRun("solo", "Count")
	n.AwaitEnd(runID)
	n.Stop()
	keyPath := filepath.Join(n.Options.DataDir, "key")
	if err := os.Remove(keyPath); err != nil {
		t.Fatal(err)
	}

	serveArgs := []string{"serve", "--addr", "127.0.0.1:0", "--data-dir", n.Options.DataDir, "--database-url", n.Options.DatabaseURL}
	result := harness.StartProcess(t, n.NewCommand(serveArgs...)).Wait()
	flag := regexp.MustCompile(`--abandon-key (\w+)`).FindStringSubmatch(result.Stderr)
	if result.ExitCode != 1 || flag == nil {
		t.Fatalf("got %+v, expected exit code 1 and an error with --abandon-key", result)
	}
	if _, err := os.Stat(keyPath); err == nil {
		t.Fatal("the refused start created a key file")
	}

	n.Options.Args = append(n.Options.Args, "--abandon-key", flag[1])
	n.Restart()
	if output := n.AwaitEnd(runID).Run.Output; output != "Done." {
		t.Errorf("the existing run's output is %q, expected %q", output, "Done.")
	}
}
