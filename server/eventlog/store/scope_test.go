package store_test

import (
	"errors"
	"math"
	"testing"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

func TestZeroScopeAllowsNothing(t *testing.T) {
	t.Parallel()
	log, ctx := eventlogtest.New(t), t.Context()
	runID := log.OpenRun()
	var zero store.Scope

	if _, err := log.Store.GetRun(ctx, zero, runID); !errors.Is(err, store.ErrNoRun) {
		t.Errorf("GetRun: error %v, expected ErrNoRun", err)
	}
	if _, err := log.Recorder.Append(ctx, store.Target{RunID: runID}, event.Event{Answer: &event.Answer{Text: "text"}}); !errors.Is(err, store.ErrNoRun) {
		t.Errorf("Append: error %v, expected ErrNoRun", err)
	}
	if _, err := log.Store.Sessions.Create(ctx, zero, "", ""); !apperror.HasCode(err, errorcode.Forbidden) {
		t.Errorf("Sessions.Create: error %v, expected FORBIDDEN", err)
	}
	for scope, expectedCount := range map[store.Scope]int{zero: 0, store.Unrestricted: 1, {Project: store.DefaultProject}: 1} {
		runs := eventlogtest.Must(log.Store.ListRuns(ctx, scope, store.RunFilter{}, pagination.Page{First: 5}))(t).Nodes
		live := eventlogtest.Must(log.Store.Log.ListLiveRuns(ctx, scope, math.MaxInt32))(t)
		if len(runs) != expectedCount || len(live) != expectedCount {
			t.Errorf("scope %+v lists %d runs and %d live runs, expected %d", scope, len(runs), len(live), expectedCount)
		}
	}
}
