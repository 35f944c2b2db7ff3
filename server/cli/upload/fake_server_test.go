package upload

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"squadwatch/server/cli/client"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// A fakeServer implements the operations that an upload uses as an in-memory
// http.RoundTripper, so that tests run on the fake clock of testing/synctest.
type fakeServer struct {
	t *testing.T

	mu   sync.Mutex
	runs []*fakeRun
	// failureStatus, if not zero, is the HTTP status of every response.
	failureStatus int
	// dropNextAck makes the next append return 503 after its events are recorded.
	dropNextAck bool
}

type fakeRun struct {
	Run
	key     string
	events  []event.Event
	deleted bool
}

type jsonObject = map[string]any

// newFakeServer installs a server as the transport of http.DefaultClient until t ends.
func newFakeServer(t *testing.T) (*fakeServer, *client.Client) {
	s := &fakeServer{t: t}
	previous := http.DefaultClient.Transport
	http.DefaultClient.Transport = s
	t.Cleanup(func() { http.DefaultClient.Transport = previous })
	return s, client.New("http://server.invalid", "token")
}

func (s *fakeServer) withLock(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *fakeServer) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status, response := s.failureStatus, jsonObject{}
	switch {
	case status != 0:
	case request.URL.Path == "/graphql":
		status, response = http.StatusOK, s.serveGraphQL(body)
	default:
		status, response = s.serveAppend(s.findRun(strings.Split(request.URL.Path, "/")[3]), body)
	}
	recorder := httptest.NewRecorder()
	recorder.WriteHeader(status)
	err = jsonutil.WriteLine(recorder, response)
	return recorder.Result(), err
}

func makeErrorResponse(code errorcode.Code) jsonObject {
	return jsonObject{"errors": []jsonObject{{"message": string(code), "extensions": jsonObject{"code": code}}}}
}

func (s *fakeServer) decodeJSON(data []byte, target any) {
	if err := json.Unmarshal(data, target, jsonutil.Lenient); err != nil {
		s.t.Errorf("invalid request %s: %v", data, err)
	}
}

func (s *fakeServer) findRun(id string) *fakeRun {
	return s.runs[slices.IndexFunc(s.runs, func(run *fakeRun) bool { return run.ID == id })]
}

func (s *fakeServer) serveLastSeqs(body []byte) jsonObject {
	var operation struct{ Variables map[string]string }
	s.decodeJSON(body, &operation)
	data := jsonObject{}
	for alias, id := range operation.Variables {
		if data[alias] = nil; !s.findRun(id).deleted {
			data[alias] = s.findRun(id).Run
		}
	}
	return jsonObject{"data": data}
}

func (s *fakeServer) serveGraphQL(body []byte) jsonObject {
	if bytes.Contains(body, []byte("query LastSeqs")) {
		return s.serveLastSeqs(body)
	}
	var operation struct {
		Variables struct {
			Input *openRunInput
			ID    string
			After int
		}
	}
	s.decodeJSON(body, &operation)
	if input := operation.Variables.Input; input != nil {
		return s.serveOpenRun(input)
	}
	run := s.findRun(operation.Variables.ID)
	if run.deleted {
		return jsonObject{"data": jsonObject{"run": nil}}
	}
	var page []jsonObject
	for _, e := range run.events[operation.Variables.After:] {
		page = append(page, jsonObject{"payload": e})
	}
	return jsonObject{"data": jsonObject{"run": jsonObject{"status": run.Status, "events": page}}}
}

func (s *fakeServer) serveOpenRun(input *openRunInput) jsonObject {
	var run *fakeRun
	for _, candidate := range s.runs {
		if candidate.key == input.Key {
			run = candidate
		}
	}
	if run != nil && run.deleted && input.UnlessDeleted {
		return makeErrorResponse(errorcode.Deleted)
	}
	if run == nil || run.deleted {
		id := strconv.Itoa(len(s.runs))
		run = &fakeRun{key: input.Key, Run: Run{ID: id, SessionID: cmp.Or(input.SessionID, "session-"+id), Title: input.Title, Status: event.Running}}
		run.recordEvent(event.Event{Run: &input.Run})
		s.runs = append(s.runs, run)
	}
	return jsonObject{"data": jsonObject{"openRun": run.Run}}
}

func (s *fakeServer) serveAppend(run *fakeRun, body []byte) (status int, response jsonObject) {
	if run.deleted {
		return http.StatusNotFound, makeErrorResponse(errorcode.NotFound)
	}
	for line := range bytes.Lines(body) {
		var e event.Event
		s.decodeJSON(line, &e)
		switch {
		case e.Key != "" && slices.ContainsFunc(run.events, func(recorded event.Event) bool { return recorded.Key == e.Key }):
		case run.Status.Ended():
			return http.StatusConflict, makeErrorResponse(errorcode.Conflict)
		default:
			run.recordEvent(e)
		}
	}
	if s.dropNextAck {
		s.dropNextAck = false
		return http.StatusServiceUnavailable, nil
	}
	return http.StatusOK, nil
}

func (r *fakeRun) recordEvent(e event.Event) {
	r.LastSeq++
	e.Seq, r.Status = r.LastSeq, r.Status.ApplyEvent(&e)
	r.events = append(r.events, e)
}

// checkRuns compares each run that is not deleted, formatted as "STATUS: item text", with expected.
func (s *fakeServer) checkRuns(expected ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var actual []string
	for _, run := range s.runs {
		if run.deleted {
			continue
		}
		state := fold.New(run.ID)
		state.Fold(run.events...)
		summary := string(run.Status) + ":"
		for _, item := range state.Items() {
			summary += " " + item.Text
		}
		actual = append(actual, summary)
	}
	if !slices.Equal(actual, expected) {
		s.t.Errorf("runs are %q, expected %q", actual, expected)
	}
}
