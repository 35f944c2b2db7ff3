package adaptertest

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"slices"
	"testing"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/adapter/otlp"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// A Result is the output of DecodeFiles, with its folded state.
type Result struct {
	*fold.State
	Events        []event.Event
	InvalidLines  []int
	UnknownCounts map[string]int
	Origin        adapter.Origin
}

// DecodeFiles decodes the file contents of one run, main file first, and folds their events and outcome. It fails t on an invalid event.
func DecodeFiles(t testing.TB, opts adapter.Options, files ...string) *Result {
	t.Helper()
	r := &Result{State: fold.New("run")}
	var spans []otlp.Span
	opts.OnInvalidLine = func(line int, _ error) { r.InvalidLines = append(r.InvalidLines, line) }
	opts.OnSpans = func(request []byte) error {
		traces, err := otlp.ParseSpans(request, true)
		for _, trace := range traces {
			spans = append(spans, trace...)
		}
		return err
	}
	var finalEvents []event.Event
	for i, file := range files {
		d := formats.NewDecoder(opts, func(e event.Event) { r.Events = append(r.Events, e) })
		if _, err := d.Write([]byte(file)); err != nil {
			t.Fatal(err)
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			finalEvents, r.UnknownCounts, r.Origin = d.Outcome().Events(), d.UnknownCounts(), d.Origin()
		}
	}
	if len(spans) > 0 {
		trace := otlp.NewTrace(spans, true)
		r.Events, _ = trace.BuildEvents()
		finalEvents = trace.BuildFinalEvents()
	}
	if opts.Embedding == nil {
		r.Events = append(r.Events, finalEvents...)
	}
	for _, e := range r.Events {
		if err := e.Validate(); err != nil {
			t.Fatalf("invalid event: %v", err)
		}
	}
	r.Fold(r.Events...)
	return r
}

// ReadFiles returns the content of each path.
func ReadFiles(t testing.TB, paths ...string) []string {
	t.Helper()
	var files []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, string(content))
	}
	return files
}

// ReadFixture returns the content of the bridge sample of format.
func ReadFixture(t testing.TB, format adapter.Format) string {
	t.Helper()
	for _, sample := range LoadSamples(t) {
		if sample.Name == string(format)+"/bridge" {
			return ReadFiles(t, sample.Path)[0]
		}
	}
	t.Fatalf("format %q has no sample named bridge", format)
	return ""
}

// CheckFormat runs a subtest for each sample of format. It checks the detected format and
// the folded state, and that no text marked PRIVATE reaches an event.
func CheckFormat(t *testing.T, format adapter.Format) {
	samples := slices.DeleteFunc(LoadSamples(t), func(s Sample) bool { return s.Format != format })
	if len(samples) == 0 {
		t.Fatalf("format %q has no samples", format)
	}
	for _, sample := range samples {
		t.Run(sample.Name, func(t *testing.T) {
			r := DecodeFiles(t, adapter.Options{}, ReadFiles(t, append([]string{sample.Path}, sample.SubAgentPaths...)...)...)
			sample.CheckState(t, r.State)
			if r.Origin.Format != format {
				t.Errorf("detected format %q, expected %q", r.Origin.Format, format)
			}
			if len(r.InvalidLines) > 0 || len(r.UnknownCounts) > 0 {
				t.Errorf("invalid lines %v, unknown types %v", r.InvalidLines, r.UnknownCounts)
			}
			if encoded, err := json.Marshal(r.Events, jsonutil.Lenient); err != nil || bytes.Contains(encoded, []byte("PRIVATE")) {
				t.Errorf("events contain private text (encoding error %v): %s", err, encoded)
			}
		})
	}
}
