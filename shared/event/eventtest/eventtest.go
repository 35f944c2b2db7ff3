// Package eventtest makes random logs for property tests.
package eventtest

import (
	"math/rand/v2"
	"strconv"
	"time"

	"squadwatch/shared/event"
)

// StartTime is the approximate time of a generated log's first event.
var StartTime = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// GenerateEvents returns count valid events of every kind but a run's end, in any
// order and with few distinct ids, so that they collide.
func GenerateEvents(random *rand.Rand, count int) []event.Event {
	g := generator{Rand: random}
	events := make([]event.Event, count)
	timestamp := StartTime
	for i := range events {
		g.idOffset = i / 40
		timestamp = timestamp.Add(time.Duration(random.IntN(50)-5) * time.Millisecond)
		events[i] = g.generateEvent()
		events[i].At = timestamp
	}
	return events
}

type generator struct {
	*rand.Rand
	// idOffset increases over the log, so that a long log has many items.
	idOffset int
}

func pickRandom[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) generateID() string {
	if g.IntN(20) == 0 {
		return strconv.Itoa(g.IntN(g.idOffset + 1))
	}
	return strconv.Itoa(g.idOffset + g.IntN(2))
}

func (g generator) generateText() string {
	return pickRandom(g, "", "word ", "抹茶", "🍵", "a\x00b", "line\n", `"<b>`)
}

func (g generator) generateActor() event.Actor {
	return pickRandom(g, event.Actor{Role: "writer"}, event.Actor{Role: "analyst"}, event.Actor{Role: "writer", Member: "w/2"})
}

func (g generator) generateEvent() event.Event {
	actor, step := g.generateActor(), pickRandom(g, "draft", "check")
	switch g.IntN(50) {
	case 0, 1, 2:
		name := pickRandom(g, event.StepExecuting, event.StepExecuting, event.StepCompleted, event.StepFailed, "planning")
		return event.Event{Phase: &event.Phase{Actor: actor, Name: name, StepID: step, StepIndex: g.IntN(3), Message: g.generateText()}}
	case 3:
		return event.Event{Step: &event.Step{Actor: actor, StepID: step, Title: g.generateText()}}
	case 4:
		return event.Event{Summary: &event.Summary{Actor: actor, StepID: step, Text: g.generateText()}}
	case 5:
		call := &event.CallRef{StepID: step, ItemID: g.generateID()}
		return event.Event{Member: &event.Member{Actor: actor, Name: g.generateText(), Parent: g.generateActor().MemberID(), Call: call}}
	case 6:
		if g.IntN(4) == 0 {
			return event.Event{Stop: &event.Stop{Actor: actor, Status: pickRandom(g, event.MemberDone, event.MemberFailed)}}
		}
		return event.Event{Citation: &event.Citation{Source: "file" + g.generateID()}}
	case 7:
		return event.Event{Usage: &event.Usage{Actor: actor, CallID: g.generateID(), InputTokens: g.IntN(99), CostUSD: pickRandom(g, nil, new(0.1))}}
	case 8:
		status := pickRandom(g, event.TaskRunning, event.TaskRunning, event.TaskExited)
		return event.Event{Task: &event.Task{Actor: actor, TaskID: g.generateID(), Status: status, ModelReadBytes: g.IntN(9)}}
	case 9, 10:
		return event.Event{Detail: event.NewTaskOutput(actor, g.generateID(), g.generateText())}
	case 11:
		return event.Event{Approval: &event.Approval{Actor: actor, ApprovalID: g.generateID(), Call: event.CallRef{StepID: step, ItemID: g.generateID()}}}
	case 12:
		return event.Event{Decision: &event.Decision{Actor: actor, ApprovalID: g.generateID(), Approved: g.IntN(2) == 0}}
	case 13:
		return event.Event{Answer: &event.Answer{Text: g.generateText(), Append: g.IntN(2) == 0}}
	case 14:
		return event.Event{Status: &event.StatusChange{Status: pickRandom(g, event.Running, event.Interrupted)}}
	default:
		return event.Event{Detail: g.generateDetail(actor, step)}
	}
}

func (g generator) generateDetail(actor event.Actor, step string) *event.Detail {
	d := &event.Detail{
		Actor: actor, StepID: step, ItemID: g.generateID(), Delta: g.generateText(),
		Category: pickRandom(g, event.Thought, event.ToolCall, event.StepOutput),
		Done:     g.IntN(8) == 0, Failed: g.IntN(30) == 0, Discard: g.IntN(30) == 0,
	}
	if g.IntN(8) == 0 {
		d.Content = new(g.generateText())
	}
	if d.Category == event.ToolCall && g.IntN(2) == 0 {
		d.Tool = &event.Tool{
			Name: "grep", Input: pickRandom(g, "", `{"pattern":"x"}`), Output: g.generateText(),
			Status: pickRandom(g, "", event.ToolCalling, event.ToolSucceeded, event.ToolFailed),
		}
	}
	return d
}
