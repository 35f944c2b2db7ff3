package ingest

import (
	"testing"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/shared/event"
)

func TestInactiveRunIsInterruptedAndResumes(t *testing.T) {
	log, ctx := eventlogtest.New(t), t.Context()
	inactiveID, recentID := log.OpenRun(), log.OpenRun()
	eventlogtest.Must(log.Store.DB.Pool.Exec(ctx, `update runs set recorded_at = now() - case id when $1 then interval '301 s' else '2 min' end`, inactiveID))(t)
	if err := interruptInactiveRuns(ctx, log.Store, log.Recorder); err != nil {
		t.Fatal(err)
	}
	checkStatus := func(runID string, expected event.RunStatus) {
		t.Helper()
		if actual := log.FoldRun(runID).Run.Status; actual != expected {
			t.Errorf("status is %s, expected %s", actual, expected)
		}
	}
	checkStatus(inactiveID, event.Interrupted)
	checkStatus(recentID, event.Running)
	log.Append(inactiveID, eventlogtest.NewDelta("item", "text"))
	checkStatus(inactiveID, event.Running)
}
