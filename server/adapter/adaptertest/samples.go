// Package adaptertest loads and decodes sample agent streams, and compares runs with their expected results.
package adaptertest

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// A Sample is a stream with a sibling <name>.expect.json, in a directory named after its format.
type Sample struct {
	// Name is format/case.
	Name   string
	Format adapter.Format
	Path   string
	// SubAgentPaths lists the streams in the directory <name>.
	SubAgentPaths []string
	expected      runSummary
}

type runSummary struct {
	Members      int
	Thoughts     []string
	ToolCalls    []toolCall
	Output       string
	InputTokens  int
	OutputTokens int
	Status       event.RunStatus
}

type toolCall struct {
	Name string
	OK   bool
}

// LoadSamples returns the format packages' samples, and those in ../shared/agent-streams if it exists.
func LoadSamples(t testing.TB) []Sample {
	t.Helper()
	root, err := os.Getwd()
	for ; err == nil && root != "/"; root = filepath.Dir(root) {
		if _, statErr := os.Stat(filepath.Join(root, "go.mod")); statErr == nil {
			break
		}
	}
	var samples []Sample
	for _, directory := range []string{"server/adapter/*/testdata", "../shared/agent-streams"} {
		for _, expectationPath := range globFiles(t, filepath.Join(root, directory, "*", "*.expect.json")) {
			samples = append(samples, loadSample(t, expectationPath))
		}
	}
	if len(samples) == 0 {
		t.Fatal("no samples found")
	}
	return samples
}

func globFiles(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func loadSample(t testing.TB, expectationPath string) Sample {
	t.Helper()
	stem := strings.TrimSuffix(expectationPath, ".expect.json")
	format := filepath.Base(filepath.Dir(stem))
	sample := Sample{Format: adapter.Format(format), Name: format + "/" + filepath.Base(stem)}
	for _, path := range globFiles(t, stem+".*") {
		if slices.Contains([]string{".jsonl", ".json", ".sse"}, strings.TrimPrefix(path, stem)) {
			sample.Path = path
		}
	}
	// The directory is optional.
	_ = filepath.WalkDir(stem, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".jsonl") {
			sample.SubAgentPaths = append(sample.SubAgentPaths, path)
		}
		return nil
	})
	content, err := os.ReadFile(expectationPath)
	if err == nil {
		err = json.Unmarshal(content, &sample.expected, jsonutil.Lenient)
	}
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

// CheckState compares state with the sample's expect file. It ignores item order, which varies with concurrent members.
func (s Sample) CheckState(t testing.TB, state *fold.State) {
	t.Helper()
	run := state.Run
	actual := runSummary{
		Members: len(run.Members), Output: run.Output, Status: run.Status,
		InputTokens: run.Usage.InputTokens, OutputTokens: run.Usage.OutputTokens,
	}
	for _, item := range state.Items() {
		switch {
		case item.Status == fold.ItemDiscarded:
		case item.Category == event.Thought:
			actual.Thoughts = append(actual.Thoughts, item.Text)
		case item.Category == event.ToolCall:
			actual.ToolCalls = append(actual.ToolCalls, toolCall{item.Tool.Name, item.Tool.Status == event.ToolSucceeded})
		}
	}
	if actual, expected := actual.sortLists(), s.expected.sortLists(); !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s:\n  actual %+v\nexpected %+v", s.Name, actual, expected)
	}
	for _, m := range run.Members {
		if m.Parent != "" && (run.FindMember(m.Parent) == nil || state.Item(m.CallKey) == nil) {
			t.Errorf("%s: sub-agent %s references a missing parent %q or call item %q", s.Name, m.ID, m.Parent, m.CallKey)
		}
	}
}

func (d runSummary) sortLists() runSummary {
	d.Thoughts = slices.Sorted(slices.Values(d.Thoughts))
	d.ToolCalls = slices.SortedFunc(slices.Values(d.ToolCalls), func(a, b toolCall) int {
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	return d
}
