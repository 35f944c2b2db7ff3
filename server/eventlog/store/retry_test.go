package store_test

import (
	"slices"
	"strings"
	"testing"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// rejectInserts makes inserts into table fail for runID until the returned function is called.
func rejectInserts(t *testing.T, log *eventlogtest.Log, table, runID string) (allowInserts func()) {
	eventlogtest.Must(log.Store.DB.Pool.Exec(t.Context(), `alter table `+table+` add constraint injected_failure check (run_id <> '`+runID+`') not valid`))(t)
	return func() {
		eventlogtest.Must(log.Store.DB.Pool.Exec(t.Context(), `alter table `+table+` drop constraint injected_failure`))(t)
	}
}

func requireTrue(t *testing.T, log *eventlogtest.Log, sql string, args ...any) {
	t.Helper()
	var satisfied bool
	if requireNoError(t, log.Store.DB.Pool.QueryRow(t.Context(), sql, args...).Scan(&satisfied)); !satisfied {
		t.Fatalf("%s is false for %v", sql, args)
	}
}

func TestProjectionFailureIsIsolatedAndRetried(t *testing.T) {
	t.Parallel()
	log, ctx := eventlogtest.New(t), t.Context()
	disablePacking(t, log)
	failingRunID, otherRunID := log.OpenRun(), log.OpenRun()
	allowInserts := rejectInserts(t, log, "item_versions", failingRunID)
	const deltaCount = 1500 // Above maxUnprojectedEvents, so that readers also attempt the projection.
	log.Append(failingRunID, slices.Repeat([]event.Event{eventlogtest.NewDelta("i", "x")}, deltaCount)...)
	log.Append(otherRunID, eventlogtest.NewDelta("i", "x"))
	if err := log.Store.Projector.ProjectAll(ctx); err == nil || !strings.Contains(err.Error(), failingRunID) {
		t.Errorf("ProjectAll returned %v, expected an error that names run %s", err, failingRunID)
	}
	requireTrue(t, log, `select projection_offset.position = log_head.position from projection_offset, log_head`)
	const isProjected = `select seq = last_seq from run_states join runs on id = run_id where id = $1`
	requireTrue(t, log, isProjected, otherRunID)

	snapshot := eventlogtest.Must(log.Store.GetSnapshot(ctx, store.Unrestricted, failingRunID, fold.Window{Last: 5}))(t)
	expected := log.FoldRun(failingRunID)
	checkEqualJSON(t, "the snapshot", snapshot, &fold.Snapshot{Run: expected.Run, Items: expected.Items()})
	if runs := eventlogtest.Must(log.Store.ListRuns(ctx, store.Unrestricted, store.RunFilter{}, pagination.Page{First: 5}))(t).Nodes; len(runs) != 2 {
		t.Errorf("the list has %d runs, expected 2", len(runs))
	}

	allowInserts()
	waitUntilTrue(t, log, `select not exists (select from projection_retries)`)
	requireTrue(t, log, isProjected, failingRunID)
}

func TestIndexingFailureIsIsolatedAndRetried(t *testing.T) {
	t.Parallel()
	log, ctx := eventlogtest.New(t), t.Context()
	failingRunID, otherRunID := log.OpenRun(), log.OpenRun()
	allowInserts := rejectInserts(t, log, "search_blocks", failingRunID)
	log.Append(otherRunID, eventlogtest.NewDelta("i", "keyword"))
	log.Append(failingRunID, eventlogtest.NewDelta("i", "keyword"))
	searchRuns := func() []*store.Run {
		return eventlogtest.Must(log.Store.ListRuns(ctx, store.Unrestricted, store.RunFilter{Search: "keyword"}, pagination.Page{First: 5}))(t).Nodes
	}
	if runs := searchRuns(); len(runs) != 1 || runs[0].ID != otherRunID {
		t.Errorf("the search found %d runs, expected only %s", len(runs), otherRunID)
	}
	failingRun := eventlogtest.Must(log.Store.GetRun(ctx, store.Unrestricted, failingRunID))(t)
	if _, err := log.Store.ListItems(ctx, store.Unrestricted, failingRun.Run, store.ItemFilter{Search: "keyword"}, pagination.Page{First: 5}); err == nil {
		t.Error("a search within the failing run returned an incomplete result instead of an error")
	}

	allowInserts()
	waitUntilTrue(t, log, `select bool_and(seq = last_seq) from run_states join runs on id = run_id`)
	if runs := searchRuns(); len(runs) != 2 {
		t.Errorf("after the retry the search found %d runs, expected 2", len(runs))
	}
}
