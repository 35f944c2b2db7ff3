package main

import (
	"fmt"
	"testing"
	"time"
)

func TestSubscriberRequiresEachFrameOnceAndInOrder(t *testing.T) {
	change := func(replace bool, frames ...int) string {
		text := ""
		for _, n := range frames {
			text += formatFrame(n, deltaSize)
		}
		return fmt.Sprintf(`{"payload":{"data":{"processItems":{"cursor":"~9","changes":[{"delta":%q,"replace":%t}]}}}}`, text, replace)
	}
	for name, test := range map[string]struct {
		messages []string
		frames   int
		fails    bool
	}{
		"one by one":         {messages: []string{change(true), change(false, 0), `{"type":"ping"}`, change(false, 1)}, frames: 2},
		"joined":             {messages: []string{change(false, 0, 1, 2)}, frames: 3},
		"replaced":           {messages: []string{change(false, 0), change(true, 0, 1)}, frames: 2},
		"lost":               {messages: []string{change(false, 0), change(false, 2)}, frames: 1, fails: true},
		"lost in a replace":  {messages: []string{change(true, 0, 2)}, frames: 1, fails: true},
		"repeated":           {messages: []string{change(false, 0), change(false, 0)}, frames: 1, fails: true},
		"ended by its error": {messages: []string{`{"type":"error","payload":[]}`}, fails: true},
	} {
		var w subscriber
		var err error
		for _, message := range test.messages {
			err = w.recordFrames([]byte(message), time.Now())
		}
		if len(w.arrivalTimes) != test.frames || (err != nil) != test.fails {
			t.Errorf("%s: %d frames and error %v", name, len(w.arrivalTimes), err)
		}
	}
}

func TestPercentileIsTheNearestRank(t *testing.T) {
	var samples []time.Duration
	for n := 200; n > 0; n-- {
		samples = append(samples, time.Duration(n)*time.Millisecond)
	}
	if median, tail := getPercentile(samples, 50), getPercentile(samples, 99); median != 100 || tail != 198 {
		t.Errorf("median %v, p99 %v", median, tail)
	}
}
