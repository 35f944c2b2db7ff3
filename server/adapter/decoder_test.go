package adapter_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/claude"
	"squadwatch/server/adapter/codex"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/adapter/native"
	"squadwatch/server/adapter/zero"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

func TestEncodingAndFramingVariantsFoldIdentically(t *testing.T) {
	clean := adaptertest.ReadFixture(t, claude.StreamFormat)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var indented bytes.Buffer
	for line := range strings.Lines(clean) {
		value := jsontext.Value(line)
		if err := value.Indent(); err != nil {
			t.Fatal(err)
		}
		indented.WriteString(value.String() + "\n")
	}
	expected := adaptertest.DecodeFiles(t, adapter.Options{}, clean)
	for name, variant := range map[string]string{
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"other times":     strings.NewReplacer("01T09", "01 09", ".000Z", "+0000").Replace(clean),
		"blank lines":     strings.ReplaceAll(clean, "\n", "\n \n"),
		"no last newline": strings.TrimSpace(clean),
		"UTF-16":          utf16,
		"indented":        indented.String(),
		"one array":       "[" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",") + "]",
		"an event stream": ": ping\n\nevent: message\ndata: " + strings.ReplaceAll(clean, "\n", "\n\ndata: ") + "[DONE]\n",
	} {
		actual := adaptertest.DecodeFiles(t, adapter.Options{}, variant)
		if len(actual.InvalidLines) > 0 || len(actual.Events) != len(expected.Events) || actual.Run.Output != expected.Run.Output || actual.Origin != expected.Origin ||
			!actual.Run.EndedAt.Equal(expected.Run.EndedAt) {
			t.Errorf("%s: %d events, invalid lines %v, origin %v", name, len(actual.Events), actual.InvalidLines, actual.Origin)
		}
	}
}

func TestInvalidLinesAreReportedAndSkipped(t *testing.T) {
	clean := adaptertest.ReadFixture(t, zero.Format)
	lines := strings.SplitAfter(clean, "\n")
	corrupted := slices.Concat([]string{"Starting…\n"}, lines[:2], []string{
		"{\n", lines[2][:30] + "\n", `{"type":"later"}` + "\n", `{"type":"later"}` + "\n", "\n",
		strings.Repeat("[", 1<<20) + "\n", strings.Repeat("x", adapter.MaxLineBytes) + "\n",
	}, lines[2:])
	actual, expected := adaptertest.DecodeFiles(t, adapter.Options{}, strings.Join(corrupted, "")), adaptertest.DecodeFiles(t, adapter.Options{}, clean)
	if !slices.Equal(actual.InvalidLines, []int{1, 4, 5, 9, 10}) || !maps.Equal(actual.UnknownCounts, map[string]int{"later": 2}) {
		t.Errorf("invalid lines %v, unknown types %v", actual.InvalidLines, actual.UnknownCounts)
	}
	if !reflect.DeepEqual(actual.Events, expected.Events) {
		t.Error("the events differ from those of the clean file")
	}
}

func TestEventsAreIndependentOfWriteBoundaries(t *testing.T) {
	content := adaptertest.ReadFixture(t, claude.StreamFormat)
	var events []event.Event
	d := formats.NewDecoder(adapter.Options{}, func(e event.Event) { events = append(events, e) })
	for i := range len(content) {
		if _, err := d.Write([]byte{content[i]}); err != nil {
			t.Fatal(err)
		}
	}
	if expected := adaptertest.DecodeFiles(t, adapter.Options{}, content); !reflect.DeepEqual(append(events, d.Outcome().Events()...), expected.Events) {
		t.Error("events from 1-byte writes differ from those of a single write")
	}
}

func TestTimestampsArePreserved(t *testing.T) {
	for _, isLive := range []bool{false, true} {
		run := adaptertest.DecodeFiles(t, adapter.Options{Live: isLive}, adaptertest.ReadFixture(t, claude.StreamFormat)).Run
		start := time.Date(2026, 3, 1, 9, 0, 1, 0, time.UTC)
		if !run.StartedAt.Equal(start) || run.EndedAt.Sub(start) < 13*time.Second || run.EndedAt.Sub(start) > time.Minute {
			t.Errorf("live %v: from %v to %v", isLive, run.StartedAt, run.EndedAt)
		}
	}
}

func TestSearchOutputOmitsPrivateFileLines(t *testing.T) {
	const item = `"item":{"id":"1","type":"command_execution","command":"grep -rn TIDE .","aggregated_output":"./.env:3:TIDE=PRIVATE\n./a.go:1:TIDE"}}`
	r := adaptertest.DecodeFiles(t, adapter.Options{}, `{"type":"item.updated",`+item+"\n"+`{"type":"item.completed",`+item)
	if recorded, _ := json.Marshal(r.Events, jsonutil.Lenient); bytes.Contains(recorded, []byte("PRIVATE")) || !bytes.Contains(recorded, []byte("a.go:1:TIDE")) {
		t.Errorf("%s", recorded)
	}
}

func TestTaskOutputMatchesModelReads(t *testing.T) {
	for _, format := range []adapter.Format{claude.StreamFormat, codex.RolloutFormat} {
		r := adaptertest.DecodeFiles(t, adapter.Options{}, adaptertest.ReadFixture(t, format))
		if len(r.Run.Tasks) != 1 {
			t.Fatalf("%s: %d tasks", format, len(r.Run.Tasks))
		}
		task := r.Run.Tasks[0]
		actual := fmt.Sprintln(task.Command, task.Status, *task.ExitCode, task.External, task.ModelReadBytes, r.Item(task.OutputKey()).Text)
		if expected := "./tide --watch EXITED 0 true 8 low\nhigh\n"; actual != expected {
			t.Errorf("%s: task is %q, expected %q", format, actual, expected)
		}
	}
}

func TestInvalidIDsAndOversizedValuesYieldValidDistinctEvents(t *testing.T) {
	var input strings.Builder
	long := strings.Repeat("語", 300)
	for _, id := range []string{long + "a", long + "b", "nul\x00", "nul\x01"} {
		line, _ := json.Marshal(map[string]string{"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": id, "subagentRunId": id}, jsonutil.Lenient)
		fmt.Fprintf(&input, "%s\n", line)
	}
	fmt.Fprintf(&input, `{"type":"TOOL_CALL_RESULT","toolCallId":"big","timestamp":1e300,"content":"%s"}`+"\n", strings.Repeat("x", event.MaxTextBytes+1))
	input.WriteString(`{"type":"RUN_FINISHED","usage":[{"inputTokens":1e18,"outputTokens":-4}]}`)
	if run := adaptertest.DecodeFiles(t, adapter.Options{}, input.String()).Run; run.ToolCalls != 5 || len(run.Members) != 5 {
		t.Errorf("%d calls and %d members", run.ToolCalls, len(run.Members))
	}
}

func TestMalformedFieldValuesYieldValidEvents(t *testing.T) {
	value := regexp.MustCompile(`:("(?:[^"\\]|\\.)*"|\d+|true|false)`)
	malformedValues := []string{`null`, `""`, `-1e40`, `[{}]`, `"\u0000` + strings.Repeat("é", event.MaxLineBytes) + `"`}
	paths, _ := filepath.Glob("*/testdata/*/bridge.?s*") // The pattern is well formed.
	for _, content := range adaptertest.ReadFiles(t, paths...) {
		for i, match := range value.FindAllStringSubmatchIndex(content, -1) {
			changed := content[:match[2]] + malformedValues[i%len(malformedValues)] + content[match[3]:]
			adaptertest.DecodeFiles(t, adapter.Options{}, changed)
			adaptertest.DecodeFiles(t, adapter.Options{}, content[:match[2]]+malformedValues[len(malformedValues)-1]+content[match[3]:])
		}
	}
	if len(paths) < 9 {
		t.Errorf("found %d fixtures, expected at least 9", len(paths))
	}
}

func TestEmbeddedProgramAffectsOnlyItsMember(t *testing.T) {
	embedding := &adapter.Embedding{Actor: event.Actor{Role: "coder"}, StepID: "fix", Prefix: "p1-"}
	for _, format := range []adapter.Format{claude.StreamFormat, native.Format} {
		r := adaptertest.DecodeFiles(t, adapter.Options{Embedding: embedding}, adaptertest.ReadFixture(t, format))
		if len(r.Run.Members) != 2 || len(r.Run.ListChildren("coder")) != 1 || r.Run.Title != "" || r.Run.Status != event.Running {
			t.Fatalf("%s: %+v", format, r.Run)
		}
		child := r.Run.ListChildren("coder")[0]
		if !strings.HasPrefix(child.ID, "p1-") || !child.HasStopEvent || r.Item(child.CallKey) == nil {
			t.Errorf("%s: %+v", format, child)
		}
		if slices.ContainsFunc(r.Run.Steps, func(s *fold.Step) bool { return s.Member == "coder" }) {
			t.Errorf("%s changed the phase of the member's step", format)
		}
	}
}
