// Package loop executes one step of one member. It defines the Backend interface and implements the built-in backend,
// a loop of model calls and tool calls. It has no storage dependency: persistent state goes through the hooks of a
// Job.
package loop

import (
	"context"

	"squadwatch/shared/event"
)

// A Backend executes jobs: the built-in loop, a subprocess or a remote runner.
type Backend interface {
	// Run emits the job's details and usage. The caller records phases and the member's start and stop. Run calls no hook
	// after it returns.
	Run(ctx context.Context, job Job) (Result, error)
}

// A Job is one step of one member. Every hook but OnEvent may be nil, and
// OnEvent and RequestApproval may be called from several goroutines at once.
type Job struct {
	Actor  event.Actor
	StepID string
	// Instructions is the system prompt. It is never part of an event.
	Instructions string
	// PreviousExchanges is the conversation before Prompt, oldest first.
	PreviousExchanges []Exchange
	Prompt            string
	Tools             []Tool
	// Workspace is the directory of the run's files.
	Workspace string

	OnEvent func(event.Event)
	// Journal allows the job to resume where a previous Run stopped.
	Journal Journal
	// CheckBudget is called before each model call. An error ends the job, which can be resumed.
	CheckBudget func(ctx context.Context) error
	// ListSteeringMessages returns the member's steering messages, oldest first, skipping the first deliveredCount. It is called
	// before each model call, and once more before the job ends.
	ListSteeringMessages func(ctx context.Context, deliveredCount int) ([]string, error)
	// RequestApproval returns the decision on request, or a *SuspendedError if it is undecided. A repeated request has the same
	// ApprovalID. If the hook is nil, every request is denied.
	RequestApproval func(ctx context.Context, request event.Approval) (event.Decision, error)
}

// An Exchange is a finished turn of a conversation.
type Exchange struct {
	Prompt string `json:"prompt"`
	Answer string `json:"answer"`
}

// A Journal persists one job's progress. Its entries are opaque and confidential: they contain the model's history
// verbatim, without redaction.
type Journal interface {
	// Load returns the entries in the order they were appended.
	Load(ctx context.Context) ([][]byte, error)
	// Append commits entry and events atomically, after all events passed to OnEvent. A job never calls it concurrently.
	Append(ctx context.Context, entry []byte, events ...event.Event) error
}

// A Result is the output and usage of a job.
type Result struct {
	// Output is the member's answer, without its thinking.
	Output string `json:"output"`
	// Usage lists the model calls of this Run. Each has been emitted too.
	Usage []event.Usage `json:"usage,omitempty"`
}

// SuspendedError is the error of a job that waits for an approval. Running the job again with its journal resumes it. The
// error propagates through a Resumable tool, joined with those of concurrent calls.
type SuspendedError struct{ ApprovalID string }

func (s *SuspendedError) Error() string { return "waiting for approval " + s.ApprovalID }
