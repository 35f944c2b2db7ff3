package loop

import (
	"context"
	"encoding/json/jsontext"

	"squadwatch/shared/event"
)

// A Tool is a function that a model can call.
type Tool struct {
	Name        string
	Description string
	// Parameters is the JSON Schema of the arguments.
	Parameters jsontext.Value
	// GetApprovalReason returns the reason that a call with input requires approval, or "" if it requires none. It may be nil.
	GetApprovalReason func(input jsontext.Value) string
	// MaskArguments returns the text to record instead of arguments, or "" to record them unchanged. It is also called with
	// prefixes of streaming arguments. It may be nil.
	MaskArguments func(arguments string) string
	// Parallel allows a call to run concurrently with adjacent Parallel calls of the same turn. All other calls run
	// sequentially.
	Parallel bool
	// Resumable allows a call that was interrupted by a crash or a suspension to run again with the same Ref. Otherwise
	// the model receives unknownResultMessage.
	Resumable bool
	// Run executes call. An error fails the call and its text is sent to the model, unless it is a *SuspendedError or wrapped
	// by NewAbortError.
	Run func(ctx context.Context, call Call) (ToolResult, error)
}

// A Call is one invocation of a tool.
type Call struct {
	// Actor and Ref name the call's item in the log. Ref is the same when a step resumes.
	Actor event.Actor
	Ref   event.CallRef
	// Input is a JSON object.
	Input jsontext.Value
	// Approved is true if the call required approval and received it.
	Approved bool
	// EmitProgress appends text to the call's item. It must not be called after Run returns.
	EmitProgress func(text string)
}

// A ToolResult is the result of a tool call.
type ToolResult struct {
	// Text is sent to the model.
	Text string
	// LoggedText, if set, is recorded instead of Text: a diff, or only the path and size of a private file.
	LoggedText string
	// Failed marks a call that ran and did not succeed.
	Failed   bool
	ExitCode *int
	// IsFinal ends the job after the turn's calls complete, with Text as its output.
	IsFinal bool
}

// NewAbortError wraps a tool's error so that it ends the job, and leaves the call without a result.
func NewAbortError(err error) error { return abortError{err} }

type abortError struct{ error }

func (a abortError) Unwrap() error { return a.error }
