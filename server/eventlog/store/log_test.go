package store_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

func checkEqualJSON[T any](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if actual, expected := eventlogtest.Must(json.Marshal(actual, jsonutil.Lenient))(t), eventlogtest.Must(json.Marshal(expected, jsonutil.Lenient))(t); string(actual) != string(expected) {
		t.Fatalf("%s:\n  actual %.2000s\nexpected %.2000s", description, actual, expected)
	}
}

func TestEverySnapshotEqualsFoldAtAnyProjectionLag(t *testing.T) {
	t.Parallel()
	log, ctx, random := eventlogtest.New(t), t.Context(), rand.New(rand.NewPCG(1, 3))
	run := log.OpenRun()
	for part := range slices.Chunk(append(eventtest.GenerateEvents(random, 1200), eventlogtest.NewSuccessEvent()), 25) {
		last := log.Append(run, part...)
		if random.IntN(2) == 0 {
			if err := log.Store.Projector.ProjectAll(ctx); err != nil {
				t.Fatal(err)
			}
		}
		events := log.ReadEvents(run)
		for _, seq := range []int{last, 1 + random.IntN(last)} {
			expected := fold.New(run)
			expected.Fold(events[:seq]...)
			actual := eventlogtest.Must(log.Store.GetRunAt(ctx, run, seq))(t)
			checkEqualJSON(t, fmt.Sprint("the run at ", seq), actual.Run, expected.Run)

			since := random.IntN(seq)
			var items []*fold.Item
			for page, hasNextPage := (pagination.Page{First: 100}), true; hasNextPage; {
				list := eventlogtest.Must(log.Store.ListChangedItems(ctx, store.Unrestricted, actual.Run, store.ItemFilter{}, since, page))(t)
				items, page.After, hasNextPage = append(items, list.Nodes...), list.EndCursor, list.HasNextPage
			}
			changed := slices.DeleteFunc(expected.Items(), func(item *fold.Item) bool { return item.LastSeq <= since })
			checkEqualJSON(t, fmt.Sprint("items changed in ", since, "…", seq), append([]*fold.Item{}, items...), append([]*fold.Item{}, changed...))
		}
	}
}

func TestWindowContainsNewestItemsPerMemberAtTimestamp(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := eventlogtest.Must(log.Recorder.Open(t.Context(), store.NewRun{Scope: store.Unrestricted, Kind: store.KindExternal, At: eventtest.StartTime}, event.Run{}, nil))(t).ID
	log.Append(run, eventtest.GenerateEvents(rand.New(rand.NewPCG(2, 3)), 3000)...)
	events := log.ReadEvents(run)
	timestamp := events[1700].At
	expected := fold.New(run)
	expected.Fold(events[:slices.IndexFunc(events, func(e event.Event) bool { return e.At.After(timestamp) })]...)
	items := slices.DeleteFunc(expected.Items(), func(item *fold.Item) bool {
		_, isTask := item.TaskID()
		return item.Member != "analyst" || isTask
	})
	actual := eventlogtest.Must(log.Store.GetSnapshot(t.Context(), store.Unrestricted, run, fold.Window{AtTime: timestamp, Last: 7, Members: []string{"analyst"}}))(t)
	checkEqualJSON(t, "the window", actual, &fold.Snapshot{Run: expected.Run, Items: items[len(items)-7:], MembersWithEarlierItems: []string{"analyst"}})
}

func TestConcurrentRetriesFromTwoNodesCauseNoGapsOrDuplicates(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	nodes, runs := []*eventlogtest.Log{log, log.OpenPeer()}, []string{log.OpenRun(), log.OpenRun(), log.OpenRun()}
	var producers sync.WaitGroup
	for producer := range 12 {
		producers.Go(func() {
			for i := range 30 {
				e := eventlogtest.NewDelta("i", "x")
				e.Key = fmt.Sprint(i)
				usage := event.Event{Usage: &event.Usage{Actor: e.Actor(), CallID: "once", InputTokens: 7}}
				if _, err := nodes[producer%2].Recorder.Append(t.Context(), store.Target{Scope: store.Unrestricted, RunID: runs[producer%3]}, e, usage); err != nil {
					t.Error(err)
				}
			}
		})
	}
	producers.Wait()
	for _, run := range runs {
		state := log.FoldRun(run)
		if state.Run.Seq != 32 || len(log.ReadEvents(run)) != 32 || len(state.Items()[0].Text) != 30 || state.Run.Usage.InputTokens != 7 {
			t.Errorf("the run has %d events, the text %q and %d tokens", state.Run.Seq, state.Items()[0].Text, state.Run.Usage.InputTokens)
		}
	}
}

func TestAppendAfterTerminalStatusIsRejected(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, keyed := log.OpenRun(), eventlogtest.NewDelta("i", "x")
	keyed.Key = "k"
	target := store.Target{Scope: store.Unrestricted, RunID: run}
	if _, err := log.Recorder.Append(t.Context(), target, keyed, eventlogtest.NewSuccessEvent(), eventlogtest.NewDelta("i", "late")); !errors.Is(err, store.ErrRunEnded) {
		t.Errorf("a batch with an event after the terminal status returned %v, expected ErrRunEnded", err)
	}
	if last := log.Append(run, keyed, eventlogtest.NewSuccessEvent()); last != 3 || log.Append(run, keyed) != 3 {
		t.Errorf("last seq = %d, expected 3: the rejected batch or a duplicate was recorded", last)
	}
	if _, err := log.Recorder.Append(t.Context(), target, eventlogtest.NewDelta("i", "late")); !errors.Is(err, store.ErrRunEnded) {
		t.Errorf("an append to an ended run returned %v, expected ErrRunEnded", err)
	}
}

func TestAStaleEpochOrAnotherProjectCannotAppend(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	eventlogtest.Must(log.Store.DB.Pool.Exec(t.Context(), `insert into steps (run_id, step_id, epoch) values ($1, 'draft', 2)`, run))(t)
	for expected, target := range map[error]store.Target{
		nil:             {RunID: run, Scope: store.Unrestricted, Fence: &store.Fence{StepID: "draft", Epoch: 2}},
		store.ErrFenced: {RunID: run, Scope: store.Unrestricted, Fence: &store.Fence{StepID: "draft", Epoch: 1}},
		store.ErrNoRun:  {RunID: run, Scope: store.Scope{Project: "other"}},
	} {
		if _, err := log.Recorder.Append(t.Context(), target, eventlogtest.NewDelta("i", "x")); !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	}
}

func TestDeleteRunRemovesAllRows(t *testing.T) {
	t.Parallel()
	log, ctx := eventlogtest.New(t), t.Context()
	run, call := log.OpenRun(), eventlogtest.NewDelta("call", "ends in sk-")
	call.Key, call.Detail.Tool = "k", &event.Tool{Output: strings.Repeat("long ", 2000)}
	log.Append(run, append(eventtest.GenerateEvents(rand.New(rand.NewPCG(3, 3)), 600), call)...)
	if err := errors.Join(log.Store.Projector.ProjectAll(ctx), log.Store.Writer.DeleteRun(ctx, store.Unrestricted, run)); err != nil {
		t.Fatal(err)
	}
	var tables []string
	err := log.Store.DB.Pool.QueryRow(ctx, `select array_agg(table_name::text) from information_schema.columns where column_name = 'run_id'`).Scan(&tables)
	for _, table := range eventlogtest.Must(tables, err)(t) {
		var rows int
		err := log.Store.DB.Pool.QueryRow(ctx, `select count(*) from `+table+` where run_id = $1`, run).Scan(&rows)
		if tombstones := map[string]int{"log": 1}; err != nil || rows != tombstones[table] {
			t.Errorf("%s has %d rows (%v)", table, rows, err)
		}
	}
	if _, err := log.Store.GetRun(ctx, store.Unrestricted, run); !apperror.HasCode(err, errorcode.NotFound) {
		t.Errorf("GetRun returned %v, expected NOT_FOUND", err)
	}
}

func TestNodesMigrateConcurrentlyAndRejectNewerSchema(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	var nodes sync.WaitGroup
	for range 3 {
		nodes.Go(func() {
			if s, err := store.Open(context.Background(), url); err != nil {
				t.Error(err)
			} else {
				t.Cleanup(s.Close)
			}
		})
	}
	nodes.Wait()
	s := eventlogtest.Must(store.Open(t.Context(), url))(t)
	defer s.Close()
	eventlogtest.Must(s.DB.Pool.Exec(t.Context(), `insert into goose_db_version (version_id, is_applied) values (9999, true)`))(t)
	if _, err := store.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "run a newer Squadwatch") {
		t.Errorf("Open returned %v, expected an error about the newer schema", err)
	}
}

func TestAnAppendDoesNotWaitForReaders(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, pool := log.OpenRun(), log.Store.DB.Pool
	for range pool.Config().MaxConns {
		defer eventlogtest.Must(pool.Acquire(t.Context()))(t).Release()
	}
	log.Append(run, eventlogtest.NewDelta("i", "x"))
}
