package ingest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"squadwatch/server/api/auth"
	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
)

func BenchmarkEvents(b *testing.B) {
	rec := eventlogtest.New(b).Recorder
	ctx := auth.WithPrincipal(b.Context(), &auth.Principal{Access: auth.Report, Project: store.DefaultProject})
	const eventsPerRequest = 50
	body := strings.Repeat(`{"detail":{"category":"AGENT_THOUGHT","role":"writer","stepId":"draft","itemId":"t1","delta":"a few more words "}}`+"\n", eventsPerRequest)
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(requests *testing.PB) {
		run, err := rec.Open(b.Context(), store.NewRun{Scope: store.Unrestricted, Kind: store.KindExternal}, event.Run{Title: "Load"}, nil)
		if err != nil {
			b.Error(err)
			return
		}
		for requests.Next() {
			request, response := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
			request.SetPathValue("run", run.ID)
			if NewEventsHandler(rec).ServeHTTP(response, request); response.Code != http.StatusOK {
				b.Errorf("status %d, expected 200: %s", response.Code, response.Body)
			}
		}
	})
	b.ReportMetric(float64(eventsPerRequest*b.N)/b.Elapsed().Seconds(), "events/s")
}
