package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/cli/client"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const (
	producerCount, squadCount = 4, 3
	watchedRole               = "writer"
	// requestTimeout is how long a client waits for a node before it tries another.
	requestTimeout = 2 * time.Second
	retryDelay     = 50 * time.Millisecond
	// A testSecret is split across appends. All after its prefix and 8 more characters must be masked.
	testSecret = "ghp_" + "Zq8Lm2Xv" + secretTail
	secretTail = "R7tK4wN9bY3cF6hJ1sD5gP0aU8eW"
)

// A workload is the clients of a cluster.
type workload struct {
	*cluster
	// isStopping is set when no further run is to begin.
	isStopping  atomic.Bool
	clients     sync.WaitGroup
	resumeCount atomic.Int64

	mu      sync.Mutex
	history history
}

func (w *workload) startClients(ctx context.Context) {
	for i := range producerCount + squadCount {
		w.clients.Go(func() {
			c := &failoverClient{workload: w}
			for round := 0; !w.isStopping.Load() && ctx.Err() == nil; round++ {
				if name := fmt.Sprintf("client %d round %d", i, round); i < producerCount {
					c.reportRun(ctx, name)
				} else {
					c.runSquad(ctx, name)
				}
			}
		})
	}
}

// A failoverClient uses one node until a request fails, and also switches at random.
type failoverClient struct {
	*workload
	node *client.Client
}

// runOperation retries the operation on other nodes, and reports whether it succeeded.
func (c *failoverClient) runOperation(ctx context.Context, query string, vars client.Variables, out any) bool {
	for failed := false; ctx.Err() == nil; failed = true {
		if failed {
			sleepContext(ctx, retryDelay)
		}
		if failed || c.node == nil || rand.N(30) == 0 {
			c.node = c.pickClient()
		}
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		err := c.node.Do(attempt, query, vars, out)
		retry := attempt.Err() != nil || apperror.HasCode(err, errorcode.Unavailable)
		cancel()
		if err == nil {
			return true
		}
		if !retry {
			c.recordPermanentError(query, err)
			return false
		}
	}
	return false
}

func (w *workload) recordPermanentError(query string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.PermanentErrors = append(w.history.PermanentErrors, fmt.Sprintf("%s %s: %v", time.Now().Format(time.TimeOnly), query, err))
}

// startSubscribers adds a run to the history, and starts its readers.
func (w *workload) startSubscribers(ctx context.Context, run *runHistory) (readers *sync.WaitGroup) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Runs = append(w.history.Runs, run)
	readers, run.Texts = new(sync.WaitGroup), map[string]string{}
	readers.Go(func() { w.followEvents(ctx, run) })
	readers.Go(func() { w.followItems(ctx, client.Variables{"runId": run.ID}, run.Texts) })
	readers.Go(func() { (&failoverClient{workload: w}).takeSnapshots(ctx, run) })
	return readers
}

func (c *failoverClient) takeSnapshots(ctx context.Context, run *runHistory) {
	for ended := false; !ended; sleepContext(ctx, rand.N(time.Second)) {
		var result snapshotResult
		if !c.runOperation(ctx, snapshotQuery, client.Variables{"id": run.ID}, &result) || result.Run.Snapshot.Run == nil {
			return
		}
		run.Reloads, ended = append(run.Reloads, result.Run.Snapshot), result.Run.Snapshot.Run.Status.Ended()
	}
}

// reportRun reports one outside run.
func (c *failoverClient) reportRun(ctx context.Context, name string) {
	var opened struct{ OpenRun struct{ ID string } }
	if !c.runOperation(ctx, `mutation($name: String!) { openRun(input: {title: $name, key: $name}) { id } }`, client.Variables{"name": name}, &opened) {
		return
	}
	run := &runHistory{ID: opened.OpenRun.ID}
	c.clients.Go(c.startSubscribers(ctx, run).Wait)
	for _, events := range generateAppends() {
		var result struct{ AppendEvents struct{ LastSeq int } }
		if c.runOperation(ctx, `mutation($id: ID!, $events: [EventInput!]!) { appendEvents(runId: $id, events: $events) { lastSeq } }`,
			client.Variables{"id": run.ID, "events": events}, &result) {
			run.Acknowledged = append(run.Acknowledged, acknowledgement{events, result.AppendEvents.LastSeq})
		}
		sleepContext(ctx, rand.N(100*time.Millisecond))
	}
	c.runOperation(ctx, `mutation($id: ID!) { finishRun(runId: $id, status: SUCCEEDED) { id } }`, client.Variables{"id": run.ID}, nil)
}

// generateAppends returns a producer's appends. Two members write at once, and their
// starts, usage and stops are each sent twice, without keys.
func generateAppends() (appends [][]event.Event) {
	members := []event.Actor{{Role: watchedRole}, {Role: "analyst"}}
	keys := 0
	write := func(actor event.Actor, item, delta string, done bool) event.Event {
		keys++
		return event.Event{Key: strconv.Itoa(keys), Detail: &event.Detail{
			Actor: actor, Category: event.StepOutput, StepID: "work", ItemID: item, Delta: delta, Done: done,
		}}
	}
	twice := func(report func(event.Actor) event.Event) {
		both := []event.Event{report(members[0]), report(members[1])}
		appends = append(appends, both, both)
	}
	twice(func(a event.Actor) event.Event { return event.Event{Member: &event.Member{Actor: a}} })
	for item := range 4 {
		const pieces = 10
		for piece := range pieces {
			var events []event.Event
			for _, actor := range members {
				events = append(events, write(actor, strconv.Itoa(item), fmt.Sprintf("%d.%d 字🙂 ", item, piece), piece == pieces-1))
			}
			appends = append(appends, events)
		}
		twice(func(a event.Actor) event.Event {
			return event.Event{Usage: &event.Usage{Actor: a, CallID: strconv.Itoa(item), InputTokens: 10}}
		})
	}
	cut := 1 + rand.N(len(testSecret)-len(secretTail))
	for _, part := range []string{"the key is " + testSecret[:cut], testSecret[cut:] + " for now"} {
		appends = append(appends, []event.Event{write(members[0], "secret", part, false)})
	}
	twice(func(a event.Actor) event.Event {
		return event.Event{Stop: &event.Stop{Actor: a, Status: event.MemberDone}}
	})
	return appends
}

func (c *failoverClient) runSquad(ctx context.Context, name string) {
	var started struct{ StartRun struct{ ID string } }
	if c.runOperation(ctx, `mutation($task: String!) { startRun(input: {task: $task, squad: "solo"}) { id } }`, client.Variables{"task": name}, &started) {
		c.startSubscribers(ctx, &runHistory{ID: started.StartRun.ID, Squad: true}).Wait()
	}
}

const (
	markerFile  = "tally.txt"
	markerCount = 6
	finalAnswer = "The tally is complete."
)

func formatMarker(turn int) string { return fmt.Sprintf("<%d>", turn) }

// appendMarkerModel adds one mark to a file in each turn, with a call that would add it
// again if it were repeated. It also echoes the API key that it was called with.
func appendMarkerModel(request llmtest.Request) llmtest.Reply {
	reply := llmtest.Reply{Thinking: strings.Repeat("Counting on. ", 8) + llmtest.APIKey, ChunkDelay: 20 * time.Millisecond}
	switch turn := request.TurnIndex(); {
	case turn == 0:
		reply.Calls = []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": markerFile, "content": "END"})}
	case turn <= markerCount:
		reply.Calls = []llmtest.Call{llmtest.NewCall("edit_file", llmtest.Args{"path": markerFile, "old_text": "END", "new_text": formatMarker(turn) + "END"})}
	default:
		reply.Text = finalAnswer
	}
	return reply
}
