package recorder_test

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
)

type appendMetrics struct{ eventCount, commitCount int }

func readAppendMetrics(t *testing.T) (metrics appendMetrics) {
	for _, family := range eventlogtest.Must(prometheus.DefaultGatherer.Gather())(t) {
		switch family.GetName() {
		case "squadwatch_appended_events_total":
			metrics.eventCount = int(family.GetMetric()[0].GetCounter().GetValue())
		case "squadwatch_append_lag_seconds":
			metrics.commitCount = int(family.GetMetric()[0].GetHistogram().GetSampleCount())
		}
	}
	return metrics
}

// The metrics are global, so this test must not be parallel.
func TestAppendMetricsCountEveryCommittedWrite(t *testing.T) {
	log, delta := eventlogtest.New(t), eventlogtest.NewDelta("i", "x")
	previous := readAppendMetrics(t)
	assertIncrease := func(operation string, expected appendMetrics) {
		t.Helper()
		current := readAppendMetrics(t)
		if actual := (appendMetrics{current.eventCount - previous.eventCount, current.commitCount - previous.commitCount}); actual != expected {
			t.Errorf("%s increased the metrics by %+v, expected %+v", operation, actual, expected)
		}
		previous = current
	}
	runID := log.OpenRun()
	assertIncrease("Open", appendMetrics{1, 1})
	log.Append(runID, delta, delta)
	assertIncrease("Append", appendMetrics{2, 1})

	transact := func(appendCount int, result error) {
		t.Helper()
		err := log.Recorder.Transact(t.Context(), store.Target{Scope: store.Unrestricted, RunID: runID}, func(tx *recorder.Tx) error {
			for range appendCount {
				if err := tx.Append(delta); err != nil {
					return err
				}
			}
			return result
		})
		if !errors.Is(err, result) {
			t.Fatalf("Transact returned %v, expected %v", err, result)
		}
	}
	transact(3, nil)
	assertIncrease("Transact", appendMetrics{3, 1})
	transact(3, errors.New("injected failure"))
	assertIncrease("a rollback", appendMetrics{})
	transact(0, nil)
	assertIncrease("a transaction without events", appendMetrics{})
}
