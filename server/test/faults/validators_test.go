package faults

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// A guarantee has a validator, and a mutation of a valid history that the validator must reject.
type guarantee struct {
	name    string
	check   func(*history) error
	corrupt func(h *history, produced, squad *runHistory)
}

const (
	durability  = "an acknowledged event is durable"
	exactlyOnce = "start, stop and usage are recorded once"
)

var guarantees = []guarantee{
	{durability, forEachRun(checkDurable), func(_ *history, r, _ *runHistory) { r.Stored.Log = r.Stored.Log[:len(r.Stored.Log)/2] }},
	{"a resuming reader gets each event once and in order", forEachRun(checkEvents), func(_ *history, r, _ *runHistory) { r.Events = slices.Delete(r.Events, 3, 4) }},
	{"a resuming reader of a run ends with the stored text", forEachRun(checkTexts), func(_ *history, r, _ *runHistory) { repeatText(r.Texts) }},
	{"a resuming reader of a role ends with the stored text", checkRoleTexts, func(h *history, _, _ *runHistory) { repeatText(h.RoleTexts) }},
	{"a reloaded page equals the live one", forEachRun(checkReloads), func(_ *history, r, _ *runHistory) { r.Reloads[0].Run.Thoughts++ }},
	{exactlyOnce, forEachRun(checkExactlyOnce), func(_ *history, r, _ *runHistory) { r.Stored.Log = slices.Repeat(r.Stored.Log, 2) }},
	{"a run goes on after a crash and nothing stays running", forEachRun(checkFinished), func(_ *history, _, r *runHistory) { r.Stored.Log = r.Stored.Log[:len(r.Stored.Log)-1] }},
	{"a tool call is never silently repeated", forEachRun(checkMarkerFile), func(_ *history, _, r *runHistory) { r.Stored.MarkerFile += formatMarker(1) + formatMarker(1) }},
	{"secrets never reach the log", forEachRun(checkSecrets), func(_ *history, r, _ *runHistory) { r.Stored.Snapshot.Items[0].Text += testSecret }},
	{"a fault asks only for a retry", checkPermanentErrors, func(h *history, _, _ *runHistory) { h.PermanentErrors = []string{"internal error"} }},
}

func repeatText(texts map[string]string) {
	for key := range texts {
		texts[key] += texts[key]
	}
}

func forEachRun(check func(*runHistory) error) func(*history) error {
	return func(h *history) (all error) {
		for _, run := range h.Runs {
			if err := check(run); err != nil {
				all = errors.Join(all, fmt.Errorf("run %s: %w", run.ID, err))
			}
		}
		return all
	}
}

func encodeJSON(value any) string {
	text, _ := json.Marshal(value, jsonutil.Lenient) // Histories are plain data.
	return string(text)
}

// foldTo folds the stored log as far as seq.
func (r *runHistory) foldTo(seq int) *fold.State {
	state := fold.New(r.ID)
	state.Fold(r.Stored.Log[:min(seq, len(r.Stored.Log))]...)
	return state
}

func (r *runHistory) foldAll() *fold.State { return r.foldTo(len(r.Stored.Log)) }

// getDeduplicationKey is equal for events that a run may record only once, and empty for others.
func getDeduplicationKey(e event.Event) string {
	switch {
	case e.Member != nil || e.Stop != nil:
		return string(e.Kind()) + " " + e.Actor().MemberID()
	case e.Usage != nil:
		return "usage " + e.Usage.MemberID() + " " + e.Usage.CallID
	default:
		return e.Key
	}
}

func checkDurable(r *runHistory) error {
	logged := map[string]event.Event{}
	for _, e := range slices.Backward(r.Stored.Log) {
		logged[getDeduplicationKey(e)] = e
	}
	for _, ack := range r.Acknowledged {
		for _, sent := range ack.Events {
			kept, ok := logged[getDeduplicationKey(sent)]
			if !ok || kept.Seq > ack.LastSeq {
				return fmt.Errorf("%s was acknowledged with seq %d; the log has it at %d", encodeJSON(sent), ack.LastSeq, kept.Seq)
			}
			if sent.Detail != nil && sent.Detail.ItemID != "secret" && kept.Detail.Delta != sent.Detail.Delta {
				return fmt.Errorf("%s was kept as %s", encodeJSON(sent), encodeJSON(kept))
			}
		}
	}
	return nil
}

func checkEvents(r *runHistory) error {
	if len(r.Events) != len(r.Stored.Log) {
		return fmt.Errorf("the reader got %d events; the log has %d", len(r.Events), len(r.Stored.Log))
	}
	for i, actual := range r.Events {
		if actual.Seq != i+1 || encodeJSON(actual) != encodeJSON(r.Stored.Log[i]) {
			return fmt.Errorf("the reader's event %d is %s; the log's is %s", i+1, encodeJSON(actual), encodeJSON(r.Stored.Log[i]))
		}
	}
	return nil
}

// addStoredTexts adds the run's texts to a map, by the keys that the API gives. An empty role means all.
func (r *runHistory) addStoredTexts(texts map[string]string, role string) map[string]string {
	for _, item := range r.Stored.Snapshot.Items {
		if role == "" || item.Role == role {
			texts[r.ID+"/"+item.Key] = item.Text
		}
	}
	return texts
}

func compareTexts(actual, expected map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(expected)) {
		if text, ok := actual[key]; !ok || text != expected[key] {
			return fmt.Errorf("the reader has %q for %s; stored is %q", text, key, expected[key])
		}
	}
	if len(actual) != len(expected) {
		return fmt.Errorf("the reader has %d items; %d are stored", len(actual), len(expected))
	}
	return nil
}

func checkTexts(r *runHistory) error {
	return compareTexts(r.Texts, r.addStoredTexts(map[string]string{}, ""))
}

func checkRoleTexts(h *history) error {
	expected := map[string]string{}
	for _, run := range h.Runs {
		run.addStoredTexts(expected, watchedRole)
	}
	return compareTexts(h.RoleTexts, expected)
}

func checkReloads(r *runHistory) error {
	for _, reload := range append(slices.Clip(r.Reloads), r.Stored.Snapshot) {
		if reload.Run == nil {
			return errors.New("the run is gone")
		}
		live := r.foldTo(reload.Run.Seq)
		actual, expected := encodeJSON(fold.Snapshot{Run: reload.Run, Items: slices.Concat(reload.Items)}), encodeJSON(fold.Snapshot{Run: live.Run, Items: live.Items()})
		if actual != expected {
			return fmt.Errorf("at seq %d a reload gave\n%s\nand the log folds to\n%s", reload.Run.Seq, actual, expected)
		}
	}
	return nil
}

func checkExactlyOnce(r *runHistory) error {
	seen := map[string]bool{}
	for _, e := range r.Stored.Log {
		id := getDeduplicationKey(e)
		if id != "" && seen[id] {
			return fmt.Errorf("recorded again: %s", encodeJSON(e))
		}
		seen[id] = true
	}
	return nil
}

func checkFinished(r *runHistory) error {
	state := r.foldAll()
	if run := state.Run; run.Status != event.Succeeded || r.Squad && run.Output != finalAnswer {
		return fmt.Errorf("it is %s with the answer %q %s", run.Status, run.Output, run.Error)
	}
	if !r.Squad {
		return nil
	}
	// Work that was finished before a crash would count twice if it were done again.
	const turns = markerCount + 2
	run := state.Run
	if run.ToolCalls != turns-1 || run.Thoughts != turns {
		return fmt.Errorf("it has %d tool calls in %d turns; the script makes %d in %d", run.ToolCalls, run.Thoughts, turns-1, turns)
	}
	// An attempt whose reply was never committed is discarded, but its tokens may have been spent.
	discarded := 0
	for _, item := range state.Items() {
		if item.Category == event.Thought && item.Status == fold.ItemDiscarded {
			discarded++
		}
	}
	if run.Usage.CallCount < turns || run.Usage.CallCount > turns+discarded {
		return fmt.Errorf("it has the usage of %d model calls, for %d turns and %d discarded attempts", run.Usage.CallCount, turns, discarded)
	}
	return nil
}

// checkMarkerFile requires the mark of a call that succeeded once, and that of any other at most once.
func checkMarkerFile(r *runHistory) error {
	for _, item := range r.foldAll().Items() {
		if item.Tool == nil || item.Tool.Name != "edit_file" || item.Status == fold.ItemDiscarded {
			continue
		}
		var call struct {
			NewText string `json:"new_text"`
		}
		if err := json.Unmarshal([]byte(item.Tool.Input), &call, jsonutil.Lenient); err != nil {
			return fmt.Errorf("the call %s: %w", encodeJSON(item), err)
		}
		marks := strings.Count(r.Stored.MarkerFile, strings.TrimSuffix(call.NewText, "END"))
		if marks > 1 || marks == 0 && item.Tool.Status == event.ToolSucceeded {
			return fmt.Errorf("the file is %q after the call %s", r.Stored.MarkerFile, encodeJSON(item.Tool))
		}
	}
	return nil
}

func checkSecrets(r *runHistory) error {
	held := encodeJSON(r.Stored)
	for _, secret := range []string{secretTail[:6], secretTail[len(secretTail)-6:], llmtest.APIKey} {
		if strings.Contains(held, secret) {
			return fmt.Errorf("the server holds %q", secret)
		}
	}
	return nil
}

func checkPermanentErrors(h *history) error {
	if len(h.PermanentErrors) == 0 {
		return nil
	}
	return errors.New(strings.Join(h.PermanentErrors, "\n"))
}
