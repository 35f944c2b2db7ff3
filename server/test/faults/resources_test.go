package faults

import (
	"context"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"squadwatch/server/cli/client"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func readMetric(t *testing.T, node *harness.Node, name string) int {
	t.Helper()
	page := node.SendHTTP(http.MethodGet, "/metrics", "").Body
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(page)
	if match == nil {
		t.Fatalf("no metric %s in:\n%.500s", name, page)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return int(value)
}

func countGoroutines(t *testing.T, node *harness.Node) int {
	return readMetric(t, node, "go_goroutines")
}

// awaitIdle waits until a node whose clients have left has about the goroutines it began with.
func awaitIdle(t *testing.T, node *harness.Node, idle int) {
	t.Helper()
	const slack = 15 // The job queue's leader runs maintenance.
	harness.WaitUntil(t, "subscriptions and their goroutines to end", func() bool {
		http.DefaultClient.CloseIdleConnections()
		return readMetric(t, node, "squadwatch_subscribers") == 0 && countGoroutines(t, node) <= idle+slack
	})
}

// stallReaders subscribes in each way there is, and stops reading at the first
// message. It returns how many readers it started; each signals when it stops.
func stallReaders(ctx context.Context, node *harness.Node, runID string, stopped chan<- struct{}) (started int) {
	vars := client.Variables{"runId": runID}
	stall := func(message) error {
		stopped <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}
	for _, query := range []string{eventsQuery, itemsQuery} {
		go func() { _ = followSocket(ctx, node.URL+"/graphql", node.Token, query, vars, stall) }()
		go func() {
			_ = client.Subscription[message]{Query: query, Vars: func() client.Variables { return vars }, OnMessage: stall}.Follow(ctx, node.Client)
		}()
		started += 2
	}
	return started
}

func TestStalledReadersUseBoundedMemoryAndDoNotDelayOthers(t *testing.T) {
	t.Parallel()
	const items, itemBytes = 128, 512 << 10
	node := harness.Start(t, harness.Options{Env: []string{"GOGC=50"}})
	idle, runID := countGoroutines(t, node), node.OpenRun("a flood")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	stopped, readers := make(chan struct{}, 8), 0
	addReaders := func() {
		for range stallReaders(ctx, node, runID, stopped) {
			harness.ReceiveValue(t, "a reader's first message", stopped)
			readers++
		}
	}
	addReaders()

	finished := make(chan struct{}, items)
	go func() {
		_ = node.Client.FollowEvents(ctx, runID, 0, func(events []event.Event) error {
			for _, e := range events {
				if e.Detail != nil && e.Detail.Done {
					finished <- struct{}{}
				}
			}
			return nil
		}, nil)
	}()
	text := strings.Repeat("flood ", itemBytes/6)
	for i := range items {
		node.Append(runID, event.Event{Detail: &event.Detail{
			Actor: event.Actor{Role: watchedRole}, Category: event.StepOutput, StepID: "flood", ItemID: strconv.Itoa(i), Delta: text, Done: true,
		}})
		harness.ReceiveValue(t, "the prompt reader to keep up", finished)
	}
	addReaders() // These have the whole run to catch up on.

	// Memory counts only while the late readers are connected; the server eventually disconnects them.
	const sent = items * itemBytes
	least := math.MaxInt
	for least >= sent { // Together they must cost less than one copy of the run.
		heap := readMetric(t, node, "go_memstats_heap_alloc_bytes")
		if readMetric(t, node, "squadwatch_subscribers") <= readers/2 {
			t.Fatalf("%d stalled readers held %d MiB of a run of %d MiB", readers, least>>20, sent>>20)
		}
		least = min(least, heap)
		time.Sleep(retryDelay)
	}
	t.Logf("%d stalled readers on a run of %d MiB: %d MiB of heap", readers, sent>>20, least>>20)
	hangUp()
	awaitIdle(t, node, idle)
}
