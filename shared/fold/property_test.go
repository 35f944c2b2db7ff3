package fold_test

import (
	"encoding/json/v2"
	"math/rand/v2"
	"slices"
	"testing"

	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// forEachLog calls check with random logs, numbered as a commit numbers them. Half of them end.
func forEachLog(t *testing.T, check func(seed uint64, random *rand.Rand, log []event.Event)) {
	t.Helper()
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		log := eventtest.GenerateEvents(random, 1+random.IntN(150))
		if seed%2 == 0 {
			status := []event.RunStatus{event.Succeeded, event.Failed, event.Cancelled}[seed%3]
			log = append(log, event.Event{At: log[len(log)-1].At, Status: &event.StatusChange{Status: status}})
		}
		firstSeqs := map[string]int{}
		for i := range log {
			log[i].Seq = i + 1
			if d := log[i].Detail; d != nil {
				if firstSeqs[d.ItemKey()] == 0 {
					firstSeqs[d.ItemKey()] = i + 1
				}
				d.FirstSeq = firstSeqs[d.ItemKey()]
			}
		}
		check(seed, random, log)
	}
}

func foldEvents(events ...event.Event) *fold.State {
	state := fold.New("run")
	state.Fold(events...)
	return state
}

func encodeJSON[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value, jsonutil.Lenient)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func takeSnapshot(state *fold.State) fold.Snapshot {
	return fold.Snapshot{Run: state.Run, Items: state.Items()}
}

func TestFoldResumedFromSnapshotsEqualsFullFold(t *testing.T) {
	forEachLog(t, func(seed uint64, random *rand.Rand, log []event.Event) {
		state := fold.New("run")
		for start := 0; start < len(log); {
			end := min(len(log), start+1+random.IntN(30))
			// A part may repeat events, as a reconnecting client's does.
			state.Fold(log[max(0, start-random.IntN(3)):end]...)
			start = end
			if random.IntN(2) == 0 {
				var stored fold.Snapshot
				if err := json.Unmarshal([]byte(encodeJSON(t, takeSnapshot(state))), &stored, jsonutil.Lenient); err != nil {
					t.Fatal(err)
				}
				state = fold.Resume(stored.Run, stored.Items...)
			}
		}
		if actual, expected := encodeJSON(t, takeSnapshot(state)), encodeJSON(t, takeSnapshot(foldEvents(log...))); actual != expected {
			t.Fatalf("seed %d:\n got %s\nexpected %s", seed, actual, expected)
		}
	})
}

func TestWindowFoldEqualsFullFold(t *testing.T) {
	forEachLog(t, func(seed uint64, random *rand.Rand, log []event.Event) {
		splitIndex := random.IntN(len(log))
		before, fullState := foldEvents(log[:splitIndex]...), foldEvents(log...)
		window := slices.DeleteFunc(before.Items(), func(*fold.Item) bool { return random.IntN(2) == 0 })
		state := fold.Resume(before.Run, window...)
		state.Fold(log[splitIndex:]...)

		expected := takeSnapshot(fullState)
		expected.Items = slices.DeleteFunc(expected.Items, func(item *fold.Item) bool {
			return item.FirstSeq <= splitIndex && !slices.ContainsFunc(window, func(loaded *fold.Item) bool { return loaded.Key == item.Key })
		})
		if actual := takeSnapshot(state); encodeJSON(t, actual.Run) != encodeJSON(t, expected.Run) || len(actual.Items)+len(expected.Items) > 0 && encodeJSON(t, actual) != encodeJSON(t, expected) {
			t.Fatalf("seed %d:\n got %s\nexpected %s", seed, encodeJSON(t, actual), encodeJSON(t, expected))
		}
	})
}

func TestChangesRebuildTextsAndReturnedValuesAreImmutable(t *testing.T) {
	forEachLog(t, func(seed uint64, random *rand.Rand, log []event.Event) {
		state, texts := fold.New("run"), map[string]string{}
		for part := range slices.Chunk(log, 10+random.IntN(20)) {
			old := takeSnapshot(state)
			encodedBefore := encodeJSON(t, old)
			for _, change := range state.Fold(part...) {
				text, replace := change.Text()
				if !replace {
					text = texts[change.Item.Key] + text
				}
				texts[change.Item.Key] = text
			}
			if encodeJSON(t, old) != encodedBefore {
				t.Fatalf("seed %d: a fold changed a value that it had returned", seed)
			}
		}
		for _, item := range state.Items() {
			if text, sent := texts[item.Key]; !sent || text != item.Text {
				t.Fatalf("seed %d: %s was rebuilt as %q, expected %q", seed, item.Key, text, item.Text)
			}
		}
	})
}

func TestFinalStatusEndsAllWork(t *testing.T) {
	forEachLog(t, func(seed uint64, _ *rand.Rand, log []event.Event) {
		state := foldEvents(log...)
		run := state.Run
		if len(run.BuildTree()) != len(run.Members) {
			t.Fatalf("seed %d: the tree has %d of %d members", seed, len(run.BuildTree()), len(run.Members))
		}
		isActive := slices.ContainsFunc(state.Items(), func(it *fold.Item) bool {
			return it.Status == fold.ItemStreaming || it.Tool != nil && it.Tool.Status == event.ToolCalling
		}) || slices.ContainsFunc(run.Members, func(m *fold.Member) bool {
			return m.Status == event.MemberWorking || m.Status == event.MemberWaiting
		}) || slices.ContainsFunc(run.Tasks, func(task *fold.Task) bool { return task.Status == event.TaskRunning }) ||
			slices.ContainsFunc(run.Steps, func(step *fold.Step) bool { return !step.Ended() }) || len(run.PendingApprovals()) > 0
		if run.Status.Ended() && isActive {
			t.Fatalf("seed %d: %s", seed, encodeJSON(t, takeSnapshot(state)))
		}
	})
}
