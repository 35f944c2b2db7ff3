// Package eventlogtest provides each test with an isolated log in a real database.
package eventlogtest

import (
	"testing"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/redact"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// Secret is a configured secret, which the recorder redacts by value.
const Secret = "hunter2-correct-horse-battery"

// A Log is one node's store and recorder. Its methods fail the test on an error.
type Log struct {
	Store    *store.Store
	Recorder *recorder.Recorder
	URL      string
	t        testing.TB
}

// New opens a log in an empty database.
func New(t testing.TB) *Log { return openLog(t, pgtest.URL(t)) }

// OpenPeer opens the same log as another node does.
func (l *Log) OpenPeer() *Log { return openLog(l.t, l.URL) }

func openLog(t testing.TB, url string) *Log {
	t.Helper()
	s, err := store.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return &Log{Store: s, Recorder: recorder.New(s, redact.New(Secret)), URL: url, t: t}
}

// Must returns a function that unwraps a result, as in Must(store.GetRun(…))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// OpenRun starts an external run and returns its id.
func (l *Log) OpenRun() string {
	l.t.Helper()
	return Must(l.Recorder.Open(l.t.Context(), store.NewRun{Scope: store.Unrestricted, Kind: store.KindExternal}, event.Run{Title: "test"}, nil))(l.t).ID
}

// Append records events and returns the last seq.
func (l *Log) Append(runID string, events ...event.Event) int {
	l.t.Helper()
	return Must(l.Recorder.Append(l.t.Context(), store.Target{Scope: store.Unrestricted, RunID: runID}, events...))(l.t)
}

// ReadEvents returns a run's whole log.
func (l *Log) ReadEvents(runID string) []event.Event {
	l.t.Helper()
	return Must(l.Store.Log.ReadEvents(l.t.Context(), runID, 0, 1<<30))(l.t)
}

// FoldRun folds a run's whole log, using no projection.
func (l *Log) FoldRun(runID string) *fold.State {
	l.t.Helper()
	state := fold.New(runID)
	state.Fold(l.ReadEvents(runID)...)
	return state
}

// NewDelta returns an event that adds text to one of the writer's items.
func NewDelta(itemID, text string) event.Event {
	return event.Event{Detail: &event.Detail{
		Actor: event.Actor{Role: "writer"}, Category: event.StepOutput, StepID: "draft", ItemID: itemID, Delta: text,
	}}
}

// NewSuccessEvent returns a status event with event.Succeeded.
func NewSuccessEvent() event.Event {
	return event.Event{Status: &event.StatusChange{Status: event.Succeeded}}
}
