package fold_test

import (
	"testing"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestRunStartAndEndFollowTheReportedWork(t *testing.T) {
	origin := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	getTime := func(seconds int) time.Time { return origin.Add(time.Duration(seconds) * time.Second) }
	// The parameters are seconds after origin. Equal values mean that At was not sent.
	makeEvent := func(e event.Event) func(at, recordedAt int) event.Event {
		return func(at, recordedAt int) event.Event {
			e.At, e.RecordedAt = getTime(at), getTime(recordedAt)
			return e
		}
	}
	actor := event.Actor{Role: "writer"}
	open, description := makeEvent(event.Event{Run: &event.Run{}}), makeEvent(event.Event{Member: &event.Member{Actor: actor}})
	work := makeEvent(event.Event{Phase: &event.Phase{Actor: actor, Name: "planning"}})
	finish := makeEvent(event.Event{Status: &event.StatusChange{Status: event.Succeeded}})
	const year = 365 * 24 * 3600
	for name, test := range map[string]struct {
		events     []event.Event
		start, end int
	}{
		"live":                       {[]event.Event{open(0, 0), work(4, 5), finish(30, 30)}, 0, 30},
		"backfill":                   {[]event.Event{open(0, 0), description(1, 1), work(-600, 2), work(-539, 2), finish(21, 21)}, -600, -539},
		"backfill of one instant":    {[]event.Event{open(-600, 0), work(-600, 2), finish(21, 21)}, -600, -600},
		"backfill with future event": {[]event.Event{open(0, 0), work(-600, 1), work(-539, 1), work(3600, 2), finish(3, 3)}, -600, -539},
		"backfill, then live":        {[]event.Event{open(0, 0), work(-600, 1), work(5, 5), finish(9, 9)}, -600, 9},
		"backfill, then clock ahead": {[]event.Event{open(0, 0), work(-600, 1), work(400, 100), finish(101, 101)}, -600, 101},
		"live with future event":     {[]event.Event{open(0, 0), work(3600, 5), finish(9, 9)}, 0, 9},
		"live with late event":       {[]event.Event{open(0, 0), work(50, 50), work(10, 60), finish(70, 70)}, 0, 70},
		"only the start is reported": {[]event.Event{open(-600, 0), finish(1, 1)}, -600, 1},
		"stored out-of-range times":  {[]event.Event{open(0, 0), work(-60*year, 1), work(60*year, 2), finish(3, 3)}, 0, 3},
	} {
		state := fold.New("run")
		state.Fold(test.events...)
		if run := state.Run; !run.StartedAt.Equal(getTime(test.start)) || !run.EndedAt.Equal(getTime(test.end)) {
			t.Errorf("%s: the run spans %v to %v, expected %ds to %ds", name, run.StartedAt.Sub(origin), run.EndedAt.Sub(origin), test.start, test.end)
		}
	}
}
