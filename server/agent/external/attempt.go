// Package external provides the settings, journal, budget and <think> filter shared by backends that run another program.
package external

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"strings"
	"sync"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/randomid"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// A Backend wraps Execute with the journal, the budget and the <think> filter.
type Backend struct {
	Execute func(ctx context.Context, a *Attempt) (output string, err error)
}

// An Attempt is one execution of a job by another program.
type Attempt struct {
	loop.Job
	// IDPrefix makes this attempt's IDs unique among attempts.
	IDPrefix string
	// steeringCount is the number of steering messages delivered to the program.
	steeringCount int
	// chargeModelCall charges a model call to the budget, and cancels the attempt if the budget is exhausted.
	chargeModelCall func()

	mu          sync.Mutex
	thinkFilter *thinkFilter
	Usage       []event.Usage
	// isBetweenCalls is true from a usage event until the first event of the next model call.
	isBetweenCalls bool
}

// A journalEntry is appended without Output when an attempt starts, and with Output when it succeeds.
type journalEntry struct {
	Output *string `json:"output,omitzero"`
}

// InterruptionNotice is appended to the prompt of a restarted job.
const InterruptionNotice = "An earlier attempt at this task was interrupted, and what it did is unknown. " +
	"Some of the work may be in the workspace already, so check before you repeat anything."

// Run executes job, or returns its journaled output if it has already finished.
func (b Backend) Run(ctx context.Context, job loop.Job) (loop.Result, error) {
	a := &Attempt{Job: job, IDPrefix: randomid.New(6) + "-", thinkFilter: newThinkFilter(job.OnEvent)}
	lastEntry, err := a.loadLastEntry(ctx)
	switch {
	case err != nil:
		return loop.Result{}, err
	case lastEntry != nil && lastEntry.Output != nil:
		return loop.Result{Output: *lastEntry.Output}, nil
	case lastEntry != nil:
		a.Prompt += "\n\n" + InterruptionNotice
		a.EmitLog("The member's program was interrupted. It is started again, and told so.")
	}
	output, err := a.runWithBudget(ctx, b.Execute)
	if err == nil {
		output = a.thinkFilter.finishOutput(output, a.newDetail(event.StepOutput))
		err = a.appendEntry(ctx, journalEntry{Output: &output})
	}
	a.thinkFilter.flush()
	if err != nil {
		return loop.Result{Usage: a.Usage}, err
	}
	return loop.Result{Output: output, Usage: a.Usage}, nil
}

// runWithBudget calls execute with a context that is cancelled when the budget is exhausted.
func (a *Attempt) runWithBudget(ctx context.Context, execute func(context.Context, *Attempt) (string, error)) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.chargeModelCall = func() {
		if a.CheckBudget != nil && ctx.Err() == nil {
			if err := a.CheckBudget(ctx); err != nil {
				cancel(err)
			}
		}
	}
	if a.chargeModelCall(); ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	initialSteering, err := a.TakeSteering(ctx)
	if err != nil {
		return "", err
	}
	if initialSteering != "" {
		a.Prompt += "\n\n" + initialSteering
	}
	if err := a.appendEntry(ctx, journalEntry{}); err != nil {
		return "", err
	}
	output, err := execute(ctx, a)
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if undeliveredSteering, _ := a.TakeSteering(ctx); undeliveredSteering != "" { // An error here does not invalidate output.
		a.EmitLog("A message was not delivered: this member's program cannot be steered while it works.")
	}
	return output, err
}

// TakeSteering returns the undelivered steering messages, joined into one text.
func (a *Attempt) TakeSteering(ctx context.Context) (string, error) {
	if a.ListSteeringMessages == nil {
		return "", nil
	}
	messages, err := a.ListSteeringMessages(ctx, a.steeringCount)
	a.steeringCount += len(messages)
	return strings.Join(messages, "\n\n"), err
}

func (a *Attempt) loadLastEntry(ctx context.Context) (*journalEntry, error) {
	if a.Journal == nil {
		return nil, nil
	}
	entries, err := a.Journal.Load(ctx)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	var lastEntry journalEntry
	return &lastEntry, json.Unmarshal(entries[len(entries)-1], &lastEntry, jsonutil.Lenient)
}

func (a *Attempt) appendEntry(ctx context.Context, m journalEntry) error {
	if a.Journal == nil {
		return nil
	}
	encoded, err := json.Marshal(m, jsonutil.Lenient)
	if err != nil {
		return err
	}
	return a.Journal.Append(ctx, encoded)
}

// Emit records e and charges model calls to the budget.
func (a *Attempt) Emit(e event.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// An external program's model calls cannot be intercepted, so each is charged at its first event.
	isModelOutput := e.Detail != nil && (e.Detail.Category == event.Thought || e.Detail.Category == event.StepOutput)
	if a.isBetweenCalls && (isModelOutput || e.Usage != nil) {
		a.isBetweenCalls = false
		a.chargeModelCall()
	}
	if e.Usage != nil {
		a.isBetweenCalls = true
		a.Usage = append(a.Usage, *e.Usage)
	}
	a.thinkFilter.filterEvent(e)
}

// newDetail returns an empty detail of a new item in the member's step.
func (a *Attempt) newDetail(category event.Category) event.Detail {
	return event.Detail{Actor: a.Actor, StepID: a.StepID, Category: category, ItemID: a.IDPrefix + randomid.New(8)}
}

// EmitLog emits text as a completed log item.
func (a *Attempt) EmitLog(text string) {
	d := a.newDetail(event.Log)
	d.Delta, d.Done = text, true
	a.Emit(event.Event{Detail: &d})
}

// maxReportedInvalidLines is the maximum number of invalid lines that are logged.
const maxReportedInvalidLines = 5

// NewDecoder returns a decoder that converts the program's output in format to the member's events.
func (a *Attempt) NewDecoder(format adapter.Format) *adapter.Decoder {
	invalidLineCount := 0
	return formats.NewDecoder(adapter.Options{
		Format: format, Live: true, Embedding: &adapter.Embedding{Actor: a.Actor, StepID: a.StepID, Prefix: a.IDPrefix},
		OnInvalidLine: func(line int, err error) {
			if invalidLineCount++; invalidLineCount <= maxReportedInvalidLines {
				a.EmitLog(fmt.Sprintf("Line %d of the program's output was skipped: %v", line, err))
			}
		},
	}, a.Emit)
}

// MaxErrorBytes limits the error text taken from another program.
const MaxErrorBytes = 2 << 10
