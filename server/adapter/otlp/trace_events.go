package otlp

import (
	"cmp"
	"strconv"
	"strings"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

func (t *Trace) addAgentEvents(s *Span, ancestry spanAncestry) {
	if s.Content == nil {
		return
	}
	actor := makeActor(s)
	if ancestry.resolved {
		declaration := &event.Member{Actor: actor, Source: event.SourceExternal, Model: s.Content.Model}
		if ancestry.agent != nil || ancestry.tool != nil {
			declaration.Parent, declaration.Responsibilities = makeActor(ancestry.agent).MemberID(), s.Content.Input
		} else {
			t.addEvent(s, "run", s.Start, event.Event{Run: new(s.DescribeRun())})
		}
		if ancestry.tool != nil {
			declaration.Call = &event.CallRef{StepID: adapter.MainStepID, ItemID: ancestry.tool.ID}
		}
		t.addEvent(s, "member", s.Start, event.Event{Member: declaration})
	}
	phase := event.Phase{Actor: actor, Name: event.StepExecuting, StepID: adapter.MainStepID, StepIndex: 1}
	t.addEvent(s, "start", s.Start, event.Event{Phase: new(phase)})
	if phase.Name, phase.Message = event.StepCompleted, s.Error; s.Error != "" {
		phase.Name = event.StepFailed
	}
	t.addEvent(s, "end", s.End, event.Event{Phase: &phase})
}

func (t *Trace) addToolEvents(s *Span, actor event.Actor) {
	makeCallEvent := func(tool event.Tool) event.Event {
		return event.Event{Detail: &event.Detail{Actor: actor, Category: event.ToolCall, StepID: adapter.MainStepID, ItemID: s.ID, Tool: &tool}}
	}
	result := event.Tool{Status: event.ToolSucceeded, Output: s.Content.Output, DurationMs: new(int(s.End.Sub(s.Start).Milliseconds()))}
	if s.Error != "" {
		result.Status = event.ToolFailed
	}
	t.addEvent(s, "call", s.Start, makeCallEvent(event.Tool{Name: s.Name, Status: event.ToolCalling, Input: s.Content.Input}))
	t.addEvent(s, "result", s.End, makeCallEvent(result))
}

// addReplyEvents emits a model call's items at s.Start, since its tool calls may begin before s.End.
func (t *Trace) addReplyEvents(s *Span, actor event.Actor) {
	addItem := func(category event.Category, part, text string) {
		if strings.TrimSpace(text) != "" {
			t.addEvent(s, part, s.Start, event.Event{Detail: &event.Detail{
				Actor: actor, Category: category, StepID: adapter.MainStepID, ItemID: s.ID + "." + part,
				Delta: text, Done: true, Failed: category == event.Log,
			}})
		}
	}
	c := s.Content
	for i, thought := range c.Thoughts {
		addItem(event.Thought, strconv.Itoa(i), thought)
	}
	addItem(event.StepOutput, "text", c.Output)
	addItem(event.Log, "error", s.Error)
	if c.InputTokens > 0 || c.OutputTokens > 0 {
		t.addEvent(s, "usage", s.End, event.Event{Usage: &event.Usage{
			Actor: actor, CallID: s.ID, Model: c.Model,
			InputTokens: c.InputTokens, CachedTokens: c.CachedTokens, OutputTokens: c.OutputTokens,
		}})
	}
}

// BuildFinalEvents returns the events that end the run. Every span's Content must be loaded.
// An agent has failed if its span or its last model call has an error.
func (t *Trace) BuildFinalEvents() []event.Event {
	lastCall := map[*Span]*Span{}
	var lastSpan, failedRoot *Span
	for _, s := range t.spans {
		if s.Kind == ModelSpan && !t.duplicatesParent(s) {
			lastCall[t.resolveAncestry(s).agent] = s
		}
		if s.Parent == "" && s.Error != "" {
			failedRoot = s
		}
		if lastSpan == nil || s.End.After(lastSpan.End) {
			lastSpan = s
		}
	}
	// finalReply is the last reply of a top-level agent.
	finalReply, failure := lastCall[nil], ""
	for _, s := range t.spans {
		if s.Kind != AgentSpan {
			continue
		}
		reply := cmp.Or(lastCall[s], s)
		if reply == s {
			// The agent has no model spans, so its own span supplies the answer and usage.
			t.addReplyEvents(s, makeActor(s))
		}
		stop := &event.Stop{Actor: makeActor(s), Status: event.MemberDone, Error: cmp.Or(s.Error, reply.Error)}
		if stop.Error != "" {
			stop.Status = event.MemberFailed
		}
		t.addEvent(s, "stop", s.End, event.Event{Stop: stop})
		if ancestry := t.resolveAncestry(s); ancestry.agent == nil && ancestry.tool == nil && (finalReply == nil || !reply.End.Before(finalReply.End)) {
			finalReply, failure = reply, s.Error
		}
	}
	outcome := adapter.Outcome{StatusChange: event.StatusChange{Status: event.Succeeded, Error: failure}}
	if finalReply != nil {
		outcome.Answer, outcome.Error = finalReply.Content.Output, cmp.Or(outcome.Error, finalReply.Error)
	}
	if failedRoot != nil {
		outcome.Error = cmp.Or(outcome.Error, failedRoot.Error)
	}
	if outcome.Error != "" {
		outcome.Status, outcome.Answer = event.Failed, ""
	}
	if lastSpan != nil {
		outcome.At = lastSpan.End
	}
	return append(t.drainEvents(), outcome.Events()...)
}
