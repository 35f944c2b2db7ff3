package store_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/search"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
	"squadwatch/shared/fold"
	"squadwatch/shared/searchtext"
)

// disablePacking makes log's later runs start unpacked, as those of migration 6 are.
func disablePacking(t *testing.T, log *eventlogtest.Log) {
	eventlogtest.Must(log.Store.DB.Pool.Exec(t.Context(),
		`alter table runs alter is_packed set default false; alter table run_states alter is_packed set default false`))(t)
}

func checkPacked(t *testing.T, log *eventlogtest.Log, runID string, expected bool) {
	t.Helper()
	requireTrue(t, log, `select is_packed = $2 and exists (select from packed_commits where run_id = id) = $2
		and not ($2 and exists (select from items where run_id = id)) from runs where id = $1`, runID, expected)
}

func TestWindowsAndSearchesEqualTheFoldWhileARunIsUnpacked(t *testing.T) {
	t.Parallel()
	log, ctx, random := eventlogtest.New(t), t.Context(), rand.New(rand.NewPCG(5, 3))
	runID := log.OpenRun()
	for commitIndex, part := range slices.Collect(slices.Chunk(eventtest.GenerateEvents(random, 45*12), 12)) {
		log.Append(runID, part...)
		checkPacked(t, log, runID, commitIndex < 31)
		state := log.FoldRun(runID)
		items := state.Items()
		text := "absent"
		if len(items) > 0 {
			text = cmp.Or(event.TruncateEnd(items[random.IntN(len(items))].Text, 6), text)
		}
		query := eventlogtest.Must(search.ParseQuery(text))(t)
		for _, window := range []fold.Window{{Last: 500}, {Last: 500, Failed: true}, {Last: 500, Search: text}}[:1+random.IntN(3)] {
			expected := slices.DeleteFunc(slices.Clone(items), func(item *fold.Item) bool {
				_, isTask := item.TaskID()
				if window.Search != "" {
					return !query.Matches(searchtext.ListItemTexts(item)) || state.Run.FindMember(item.Member) == nil
				}
				return isTask || window.Failed && item.Status != fold.ItemError
			})
			actual := eventlogtest.Must(log.Store.GetSnapshot(ctx, store.Unrestricted, runID, window))(t)
			checkEqualJSON(t, fmt.Sprintf("window %+v after commit %d", window, commitIndex), actual, &fold.Snapshot{Run: state.Run, Items: expected})
		}
	}
}

func TestKeysItemsAndRedactorStatesSurviveUnpacking(t *testing.T) {
	t.Parallel()
	for name, filler := range map[string][][]event.Event{
		"by commit count": slices.Repeat([][]event.Event{{eventlogtest.NewDelta("filler", "x")}}, 32),
		"by size":         {slices.Repeat([]event.Event{eventlogtest.NewDelta("filler", strings.Repeat("text ", 1000))}, 1000)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := eventlogtest.New(t)
			runID, first := log.OpenRun(), eventlogtest.NewDelta("item", "key "+eventlogtest.Secret[:5])
			first.Key = "first"
			lastSeq := log.Append(runID, first)
			if seq := log.Append(runID, first); seq != lastSeq {
				t.Errorf("a duplicate in a packed run advanced the seq from %d to %d", lastSeq, seq)
			}
			log.Append(runID, eventlogtest.NewDelta("item", eventlogtest.Secret[5:20]))
			checkPacked(t, log, runID, true)
			for _, events := range filler {
				lastSeq = log.Append(runID, events...)
			}
			checkPacked(t, log, runID, false)
			if seq := log.Append(runID, first); seq != lastSeq {
				t.Errorf("a duplicate in an unpacked run advanced the seq from %d to %d", lastSeq, seq)
			}
			log.Append(runID, eventlogtest.NewDelta("item", eventlogtest.Secret[20:]+" end"))
			items := log.FoldRun(runID).Items()
			if text := items[0].Text; len(items) != 2 || !strings.HasSuffix(text, " end") || strings.Contains(text, "horse") || strings.Contains(text, "battery") {
				t.Errorf("the run has %d items, the first with text %q; expected 2, and the secret redacted", len(items), text)
			}
		})
	}
}

func TestCheckpointBytesAreLinearInTheStepCount(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	disablePacking(t, log)
	measureCheckpoints := func(stepCount int) (byteCount int) {
		runID := log.OpenRun()
		var events []event.Event
		for i := range stepCount {
			actor, stepID := event.Actor{Role: "writer"}, fmt.Sprint("step", i)
			events = append(events, event.Event{Phase: &event.Phase{Actor: actor, StepID: stepID, Name: event.StepCompleted}})
			events = append(events, slices.Repeat([]event.Event{eventlogtest.NewDelta("item", "x")}, 4)...)
		}
		for part := range slices.Chunk(events, 1000) {
			log.Append(runID, part...)
		}
		requireNoError(t, log.Store.Projector.ProjectAll(t.Context()))
		requireNoError(t, log.Store.DB.Pool.QueryRow(t.Context(), `select sum(octet_length(state)) from run_checkpoints where run_id = $1`, runID).Scan(&byteCount))
		return byteCount
	}
	if small, large := measureCheckpoints(300), measureCheckpoints(3000); large > 20*small {
		t.Errorf("10 times the steps took %d checkpoint bytes against %d, expected at most 20 times", large, small)
	}
}
