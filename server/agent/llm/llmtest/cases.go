package llmtest

import (
	"embed"
	"encoding/json/v2"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

//go:embed testdata/*.json
var caseFiles embed.FS

// A Case is a fixture for one provider variation: the endpoint's exact responses, and the expected result for a member
// with the file tools and an empty workspace.
type Case struct {
	Name      string
	Responses []RawResponse
	Expect    struct {
		Status        event.RunStatus
		ErrorContains string
		Output        string
		// Thoughts and ToolCalls are compared unless they are nil.
		Thoughts  []string
		ToolCalls []struct {
			Name  string
			Input any
			OK    bool
		}
		InputTokens, OutputTokens     int
		RequestContains, RequestOmits []struct {
			Request int
			Text    string
		}
	}
}

// RawResponse is a literal HTTP response.
type RawResponse struct {
	Status  int
	Headers map[string]string
	Chunks  []string
	// Abort drops the connection after the chunks.
	Abort bool
}

// ToReply returns the response as a reply of a script.
func (r RawResponse) ToReply() Reply {
	return Reply{Handler: func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range r.Headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(r.Status)
		for _, chunk := range r.Chunks {
			_, _ = io.WriteString(w, chunk)
			_ = http.NewResponseController(w).Flush()
		}
		if r.Abort {
			panic(http.ErrAbortHandler)
		}
	}}
}

// NewStreamReply returns a reply that sends each text as the data of one event.
func NewStreamReply(data ...string) Reply {
	raw := RawResponse{Status: http.StatusOK}
	for _, text := range data {
		raw.Chunks = append(raw.Chunks, "data: "+text+"\n\n")
	}
	return raw.ToReply()
}

// LoadCases returns all the cases.
func LoadCases(t testing.TB) []Case {
	t.Helper()
	files, _ := caseFiles.ReadDir("testdata") // It is embedded.
	cases := make([]Case, len(files))
	for i, file := range files {
		cases[i].Name = strings.TrimSuffix(file.Name(), ".json")
		data, _ := caseFiles.ReadFile("testdata/" + file.Name())
		if err := json.Unmarshal(data, &cases[i], jsonutil.Lenient); err != nil {
			t.Fatal(file.Name(), err)
		}
	}
	return cases
}

// NewScript returns a model that gives the case's responses in order.
func (c Case) NewScript() func(Request) Reply {
	var replies []Reply
	for _, response := range c.Responses {
		replies = append(replies, response.ToReply())
	}
	return ReplyInSequence(replies...)
}

// AssertRun compares the state of an ended run, and its requests, with c.Expect.
func (c Case) AssertRun(t testing.TB, state *fold.State, requests []Request) {
	t.Helper()
	run, expected := state.Run, c.Expect
	if run.Status != expected.Status || !strings.Contains(run.Error, expected.ErrorContains) || run.Output != expected.Output {
		t.Errorf("the run is %s with the error %q and the answer %q; expected %s, %q, %q",
			run.Status, run.Error, run.Output, expected.Status, expected.ErrorContains, expected.Output)
	}
	if expected.InputTokens > 0 && (run.Usage.InputTokens != expected.InputTokens || run.Usage.OutputTokens != expected.OutputTokens) {
		t.Errorf("usage is %+v; expected %d in and %d out", run.Usage, expected.InputTokens, expected.OutputTokens)
	}
	if thoughts := ListItemTexts(state, event.Thought); expected.Thoughts != nil && !slices.Equal(thoughts, expected.Thoughts) {
		t.Errorf("thoughts are %q; expected %q", thoughts, expected.Thoughts)
	}
	if stepOutput := strings.Join(ListItemTexts(state, event.StepOutput), ""); stepOutput != expected.Output {
		t.Errorf("the step output is %q; expected %q", stepOutput, expected.Output)
	}
	c.checkCalls(t, ListItems(state, event.ToolCall))
	for _, check := range expected.RequestContains {
		if check.Request >= len(requests) || !strings.Contains(requests[check.Request].Body, check.Text) {
			t.Errorf("request %d of %d does not contain %s", check.Request, len(requests), check.Text)
		}
	}
	for _, check := range expected.RequestOmits {
		if check.Request >= len(requests) || strings.Contains(requests[check.Request].Body, check.Text) {
			t.Errorf("request %d of %d is missing or contains %s", check.Request, len(requests), check.Text)
		}
	}
}

func (c Case) checkCalls(t testing.TB, calls []*fold.Item) {
	t.Helper()
	if c.Expect.ToolCalls != nil && len(calls) != len(c.Expect.ToolCalls) {
		t.Fatalf("there are %d calls; expected %d", len(calls), len(c.Expect.ToolCalls))
	}
	for i, expected := range c.Expect.ToolCalls {
		var input any
		tool := calls[i].Tool
		_ = json.Unmarshal([]byte(tool.Input), &input, jsonutil.Lenient) // On an error, input stays nil, which differs from any expected input.
		if tool.Name != expected.Name || (tool.Status == event.ToolSucceeded) != expected.OK || expected.Input != nil && !reflect.DeepEqual(input, expected.Input) {
			t.Errorf("call %d is %+v; expected %+v", i, *tool, expected)
		}
	}
}

// ListItems returns a run's items of one category, without those that were discarded.
func ListItems(state *fold.State, category event.Category) []*fold.Item {
	return slices.DeleteFunc(state.Items(), func(item *fold.Item) bool {
		return item.Category != category || item.Status == fold.ItemDiscarded
	})
}

// ListItemTexts returns the texts of ListItems.
func ListItemTexts(state *fold.State, category event.Category) []string {
	var texts []string
	for _, item := range ListItems(state, category) {
		texts = append(texts, item.Text)
	}
	return texts
}
