package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/tidwall/gjson"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// readFixtureLines returns the lines of one of the project's own samples.
func readFixtureLines(t *testing.T, name string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("..", "..", "adapter", "*", "testdata", name))
	if len(paths) != 1 {
		t.Fatalf("fixture %q matches %q (error %v), expected one file", name, paths, err)
	}
	return slices.Collect(strings.Lines(readFile(t, paths[0])))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func appendToFile(t *testing.T, path string, texts ...string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(strings.Join(texts, "")); err != nil {
		t.Fatal(err)
	}
	return path
}

// runIngest ingests files, or with none the text piped in, and returns the last line of --json.
func runIngest(t *testing.T, n *harness.Node, piped string, paths ...string) gjson.Result {
	t.Helper()
	cmd := n.NewCommand(append([]string{"ingest", "--json"}, paths...)...)
	cmd.Stdin = strings.NewReader(piped)
	return gjson.Parse(harness.StartProcess(t, cmd).RequireSuccess().LastLine())
}

func findSample(t *testing.T, name string) adaptertest.Sample {
	t.Helper()
	samples := adaptertest.LoadSamples(t)
	return samples[slices.IndexFunc(samples, func(s adaptertest.Sample) bool { return s.Name == name })]
}

func TestIngestEverySampleOnce(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	for _, sample := range adaptertest.LoadSamples(t) {
		id := runIngest(t, n, "", sample.Path).Get("id").Str
		state := n.AwaitEnd(id)
		sample.CheckState(t, state)
		again := runIngest(t, n, readFile(t, sample.Path), append([]string{"-"}, sample.SubAgentPaths...)...)
		lastSeq := n.Do(`query($id: ID!) { run(id: $id) { lastSeq } }`, harness.Variables{"id": id}).Get("run.lastSeq").Int()
		if again.Get("id").Str != id || int(lastSeq) != state.Run.Seq {
			t.Errorf("%s: ingesting it again gave %s", sample.Name, again.Raw)
		}
	}
}

// A pipe's deltas are merged into frames on the way, which a saved file's are not.
func TestIngestEverySampleFromAPipe(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	for _, sample := range adaptertest.LoadSamples(t) {
		if sample.SubAgentPaths == nil {
			sample.CheckState(t, n.AwaitEnd(runIngest(t, n, readFile(t, sample.Path)).Get("id").Str))
		}
	}
}

func TestIngestResumesAtLastPosition(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	lines := readFixtureLines(t, "claude-code/bridge.jsonl")
	cut := runIngest(t, n, strings.Join(lines[:5], "")+lines[5][:40])
	if cut.Get("status").Str != "INTERRUPTED" || cut.Get("brokenLines").Int() != 1 {
		t.Fatalf("a stream cut short gave %s", cut.Raw)
	}
	sample := findSample(t, "claude-code/bridge")
	if fullText := runIngest(t, n, "", sample.Path); fullText.Get("id").Str != cut.Get("id").Str {
		t.Fatalf("the whole stream went elsewhere: %s", fullText.Raw)
	}
	sample.CheckState(t, n.AwaitEnd(cut.Get("id").Str))

	// The same ids with other content are another source.
	other := strings.ReplaceAll(strings.Join(lines, ""), "06:30", "07:45")
	id := runIngest(t, n, other).Get("id").Str
	if run := n.AwaitEnd(id).Run; id == cut.Get("id").Str || !strings.Contains(run.Output, "07:45") || run.ToolCalls != 6 {
		t.Errorf("the other source gave %+v", run)
	}
	if again := runIngest(t, n, other); again.Get("id").Str != id || again.Get("events").Int() != 0 {
		t.Errorf("the other source, again, gave %s", again.Raw)
	}
}

// formatTranscriptTurn returns a prompt and its reply in a Claude Code transcript.
func TestIngestDistinguishesFilesWithEqualPrefix(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	ids := map[int]string{}
	for _, count := range []int{5, 9, 2, 5, 9, 2} {
		var lines string
		for i := range count {
			lines += fmt.Sprintf(`{"detail":{"role":"a","stepId":"s","category":"LOG","itemId":"%d","delta":"x"}}`+"\n", i)
		}
		id := runIngest(t, n, lines+`{"status":{"status":"SUCCEEDED"}}`).Get("id").Str
		if ids[count] = cmp.Or(ids[count], id); id != ids[count] || len(n.AwaitEnd(id).Items()) != count {
			t.Errorf("a file of %d items gave the run %s with %d; before, it gave %s", count, id, len(n.AwaitEnd(id).Items()), ids[count])
		}
	}
}

func formatTranscriptTurn(number int, reply string) string {
	const line = `{"type":%q,"sessionId":"s-2","uuid":"%[1]s-%d","timestamp":"2026-03-01T10:00:00Z","message":%s}` + "\n"
	return fmt.Sprintf(line, "user", number, `{"content":"And then?"}`) + fmt.Sprintf(line, "assistant", number,
		fmt.Sprintf(`{"id":"m%d","content":[{"type":"text","text":%q}],"stop_reason":"end_turn","usage":{"input_tokens":7}}`, number, reply))
}

func TestIngestContinuesAGrownTranscriptInItsSession(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	path := appendToFile(t, filepath.Join(t.TempDir(), "s-2.jsonl"), readFixtureLines(t, "claude-code-transcript/bridge.jsonl")...)
	first := runIngest(t, n, "", path)
	for turn, reply := range []string{"It shuts at dusk.", "That is all."} {
		grown := runIngest(t, n, "", appendToFile(t, path, formatTranscriptTurn(turn, reply)))
		state := n.AwaitEnd(grown.Get("id").Str)
		if grown.Get("sessionId").Str != first.Get("sessionId").Str || state.Run.Output != reply || len(state.Items()) != 2 || state.Run.Usage.InputTokens != 7 {
			t.Fatalf("turn %d gave %s: %+v", turn, grown.Raw, state.Run)
		}
		if again := runIngest(t, n, "", path); again.Get("id").Str != state.Run.ID || again.Get("events").Int() != 0 {
			t.Fatalf("turn %d, again, gave %s", turn, again.Raw)
		}
	}
}

func TestIngestFollowsDirectory(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	folder := t.TempDir()
	follower := harness.StartProcess(t, n.NewCommand("ingest", "--follow", "--json", folder))
	main, lines := filepath.Join(folder, "project", "s-2.jsonl"), readFixtureLines(t, "claude-code-transcript/bridge.jsonl")
	appendToFile(t, main, append(slices.Clone(lines[:4]), lines[4][:25])...)
	id := follower.AwaitOutput(`"id":"([^"]+)"`)[1]
	n.AwaitState(id, "the open call", func(s *fold.State) bool { return s.Run.ToolCalls == 1 })
	appendToFile(t, filepath.Join(folder, "project", "s-2", "subagents", "agent-scout-1.jsonl"),
		readFixtureLines(t, "claude-code-transcript/bridge/subagents/agent-scout-1.jsonl")...)
	n.AwaitState(id, "the sub-agent's call", func(s *fold.State) bool { return s.Run.ToolCalls == 2 })
	appendToFile(t, main, lines[4][25:], lines[5])
	findSample(t, "claude-code-transcript/bridge").CheckState(t, n.AwaitEnd(id))
	follower.Signal(os.Interrupt)
	if result := follower.RequireSuccess(); strings.Contains(result.Stderr, "skipped") {
		t.Errorf("a half-written line was taken for a broken one:\n%s", result.Stderr)
	}
}

func TestIngestReportsUnreadableInput(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	lines := readFixtureLines(t, "zero/bridge.jsonl")
	good := appendToFile(t, filepath.Join(n.Home, "good.jsonl"), lines[0], "{oops\n", `{"type":"novel"}`+"\n", strings.Join(lines[1:], ""))
	appendToFile(t, filepath.Join(n.Home, "notes.txt"), "Not an agent.\n")
	result := harness.StartProcess(t, n.NewCommand("ingest", "notes.txt", "missing.jsonl", good)).Wait()
	for _, expected := range []string{"good.jsonl: line 2 skipped", "novel (1)", "is FAILED", "notes.txt is not in a known format", "missing.jsonl: no such file"} {
		if result.ExitCode != 1 || !strings.Contains(result.Stderr, expected) {
			t.Errorf("exit code %d, and no %q in:\n%s", result.ExitCode, expected, result.Stderr)
		}
	}
}

func TestIngestALargeTranscriptInBoundedMemory(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the peak is read from /proc")
	}
	const megabytes, turns = 100, 25_000
	n := harness.Start(t, harness.Options{})
	file, err := os.Create(filepath.Join(n.Home, "large.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines := bufio.NewWriter(file)
	for turn := range turns {
		fmt.Fprint(lines, formatTranscriptTurn(turn, strings.Repeat("The tide turns. ", 230)))
	}
	if err := lines.Flush(); err != nil {
		t.Fatal(err)
	}
	ingest := harness.StartProcess(t, n.NewCommand("ingest", "--json", file.Name()))
	process, err := procfs.NewProc(ingest.PID())
	if err != nil {
		t.Fatal(err)
	}
	// The peak that wait reports would count this test's own memory, which the child had until its exec.
	var peak uint64
	harness.WaitUntil(t, "the end of the ingest", func() bool {
		if status, err := process.NewStatus(); err == nil {
			peak = max(peak, status.VmHWM>>20)
		}
		return ingest.HasExited()
	})
	id := gjson.Get(ingest.RequireSuccess().LastLine(), "id").Str
	run := n.Do(`query($id: ID!) { run(id: $id) { status usage { inputTokens } } }`, harness.Variables{"id": id}).Get("run")
	if run.Get("status").Str != string(event.Succeeded) || run.Get("usage.inputTokens").Int() != int64(7*turns) {
		t.Errorf("got %s", run.Raw)
	}
	if t.Logf("peak memory %d MiB", peak); peak == 0 || peak >= megabytes {
		t.Error("that is not less than the transcript")
	}
}
