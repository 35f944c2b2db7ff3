package loop

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"squadwatch/shared/event"
)

// saveTimeout limits the time to record a call that finished while its job was being cancelled.
const saveTimeout = 5 * time.Second

// Messages sent to the model instead of a tool result.
const (
	unknownResultMessage = "The outcome of this call is unknown: the server stopped while it ran. It may or may not have taken effect, so check before you repeat it."
	malformedCallMessage = "This call was not run: its arguments were cut off or were not a JSON object. Make it again; if its content is long, split it into several calls."
)

// runCalls runs the pending calls of the last reply in order. Adjacent calls of Parallel tools run concurrently.
func (x *execution) runCalls(ctx context.Context) error {
	remainingCalls := slices.DeleteFunc(slices.Clone(x.pendingCalls), func(call *pendingCall) bool { return call.result != nil })
	for len(remainingCalls) > 0 {
		batchSize := 1
		for batchSize < len(remainingCalls) && x.findTool(remainingCalls[0].Name).Parallel && x.findTool(remainingCalls[batchSize].Name).Parallel {
			batchSize++
		}
		errs := make([]error, batchSize)
		var group sync.WaitGroup
		for i, call := range remainingCalls[:batchSize] {
			group.Go(func() { errs[i] = x.runCall(ctx, call) })
		}
		group.Wait()
		// An error that ends the job takes precedence over a suspension.
		for _, err := range errs {
			if err != nil && !isSuspension(err) {
				return err
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		remainingCalls = remainingCalls[batchSize:]
	}
	return nil
}

// findTool returns the zero Tool for a name that the job does not have.
func (x *execution) findTool(name string) Tool {
	if i := slices.IndexFunc(x.Tools, func(tool Tool) bool { return tool.Name == name }); i >= 0 {
		return x.Tools[i]
	}
	return Tool{}
}

func (x *execution) runCall(ctx context.Context, pending *pendingCall) error {
	tool := x.findTool(pending.Name)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case pending.started && !tool.Resumable:
		return x.recordResult(ctx, pending, ToolResult{Text: unknownResultMessage}, event.Tool{Status: event.ToolUnknown})
	case pending.Malformed:
		return x.rejectCall(ctx, pending, malformedCallMessage)
	case tool.Run == nil:
		return x.rejectCall(ctx, pending, x.formatUnknownTool(pending.Name))
	}

	call := Call{
		Actor: x.Actor, Ref: event.CallRef{StepID: x.StepID, ItemID: pending.itemID}, Input: jsontext.Value(pending.Arguments),
		EmitProgress: func(text string) {
			x.OnEvent(x.newDetailEvent(itemRef{event.ToolCall, pending.itemID}, event.Detail{Delta: text}))
		},
	}
	decision, err := x.requestApproval(ctx, tool, call)
	if err != nil {
		return err
	}
	if call.Approved = decision != nil && decision.Approved; decision != nil && !decision.Approved {
		return x.rejectCall(ctx, pending, strings.TrimSpace("This call was denied, and was not run. "+decision.Reason))
	}
	if err := x.commitEntry(ctx, journalEntry{StartedCallItemID: pending.itemID}); err != nil {
		return err
	}

	startTime := time.Now()
	result, err := runWithRecovery(ctx, tool, call)
	abortErr, isAborted := errors.AsType[abortError](err)
	switch {
	case isAborted:
		return abortErr.error
	case isSuspension(err):
		return err
	case ctx.Err() != nil && (err != nil || result.Failed):
		return context.Cause(ctx)
	case err != nil:
		result = ToolResult{Text: err.Error(), Failed: true}
	}
	toolDetail := event.Tool{Status: event.ToolSucceeded, DurationMs: new(int(time.Since(startTime).Milliseconds())), ExitCode: result.ExitCode}
	if result.Failed {
		toolDetail.Status = event.ToolFailed
	}
	if call.Approved && decision.Reason != "" {
		result.LoggedText = cmp.Or(result.LoggedText, result.Text)
		result.Text += "\n\nThe person who approved this call added: " + decision.Reason
	}
	return x.recordResult(ctx, pending, result, toolDetail)
}

// requestApproval returns the decision on call, or nil if call requires no approval.
func (x *execution) requestApproval(ctx context.Context, tool Tool, call Call) (*event.Decision, error) {
	if tool.GetApprovalReason == nil {
		return nil, nil
	}
	reason := tool.GetApprovalReason(call.Input)
	switch {
	case reason == "":
		return nil, nil
	case x.RequestApproval == nil:
		return &event.Decision{Reason: "It needs approval, and there is nobody to ask."}, nil
	case len(call.Input) > event.MaxPromptBytes:
		return &event.Decision{Reason: "It needs approval, and its arguments are too long to show."}, nil
	}
	decision, err := x.RequestApproval(ctx, event.Approval{
		Actor: x.Actor, ApprovalID: call.Ref.ItemID, Call: call.Ref, Tool: tool.Name, Input: string(call.Input), Why: reason,
	})
	return &decision, err
}

// runWithRecovery calls tool.Run and converts a panic, such as one in a document parser, to an error.
func runWithRecovery(ctx context.Context, tool Tool, call Call) (result ToolResult, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "tool panicked", "tool", tool.Name, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s failed with an internal error", tool.Name)
		}
	}()
	return tool.Run(ctx, call)
}

func (x *execution) formatUnknownTool(name string) string {
	names := make([]string, len(x.Tools))
	for i, tool := range x.Tools {
		names[i] = tool.Name
	}
	return fmt.Sprintf("There is no tool named %.100q. Your tools: %s.", name, cmp.Or(strings.Join(names, ", "), "none"))
}

func (x *execution) rejectCall(ctx context.Context, pending *pendingCall, reason string) error {
	return x.recordResult(ctx, pending, ToolResult{Text: reason}, event.Tool{Status: event.ToolFailed})
}

// recordResult records the result of pending, even if ctx has been cancelled.
func (x *execution) recordResult(ctx context.Context, pending *pendingCall, result ToolResult, toolDetail event.Tool) error {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
		defer cancel()
	}
	toolDetail.Name, toolDetail.Output = event.TruncateEnd(pending.Name, event.MaxIDBytes), event.TruncateEnd(cmp.Or(result.LoggedText, result.Text), event.MaxTextBytes)
	events := []event.Event{x.newDetailEvent(itemRef{event.ToolCall, pending.itemID}, event.Detail{Tool: &toolDetail})}

	x.mu.Lock()
	isRepeating := x.repeatDetector.recordCall(pending.Name, pending.Arguments, result.Text)
	x.mu.Unlock()
	if isRepeating && !result.IsFinal {
		result.Text += "\n\n" + repeatWarning
		events = append(events, x.newLogEvent("The model keeps repeating a call of "+toolDetail.Name+" with the same result, and was told to try something else."))
	}
	return x.commitEntry(ctx, journalEntry{CallResult: &callResult{ItemID: pending.itemID, Text: result.Text, IsFinal: result.IsFinal}}, events...)
}

func isSuspension(err error) bool {
	_, suspended := errors.AsType[*SuspendedError](err)
	return suspended
}
