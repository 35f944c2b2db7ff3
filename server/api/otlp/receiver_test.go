package otlp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"squadwatch/server/api/auth"
	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
)

func postExport(t testing.TB, handler http.Handler, target, body string) {
	t.Helper()
	ctx := auth.WithPrincipal(t.Context(), &auth.Principal{Access: auth.Report, Project: "default"})
	request, response := httptest.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(body)), httptest.NewRecorder()
	if handler.ServeHTTP(response, request); response.Code != http.StatusOK {
		t.Errorf("got %d %s", response.Code, response.Body)
	}
}

func TestIncompleteTraceIsInterruptedAndResumes(t *testing.T) {
	log := eventlogtest.New(t)
	s, rec, secret := log.Store, log.Recorder, eventlogtest.Secret
	traces, key := NewReceiver(s, rec), traceKey{Project: "default", ID: strings.Repeat("ab", 16)}
	file, err := os.ReadFile("../../adapter/otlp/testdata/otel/bridge.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	// The root span's parent belongs to a service that exports to another collector.
	spans := strings.Split(strings.NewReplacer("Ask a scout.", secret,
		`"spanId":"0000000000000001"`, `"spanId":"0000000000000001","parentSpanId":"00000000000000ff"`).Replace(string(file)), "\n")
	send := func(spans []string) *store.Run {
		t.Helper()
		for _, span := range spans {
			postExport(t, traces, "/", span)
		}
		stored, err := traces.store.listSpans(t.Context(), key, true)
		if err != nil || len(stored) == 0 || strings.Contains(fmt.Sprintf("%s", stored), secret) {
			t.Errorf("stored %s: %v", stored, err)
		}
		postExport(t, traces, "/?end="+key.ID, "{}")
		runs, err := s.ListRuns(t.Context(), store.Unrestricted, store.RunFilter{}, pagination.Page{First: 2})
		if err != nil || len(runs.Nodes) != 1 {
			t.Fatalf("%d runs: %v", len(runs.Nodes), err)
		}
		return runs.Nodes[0]
	}
	if run := send(spans[:1]); run.Status != event.Interrupted || run.Thoughts != 1 || run.Task != "When does the bridge open?" {
		t.Errorf("with one span: %+v", run.Run)
	}
	if run := send(spans[1:6]); run.Status != event.Succeeded || run.Thoughts != 1 || run.Usage.InputTokens != 100 {
		t.Errorf("with all spans: %+v", run.Run)
	}
	if stored, err := traces.store.listSpans(t.Context(), key, true); err != nil || len(stored) > 0 {
		t.Errorf("%d spans remain, expected 0: %v", len(stored), err)
	}
}
