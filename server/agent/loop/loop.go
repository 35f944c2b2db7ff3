package loop

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"sync"

	"squadwatch/server/agent/llm"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/randomid"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// maxTruncatedReplies limits consecutive replies that are truncated or have only malformed calls.
const maxTruncatedReplies = 8

// A Loop is the built-in backend: it alternates model calls and tool calls until the model returns an answer.
type Loop struct{ Model *llm.Model }

// Run executes or resumes job. For a completed job, it returns the journaled output.
func (l Loop) Run(ctx context.Context, job Job) (Result, error) {
	x := &execution{Job: job, model: l.Model}
	err := x.runTurns(ctx)
	if err != nil {
		return Result{Usage: x.usage}, err
	}
	return Result{Output: *x.output, Usage: x.usage}, nil
}

// execution is one Run of a job.
type execution struct {
	Job
	model *llm.Model
	usage []event.Usage
	// truncatedCount counts towards maxTruncatedReplies.
	truncatedCount int

	// mu serializes the journal entries of concurrent tool calls, and guards jobState and repeats.
	mu sync.Mutex
	jobState
	repeatDetector repeatDetector
}

func (x *execution) runTurns(ctx context.Context) error {
	if err := x.replayJournal(ctx); err != nil {
		return err
	}
	for {
		if err := x.runCalls(ctx); err != nil {
			return err
		}
		if err := x.takeSteering(ctx); err != nil || x.output != nil {
			return err
		}
		if x.truncatedCount >= maxTruncatedReplies {
			return apperror.New(errorcode.FailedPrecondition,
				"The model's last %d replies were truncated or had malformed tool calls; raise its output limit under extra in config.yaml, or use another model.", maxTruncatedReplies)
		}
		if err := x.callModel(ctx); err != nil {
			return err
		}
	}
}

func (x *execution) replayJournal(ctx context.Context) error {
	if x.Journal == nil {
		return nil
	}
	entries, err := x.Journal.Load(ctx)
	if err != nil {
		return err
	}
	for i, raw := range entries {
		var e journalEntry
		if err := json.Unmarshal(raw, &e, jsonutil.Lenient); err != nil {
			return fmt.Errorf("read entry %d of the journal: %w", i+1, err)
		}
		x.applyEntry(e)
	}
	if len(x.openItems) == 0 {
		return nil
	}
	return x.discardItems(ctx, x.openItems, x.newLogEvent("The model's reply was interrupted, and is asked for again."))
}

func (x *execution) takeSteering(ctx context.Context) error {
	if x.ListSteeringMessages == nil {
		return nil
	}
	messages, err := x.ListSteeringMessages(ctx, x.steeringCount)
	if err != nil || len(messages) == 0 {
		return err
	}
	return x.commitEntry(ctx, journalEntry{SteeringMessages: messages})
}

func (x *execution) callModel(ctx context.Context) error {
	if x.CheckBudget != nil {
		if err := x.CheckBudget(ctx); err != nil {
			return err
		}
	}
	t := newTurn(ctx, x)
	defer t.cancel(nil)
	reply, err := x.model.Complete(t.ctx, x.buildRequest(), t)
	switch {
	case t.ctx.Err() != nil:
		return context.Cause(t.ctx)
	case err == nil:
		x.countTruncatedReply(reply)
		return t.commitReply(reply)
	}
	if discardErr := x.discardItems(ctx, x.openItems); discardErr != nil {
		return discardErr
	}
	if sizes := planTruncation(x.history); apperror.HasCode(err, errorcode.LimitExceeded) && len(sizes) > 0 {
		return x.commitEntry(ctx, journalEntry{TruncationSizes: sizes},
			x.newLogEvent(fmt.Sprintf("The model's context is full, so old tool results or arguments were shortened (in %d messages).", len(sizes))))
	}
	return err
}

func (x *execution) countTruncatedReply(reply llm.Reply) {
	hasValidCall := slices.ContainsFunc(reply.Calls, func(call llm.Call) bool { return !call.Malformed })
	if x.truncatedCount++; hasValidCall || len(reply.Calls) == 0 && !reply.Truncated {
		x.truncatedCount = 0
	}
}

func (x *execution) buildRequest() llm.Request {
	request := llm.Request{Instructions: x.Instructions, IsContinuation: x.partialAnswer != ""}
	for _, exchange := range x.PreviousExchanges {
		request.Messages = append(request.Messages, llm.Message{Role: llm.User, Text: exchange.Prompt})
		if exchange.Answer != "" {
			request.Messages = append(request.Messages, llm.Message{Role: llm.Assistant, Text: exchange.Answer})
		}
	}
	request.Messages = slices.Concat(request.Messages, []llm.Message{{Role: llm.User, Text: x.Prompt}}, x.history)
	for _, tool := range x.Tools {
		request.Tools = append(request.Tools, llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters})
	}
	return request
}

// commitEntry appends e and events to the journal atomically, and applies e to the job's state.
func (x *execution) commitEntry(ctx context.Context, e journalEntry, events ...event.Event) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.Journal == nil {
		for _, pendingEvent := range events {
			x.OnEvent(pendingEvent)
		}
	} else {
		raw, err := json.Marshal(e, jsonutil.Lenient)
		if err != nil {
			return err
		}
		if err := x.Journal.Append(ctx, raw, events...); err != nil {
			return err
		}
	}
	x.applyEntry(e)
	return nil
}

// discardItems commits a discard event for each of items, followed by extraEvents.
func (x *execution) discardItems(ctx context.Context, items []itemRef, extraEvents ...event.Event) error {
	if len(items)+len(extraEvents) == 0 {
		return nil
	}
	e, events := x.buildDiscardEntry(items)
	return x.commitEntry(ctx, e, append(events, extraEvents...)...)
}

func (x *execution) buildDiscardEntry(items []itemRef) (e journalEntry, events []event.Event) {
	for _, ref := range items {
		e.DiscardedItemIDs = append(e.DiscardedItemIDs, ref.ID)
		events = append(events, x.newDetailEvent(ref, event.Detail{Discard: true}))
	}
	return e, events
}

func (x *execution) newDetailEvent(ref itemRef, d event.Detail) event.Event {
	d.Actor, d.StepID, d.Category, d.ItemID = x.Actor, x.StepID, ref.Category, ref.ID
	return event.Event{Detail: &d}
}

func (x *execution) newLogEvent(text string) event.Event {
	return x.newDetailEvent(itemRef{event.Log, newID()}, event.Detail{Delta: text, Done: true})
}

// newID returns an ID for an item or a model call. It is random, so it does not collide with the IDs of a crashed
// process.
func newID() string { return randomid.New(12) }
