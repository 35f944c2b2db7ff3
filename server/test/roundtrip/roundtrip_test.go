package roundtrip

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const (
	seedCount = 6
	// maxPageAllocation bounds the bytes that the server allocates while it renders one page.
	maxPageAllocation = 256 << 20
)

func TestRandomEventsAreReadBackIntact(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	kinds := map[event.Kind]bool{}
	for seed := range uint64(seedCount) {
		random := rand.New(rand.NewPCG(seed, 14))
		// Seed 0 is long enough that reads use the stored projections instead of folding the whole log.
		eventCount := 1100
		if seed > 0 {
			eventCount = 20 + random.IntN(300)
		}
		events := generateEvents(random, eventCount)
		for i := range events {
			kinds[events[i].Kind()] = true
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			api := harness.NewAPI(t, node.URL, node.Token)
			runID, expected := api.OpenRun("Round trip"), buildModel(t, removeDuplicates(events))
			subscribed := make(chan []event.Event, 1)
			go func() { subscribed <- collectEvents(t, api, runID) }()
			for batch := range slices.Chunk(events, 10+random.IntN(100)) {
				if response := postEvents(t, api, runID, batch...); response.Status != http.StatusOK {
					t.Errorf("append returned %d: %s", response.Status, response.Body)
				}
			}
			expected.assertLog(t, "subscription", <-subscribed)
			checkQuery(t, api, runID, expected)
			checkSnapshot(t, api, runID, expected)
			checkExport(t, api, runID, expected)
			checkPage(t, api, runID)
		})
	}
	if len(kinds) != 14 {
		t.Errorf("the generator produced the kinds %v, expected all 14", kinds)
	}
}

func postEvents(t *testing.T, api *harness.API, runID string, events ...event.Event) harness.Response {
	t.Helper()
	var body strings.Builder
	for _, e := range events {
		body.WriteString(encodeEvent(t, e) + "\n")
	}
	return api.SendHTTP(http.MethodPost, "/api/runs/"+runID+"/events", body.String())
}

// collectEvents subscribes to the events after seq 1 until the run ends.
func collectEvents(t *testing.T, api *harness.API, runID string) (log []event.Event) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.DefaultTimeout)
	defer cancel()
	if err := api.Client.FollowEvents(ctx, runID, 1, func(events []event.Event) error {
		log = append(log, events...)
		return nil
	}, nil); err != nil {
		t.Errorf("subscription failed: %v", err)
	}
	return log
}

func checkQuery(t *testing.T, api *harness.API, runID string, expected *model) {
	t.Helper()
	run := api.Do(`query($id: ID!) { run(id: $id) { output startedAt endedAt
		items(first: 500) { nodes { key text tool { wholeInput wholeOutput } } } } }`, harness.Variables{"id": runID}).Get("run")
	texts, inputs, outputs := map[string]string{}, map[string]string{}, map[string]string{}
	for _, item := range run.Get("items.nodes").Array() {
		key := strings.TrimPrefix(item.Get("key").Str, runID+"/")
		texts[key] = item.Get("text").Str
		if tool := item.Get("tool"); tool.IsObject() {
			inputs[key], outputs[key] = tool.Get("wholeInput").Str, tool.Get("wholeOutput").Str
		}
	}
	assertEqualTexts(t, "query", texts, expected.texts)
	assertEqualTexts(t, "query, tool input", inputs, expected.toolInputs)
	assertEqualTexts(t, "query, tool output", outputs, expected.toolOutputs)
	expected.assertAnswer(t, "query", run.Get("output").Str)
	if start, end := run.Get("startedAt").Time(), run.Get("endedAt").Time(); start.Before(event.MinTime) || end.Before(start) || end.After(time.Now()) {
		t.Errorf("the run spans %v to %v, expected an interval between MinTime and now", start, end)
	}
}

func getSnapshot(t *testing.T, api *harness.API, runID string, window fold.Window) (snapshot fold.Snapshot) {
	t.Helper()
	result := api.Do(`query($id: ID!, $window: WindowInput) { run(id: $id) { snapshot(window: $window) } }`, harness.Variables{"id": runID, "window": window})
	if err := json.Unmarshal([]byte(result.Get("run.snapshot").Raw), &snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func checkSnapshot(t *testing.T, api *harness.API, runID string, expected *model) {
	t.Helper()
	var window fold.Window
	for key := range expected.texts {
		window.Keys = append(window.Keys, key)
	}
	snapshot, texts := getSnapshot(t, api, runID, window), map[string]string{}
	for _, item := range snapshot.Items {
		texts[item.Key] = item.Text
	}
	assertEqualTexts(t, "snapshot", texts, expected.texts)
	expected.assertAnswer(t, "snapshot", snapshot.Run.Output)
}

func checkExport(t *testing.T, api *harness.API, runID string, expected *model) {
	t.Helper()
	var log []event.Event
	for line := range strings.Lines(api.SendHTTP(http.MethodGet, "/api/runs/"+runID+"/export", "").Body) {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		if e.Seq > 1 {
			log = append(log, e)
		}
	}
	actual := expected.assertLog(t, "export", log)
	assertEqualTexts(t, "export, tool input", actual.toolInputs, expected.toolInputs)
	assertEqualTexts(t, "export, tool output", actual.toolOutputs, expected.toolOutputs)
}

var allocationMetric = regexp.MustCompile(`(?m)^go_memstats_alloc_bytes_total (\S+)$`)

func getAllocatedBytes(t *testing.T, api *harness.API) float64 {
	t.Helper()
	match := allocationMetric.FindStringSubmatch(api.SendHTTP(http.MethodGet, "/metrics", "").Body)
	if match == nil {
		t.Fatal("/metrics has no go_memstats_alloc_bytes_total")
	}
	total, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return total
}

func checkPage(t *testing.T, api *harness.API, runID string) {
	t.Helper()
	path, before := api.RunPath(runID), getAllocatedBytes(t, api)
	page := api.SendHTTP(http.MethodGet, path, "")
	allocated := getAllocatedBytes(t, api) - before
	t.Logf("the page has %d bytes and allocated %.0f MiB", len(page.Body), allocated/(1<<20))
	if page.Status != http.StatusOK || !strings.Contains(page.Body, `class="waterfall"`) || allocated > maxPageAllocation {
		t.Errorf("the page has status %d and allocated %.0f bytes; expected 200, a waterfall and at most %d", page.Status, allocated, maxPageAllocation)
	}
}
