package state

import (
	"strings"

	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// DescribeStep returns the step event that declares step in its current form.
func DescribeStep(run *fold.Run, step *fold.Step) event.Step {
	return event.Step{Actor: run.FindMember(step.Member).Actor(), StepID: step.ID, StepIndex: step.Index, Title: step.Title, Needs: step.Needs}
}

// NewPhaseEvent returns a phase event of step.
func NewPhaseEvent(step event.Step, name, message string) event.Event {
	return event.Event{Phase: &event.Phase{Actor: step.Actor, Name: name, StepID: step.StepID, StepIndex: step.StepIndex, Message: message}}
}

// NewCompleteItem returns an event that creates and ends an item with text.
func NewCompleteItem(actor event.Actor, stepID string, category event.Category, text string) event.Event {
	return event.Event{Detail: &event.Detail{Actor: actor, Category: category, StepID: stepID, ItemID: store.NewID(), Delta: text, Done: true}}
}

// NewAnswerEvent returns the event that sets the run's answer to output, truncated to the maximum text size.
func NewAnswerEvent(output string) event.Event {
	return event.Event{Answer: &event.Answer{Text: event.TruncateEnd(output, event.MaxTextBytes)}}
}

// CopyToolCall returns a detail that records another run's completed call under step and its member.
func CopyToolCall(step event.Step, call *fold.Item) *event.Detail {
	return &event.Detail{Actor: step.Actor, Category: event.ToolCall, StepID: step.StepID, ItemID: GetItemID(call.Key), Tool: call.Tool}
}

// GetItemID returns the last part of an item's key.
func GetItemID(key string) string { return key[strings.LastIndex(key, "/")+1:] }
