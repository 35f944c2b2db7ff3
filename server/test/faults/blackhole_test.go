package faults

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/cli/client"
	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/test/harness"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const recoveryTimeout = 30 * time.Second

// appendText appends one detail event to the run, and returns the server's error.
func appendText(ctx context.Context, node *harness.Node, runID, text string) error {
	return node.Client.Do(ctx, `mutation($id: ID!, $events: [EventInput!]!) { appendEvents(runId: $id, events: $events) { lastSeq } }`,
		client.Variables{"id": runID, "events": []event.Event{eventlogtest.NewDelta("item", text)}}, nil)
}

func waitForHealth(t *testing.T, node *harness.Node, expectedStatus int, expectedText string) {
	t.Helper()
	harness.WaitUntil(t, "/healthz to report "+expectedText, func() bool {
		response := node.SendHTTP(http.MethodGet, "/healthz", "")
		return response.Status == expectedStatus && strings.Contains(response.Body, expectedText)
	})
}

func TestNodeRecoversFromStalledDatabaseConnections(t *testing.T) {
	t.Parallel()
	databaseURL := pgtest.URL(t)
	proxy := startProxy(t, databaseURL)
	node := harness.Start(t, harness.Options{DatabaseURL: proxy.url, Model: llmtest.New(t, appendMarkerModel)})
	runID := node.OpenRun("stalled connections")
	requireNoError(t, appendText(t.Context(), node, runID, "before"))
	observer, err := pgx.Connect(t.Context(), databaseURL)
	requireNoError(t, err)
	defer observer.Close(t.Context())

	proxy.stallOpenConnections()
	stalledAt := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), recoveryTimeout)
	defer cancel()
	appendResult := make(chan error, 1)
	go func() { appendResult <- appendText(ctx, node, runID, "during") }()
	waitForHealth(t, node, http.StatusServiceUnavailable, "does not answer")
	// An append that is still waiting for a pooled connection continues on a new one.
	if err := <-appendResult; err != nil && !apperror.HasCode(err, errorcode.Unavailable) {
		t.Fatalf("append error = %v, expected nil or UNAVAILABLE", err)
	}
	harness.WaitUntil(t, "an append to succeed", func() bool { return appendText(t.Context(), node, runID, "after") == nil })
	waitForHealth(t, node, http.StatusOK, "ok")
	harness.WaitUntil(t, "a renewed lease and a new LISTEN connection", func() (recovered bool) {
		requireNoError(t, observer.QueryRow(t.Context(), `select
			exists (select from nodes where expires_at > $1::timestamptz + interval '13 s') and
			exists (select from pg_stat_activity where datname = current_database() and query like 'listen squadwatch%' and backend_start > $1)`,
			stalledAt).Scan(&recovered))
		return recovered
	})
	if run := node.AwaitEnd(node.StartRun("solo", "tally")).Run; run.Status != event.Succeeded {
		t.Errorf("squad run status = %s, expected %s", run.Status, event.Succeeded)
	}
	elapsed := time.Since(stalledAt)
	t.Logf("recovered after %v", elapsed)
	if elapsed > recoveryTimeout {
		t.Errorf("recovery took %v, expected at most %v", elapsed, recoveryTimeout)
	}
	node.Process.AwaitOutput("database connections are stalled")
}

func TestSIGTERMStopsNodeWithoutDatabaseConnectivity(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, pgtest.URL(t))
	node := harness.Start(t, harness.Options{DatabaseURL: proxy.url})
	runID := node.OpenRun("no connectivity")
	proxy.stallNew.Store(true)
	go func() { _ = appendText(t.Context(), node, runID, "during") }()
	waitForHealth(t, node, http.StatusServiceUnavailable, "database")
	start := time.Now()
	node.Stop()
	elapsed := time.Since(start)
	t.Logf("stopped after %v", elapsed)
	if limit := 15 * time.Second; elapsed > limit {
		t.Errorf("shutdown took %v, expected at most %v", elapsed, limit)
	}
}

func openStore(t *testing.T, databaseURL string) *store.Store {
	logStore, err := store.Open(t.Context(), databaseURL)
	requireNoError(t, err)
	t.Cleanup(logStore.Close)
	return logStore
}

func TestStallDuringResultFailsQueryAndReleasesLocks(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, pgtest.URL(t))
	logStore := openStore(t, proxy.url)
	ctx, cancel := context.WithTimeout(t.Context(), recoveryTimeout)
	defer cancel()
	proxy.responseBudget.Store(1 << 20)
	_, err := logStore.DB.Pool.Exec(ctx, `select pg_advisory_lock(1); select repeat('x', 1024) from generate_series(1, 32768)`)
	if !apperror.HasCode(db.ClassifyError(err), errorcode.Unavailable) {
		t.Fatalf("query error = %v, expected UNAVAILABLE", err)
	}
	harness.WaitUntil(t, "the stalled backend's lock to be released", func() (acquired bool) {
		return logStore.DB.Pool.QueryRow(t.Context(), `select pg_try_advisory_lock(1)`).Scan(&acquired) == nil && acquired
	})
}

func TestLongQueryIsNotInterrupted(t *testing.T) {
	t.Parallel()
	logStore := openStore(t, pgtest.URL(t))
	// This is twice the time after which a stalled connection is closed.
	_, err := logStore.DB.Pool.Exec(t.Context(), `select pg_sleep(10)`)
	requireNoError(t, err)
	requireNoError(t, logStore.DB.CheckHealth(t.Context()))
}
