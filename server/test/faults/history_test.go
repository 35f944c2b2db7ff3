package faults

import (
	"context"
	"net/http"
	"time"

	"squadwatch/server/cli/client"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A history is what the clients observed, with the server's final state.
type history struct {
	Runs []*runHistory
	// RoleTexts are those of a subscriber to one role in all runs, by item key.
	RoleTexts map[string]string
	// PermanentErrors are the non-retryable errors that clients received.
	PermanentErrors []string
}

type runHistory struct {
	ID    string
	Squad bool
	// Acknowledged holds a producer's appends, in order.
	Acknowledged []acknowledgement
	// Events and Texts are what the run's two subscribers got, and Reloads the snapshots taken meanwhile.
	Events  []event.Event
	Texts   map[string]string
	Reloads []fold.Snapshot

	Stored storedRun
}

type acknowledgement struct {
	Events  []event.Event
	LastSeq int
}

type storedRun struct {
	Log      []event.Event
	Snapshot fold.Snapshot
	// MarkerFile is the file that a squad's tool calls add to.
	MarkerFile string
}

const snapshotQuery = `query($id: ID!) { run(id: $id) { snapshot(window: {last: 500}) } }`

type snapshotResult struct {
	Run struct{ Snapshot fold.Snapshot }
}

// readStored leaves the result empty for a run that is gone, which the validators then report.
func readStored(ctx context.Context, node *harness.Node, run *runHistory) {
	ctx, cancel := context.WithTimeout(ctx, harness.DefaultTimeout)
	defer cancel()
	var snapshot snapshotResult
	_ = node.Client.Do(ctx, snapshotQuery, client.Variables{"id": run.ID}, &snapshot)
	run.Stored.Snapshot = snapshot.Run.Snapshot
	var log struct {
		Run struct {
			Events []struct{ Payload event.Event }
		}
	}
	_ = node.Client.Do(ctx, `query($id: ID!) { run(id: $id) { events(first: 5000) { payload } } }`, client.Variables{"id": run.ID}, &log)
	for _, entry := range log.Run.Events {
		run.Stored.Log = append(run.Stored.Log, entry.Payload)
	}
	if run.Squad {
		run.Stored.MarkerFile = node.SendHTTP(http.MethodGet, "/api/runs/"+run.ID+"/files/"+markerFile, "").Body
	}
}

func sleepContext(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
