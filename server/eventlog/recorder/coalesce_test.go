package recorder_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
	"squadwatch/shared/fold"
)

func TestFirstDeltaAndEndAreImmediateAndOthersAreBatched(t *testing.T) {
	var c recorder.Coalescer
	start := time.Unix(1e9, 0)
	var sent []string
	for tick := range 25 {
		now, e := start.Add(time.Duration(tick)*10*time.Millisecond), newDelta("i", "x")
		e.Detail.Done = tick == 24
		c.Add(e, now)
		ready, _ := c.TakeReadyEvents(now)
		for _, frame := range ready {
			sent = append(sent, now.Sub(start).String()+" "+frame.Detail.Delta)
		}
	}
	if expected := []string{"0s x", "100ms xxxxxxxxxx", "200ms xxxxxxxxxx", "240ms xxxx"}; !slices.Equal(sent, expected) {
		t.Errorf("sent %q, expected %q", sent, expected)
	}
}

func TestCoalescedEventsAreValidAndOrdered(t *testing.T) {
	explicitMember := newDelta("i", "c")
	explicitMember.Detail.Member, explicitMember.Detail.Done = explicitMember.Detail.Role, true
	for name, last := range map[string]event.Event{
		"merged text above MaxText": newDelta("i", strings.Repeat("c", event.MaxTextBytes)),
		"Member equal to Role":      explicitMember,
	} {
		var coalescer recorder.Coalescer
		for _, e := range []event.Event{newDelta("i", "a"), newDelta("i", "b"), last} {
			coalescer.Add(e, eventtest.StartTime)
		}
		state := fold.New("run")
		for _, e := range coalescer.Drain() {
			if err := e.Validate(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			state.Fold(e)
		}
		if text := state.Items()[0].Text; text != "ab"+last.Detail.Delta {
			t.Errorf("%s: the text has %d bytes and starts with %.5q", name, len(text), text)
		}
	}
}

func TestCoalescingChangesNoItem(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 2))
		events := eventtest.GenerateEvents(random, 200)
		c := recorder.Coalescer{GetHoldbackLength: func(text string) int { return len(event.TruncateStart(text, 4)) }}
		direct, coalesced := fold.New("run"), fold.New("run")
		direct.Fold(events...)
		for _, e := range events {
			c.Add(e, e.At)
			ready, _ := c.TakeReadyEvents(e.At)
			coalesced.Fold(ready...)
		}
		coalesced.Fold(c.Drain()...)
		for _, expected := range direct.Items() {
			if actual := coalesced.Item(expected.Key); actual == nil || actual.Text != expected.Text || actual.Status != expected.Status {
				t.Fatalf("seed %d: got %+v, expected %+v", seed, actual, expected)
			}
		}
	}
}
