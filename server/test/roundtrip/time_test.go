package roundtrip

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/test/harness"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func makeDetail(index int, at time.Time) event.Event {
	return event.Event{At: at, Detail: &event.Detail{
		Actor: event.Actor{Role: "writer"}, Category: event.Thought, StepID: "draft", ItemID: strconv.Itoa(index), Delta: "text", Done: true,
	}}
}

func TestOutOfRangeTimesAreRefused(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	runID := node.OpenRun("Times")
	const message = "must be between 2000-01-01 and 24 hours after the current time"
	for _, year := range []int{1601, 2570, 9999} {
		e := makeDetail(0, time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		if response := postEvents(t, node.API, runID, e); response.Status != http.StatusBadRequest || !strings.Contains(response.Body, message) {
			t.Errorf("year %d: NDJSON returned %d: %s", year, response.Status, response.Body)
		}
		for mutation, variables := range map[string]harness.Variables{
			`mutation($at: Time) { openRun(input: {title: "Times", at: $at}) { id } }`:                              {"at": e.At},
			`mutation($id: ID!, $events: [EventInput!]!) { appendEvents(runId: $id, events: $events) { lastSeq } }`: {"id": runID, "events": []event.Event{e}},
		} {
			if _, err := node.TryOperation(mutation, variables); !apperror.HasCode(err, errorcode.Invalid) || !strings.Contains(err.Error(), message) {
				t.Errorf("year %d: %s returned %v", year, mutation, err)
			}
		}
	}
}

func TestBackfilledRunKeepsItsDurationAndSeeksByTime(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	runID, start := node.OpenRun("Backfill"), time.Now().Add(-10*time.Minute).Truncate(time.Second)
	// An interval of 50 ms gives enough events for seeks to start from checkpoints.
	const interval, duration = 50 * time.Millisecond, 61 * time.Second
	var events []event.Event
	for i := range int(duration/interval) + 1 {
		events = append(events, makeDetail(i, start.Add(time.Duration(i)*interval)))
	}
	node.Append(runID, append(events, makeDetail(len(events), time.Now().Add(time.Hour)))...)
	node.FinishRun(runID)

	exported := node.RunCLI("export", runID).Stdout
	importCommand := node.NewCommand("ingest", "--json")
	importCommand.Stdin = strings.NewReader(exported)
	harness.StartProcess(t, importCommand).RequireSuccess()
	runIDs := node.Do(`{ runs(first: 5) { nodes { id } } }`, nil).Get("runs.nodes.#.id").Array()
	if len(runIDs) != 2 {
		t.Fatalf("there are %d runs, expected the original and its import", len(runIDs))
	}
	for _, id := range runIDs {
		if run := getSnapshot(t, node.API, id.Str, fold.Window{}).Run; !run.StartedAt.Equal(start) || run.Elapsed(time.Now()) != duration {
			t.Errorf("the run spans %v to %v, expected %v from %v", run.StartedAt, run.EndedAt, duration, start)
		}
	}
	for _, index := range []int{0, 1, 247, 248, 249, 600, len(events) - 2} {
		if seq := getSnapshot(t, node.API, runID, fold.Window{AtTime: events[index].At}).Run.Seq; seq != index+2 {
			t.Errorf("seeking to event %d gave seq %d, expected %d", index, seq, index+2)
		}
	}
}
