package roundtrip

import (
	"cmp"
	"encoding/json/v2"
	"maps"
	"slices"
	"testing"
	"time"

	"squadwatch/shared/event"
)

// A model is the expected content of a run, as docs/events.md specifies it.
type model struct {
	// texts, toolInputs and toolOutputs are indexed by item key.
	texts, toolInputs, toolOutputs map[string]string
	answer                         string
	// bodies holds the JSON of each event that is neither a detail nor an answer, by event key.
	bodies map[string]string
	// keys lists the event keys in order, and times holds each event's At.
	keys  []string
	times map[string]time.Time
}

// buildModel accepts events as they were sent, or as they were stored in frames.
func buildModel(t *testing.T, events []event.Event) *model {
	t.Helper()
	m := &model{
		texts: map[string]string{}, toolInputs: map[string]string{}, toolOutputs: map[string]string{},
		bodies: map[string]string{}, times: map[string]time.Time{},
	}
	for _, e := range events {
		if e.Key != "" {
			m.keys, m.times[e.Key] = append(m.keys, e.Key), e.At
		}
		switch {
		case e.Detail != nil:
			m.applyDetail(e.Detail)
		case e.Answer != nil && e.Answer.Append:
			m.answer += e.Answer.Text
		case e.Answer != nil:
			m.answer = e.Answer.Text
		default:
			e.Version, e.Seq, e.At, e.RecordedAt = 0, 0, time.Time{}, time.Time{}
			m.bodies[e.Key] = encodeEvent(t, e)
		}
	}
	return m
}

func (m *model) applyDetail(d *event.Detail) {
	key := d.ItemKey()
	if d.Content != nil {
		m.texts[key] = *d.Content
	}
	m.texts[key] += d.Delta
	if d.Tool != nil {
		m.toolInputs[key], m.toolOutputs[key] = cmp.Or(d.Tool.Input, m.toolInputs[key]), cmp.Or(d.Tool.Output, m.toolOutputs[key])
	}
}

// removeDuplicates drops the repetitions of events that a run records only once.
func removeDuplicates(events []event.Event) []event.Event {
	seen := map[[3]string]bool{}
	return slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool {
		identity := [3]string{string(e.Kind()), e.Actor().MemberID()}
		switch {
		case e.Usage != nil:
			identity[2] = e.Usage.CallID
		case e.Decision != nil:
			identity[1] = e.Decision.ApprovalID
		case e.Member == nil && e.Stop == nil:
			return false
		}
		isDuplicate := seen[identity]
		seen[identity] = true
		return isDuplicate
	})
}

func encodeEvent(t *testing.T, e event.Event) string {
	t.Helper()
	encoded, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func assertEqualTexts(t *testing.T, source string, actual, expected map[string]string) {
	t.Helper()
	if len(actual) != len(expected) {
		t.Errorf("%s: %d entries, expected %d", source, len(actual), len(expected))
	}
	for _, key := range slices.Sorted(maps.Keys(expected)) {
		if text, found := actual[key]; !found || text != expected[key] {
			t.Errorf("%s: %s is %.60q (%d bytes), expected %.60q (%d bytes)", source, key, text, len(text), expected[key], len(expected[key]))
			return
		}
	}
}

func (m *model) assertAnswer(t *testing.T, source, actual string) {
	t.Helper()
	assertEqualTexts(t, source, map[string]string{"answer": actual}, map[string]string{"answer": m.answer})
}

// assertLog compares a stored log, without the event that opened its run, with m.
func (m *model) assertLog(t *testing.T, source string, log []event.Event) *model {
	t.Helper()
	actual := buildModel(t, log)
	assertEqualTexts(t, source, actual.texts, m.texts)
	assertEqualTexts(t, source, actual.bodies, m.bodies)
	m.assertAnswer(t, source, actual.answer)
	if !slices.Equal(actual.keys, m.keys) {
		t.Errorf("%s: the event keys are %v, expected %v", source, actual.keys, m.keys)
	}
	for key, at := range m.times {
		if !at.IsZero() && !actual.times[key].Equal(at.Truncate(time.Millisecond)) {
			t.Fatalf("%s: %s has at %v, expected %v", source, key, actual.times[key], at)
		}
	}
	return actual
}
