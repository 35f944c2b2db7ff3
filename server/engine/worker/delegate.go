package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const (
	// maxDepth is the maximum nesting depth of sub-agents, and maxSubAgents their maximum count per run.
	maxDepth     = 3
	maxSubAgents = 50
	subAgentRole = "sub-agent"

	subAgentInstructions = `You are a sub-agent. Another agent has given you one piece of work, and sees only your last message.
Do that piece and nothing else. You share its files, so change only those that your task is about.
End with a complete report, in the language of the task: what you found or did, the evidence for it (file and page, or URL), and what you could not settle.`
)

type delegateArguments struct {
	Name   string   `json:"name,omitempty" jsonschema:"A few words that name the sub-agent."`
	Prompt string   `json:"task" jsonschema:"The whole assignment, and what to report. The sub-agent sees nothing of your conversation."`
	Role   string   `json:"role,omitempty" jsonschema:"One word for its kind of work."`
	Tools  []string `json:"tools,omitempty" jsonschema:"Which of your tools it gets. By default, all."`
}

// newDelegateTool runs sub-agents within their parent's attempt, so they need no worker of their own.
func (a *attempt) newDelegateTool(parent *member) loop.Tool {
	return loop.Tool{
		Name: definition.DelegateTool, Parameters: loop.GenerateSchema[delegateArguments](), Parallel: true, Resumable: true,
		Description: "Give a separate piece of work to a sub-agent, and wait for its report. Several calls in one turn run at the same time.",
		Run: func(ctx context.Context, call loop.Call) (loop.ToolResult, error) {
			input, err := loop.DecodeArguments[struct {
				delegateArguments
				// Aliases of "task" that models often use.
				PromptAlias       string `json:"prompt"`
				InstructionsAlias string `json:"instructions"`
			}](call.Input)
			if err != nil {
				return loop.ToolResult{}, err
			}
			params := input.delegateArguments
			params.Prompt = cmp.Or(params.Prompt, input.PromptAlias, input.InstructionsAlias)
			child, err := a.newSubAgent(parent, params, call.Ref)
			if err != nil {
				return loop.ToolResult{}, err
			}
			defer a.members.markWaiting(parent.MemberID())()
			output, err := a.runSubAgent(ctx, child, params, call)
			return loop.ToolResult{Text: output}, err
		},
	}
}

// newSubAgent returns the member that params describes, without an id.
func (a *attempt) newSubAgent(parent *member, params delegateArguments, call event.CallRef) (*member, error) {
	if err := state.CheckText("task", params.Prompt, event.MaxPromptBytes); err != nil {
		return nil, err
	}
	child := &member{
		Actor: event.Actor{Role: subAgentRole}, spec: parent.spec, depth: parent.depth + 1,
		instructions: a.buildInstructions(subAgentInstructions), journalID: state.GetItemID(call.Key(parent.MemberID())),
	}
	if role := strings.ToLower(a.worker.Recorder.Redact(params.Role)); plan.IsValidName(role) {
		child.Role = role
	}
	names := []string{definition.DelegateTool}
	for _, tool := range parent.tools {
		names = append(names, tool.Name)
	}
	requested := names
	if len(params.Tools) > 0 {
		requested = params.Tools
	}
	for _, name := range requested {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("a sub-agent cannot have the tool %.80q; it can have %s", name, strings.Join(names, ", "))
		}
	}
	child.tools = slices.DeleteFunc(slices.Clone(parent.tools), func(tool loop.Tool) bool { return !slices.Contains(requested, tool.Name) })
	child.canDelegate = child.depth < maxDepth && slices.Contains(requested, definition.DelegateTool)
	return child, nil
}

// runSubAgent starts or resumes child, and records its stop.
func (a *attempt) runSubAgent(ctx context.Context, child *member, params delegateArguments, call loop.Call) (string, error) {
	var registered *fold.Member
	if err := a.commitFenced(func(tx *recorder.Tx) (err error) {
		registered, err = a.registerSubAgent(tx, child.Role, params, call)
		return err
	}); err != nil {
		return "", loop.NewAbortError(err)
	}
	switch {
	case registered == nil:
		return "", fmt.Errorf("the run has had its limit of %d sub-agents; do this yourself", maxSubAgents)
	case registered.Status == event.MemberStopped:
		return "", fmt.Errorf("the sub-agent was %w", errMemberStopped)
	case registered.Status == event.MemberFailed:
		return "", fmt.Errorf("the sub-agent failed: %s", registered.Error)
	}
	child.Actor = registered.Actor()
	for {
		output, agentErr := a.runAgent(ctx, child, conversation{prompt: params.Prompt})
		if agentErr != nil {
			return "", a.handleSubAgentError(ctx, child, agentErr)
		}
		var hasUndelivered bool
		if err := a.commitFenced(func(tx *recorder.Tx) (err error) {
			if hasUndelivered, err = a.hasUndeliveredMessages(tx, child); err != nil || hasUndelivered {
				return err
			}
			return tx.Append(event.Event{Stop: &event.Stop{Actor: child.Actor, Status: event.MemberDone}})
		}); err != nil {
			return "", loop.NewAbortError(err)
		}
		if !hasUndelivered {
			return output, nil
		}
	}
}

// handleSubAgentError converts agentErr to the error of the parent's tool call. It emits a stop event if child itself
// failed.
func (a *attempt) handleSubAgentError(ctx context.Context, child *member, agentErr error) error {
	_, isSuspended := errors.AsType[*loop.SuspendedError](agentErr)
	_, isLimitError := errors.AsType[*limitError](agentErr)
	switch {
	case isSuspended:
		return agentErr
	case isLimitError || ctx.Err() != nil:
		return loop.NewAbortError(agentErr)
	case errors.Is(agentErr, errMemberStopped):
		return fmt.Errorf("the sub-agent was %w", errMemberStopped)
	}
	stop := &event.Stop{Actor: child.Actor, Status: event.MemberFailed, Error: a.worker.Machine.BuildPreview(agentErr.Error(), state.MaxReasonLength)}
	a.stream.Emit(event.Event{Stop: stop})
	return fmt.Errorf("the sub-agent failed: %s", stop.Error)
}

// registerSubAgent returns the member that call created, and creates it unless the run has maxSubAgents.
func (a *attempt) registerSubAgent(tx *recorder.Tx, role string, params delegateArguments, call loop.Call) (*fold.Member, error) {
	run, err := tx.GetRun()
	if err != nil {
		return nil, err
	}
	parent := run.FindMember(call.Actor.MemberID())
	if created := run.ListMembersCreatedBy(call.Ref.Key(parent.ID)); len(created) > 0 {
		return created[0], nil
	}
	subAgents := slices.DeleteFunc(slices.Clone(run.Members), func(m *fold.Member) bool { return m.Source != event.SourceAdHoc })
	if len(subAgents) >= maxSubAgents || parent.HasStopEvent {
		return nil, nil
	}
	// The ids of the squad's roles are reserved for its own members, which later steps may add.
	id := role
	if a.squad.FindMember(role) != nil {
		id += "-helper"
	}
	id = plan.FindUnusedID(id, func(id string) bool { return run.FindMember(id) != nil || a.squad.FindMember(id) != nil })
	err = tx.Append(event.Event{Member: &event.Member{
		Actor: event.Actor{Role: role, Member: id}, Source: event.SourceAdHoc, Parent: parent.ID, Call: &call.Ref,
		Name: cmp.Or(a.worker.Machine.BuildPreview(params.Name, state.MaxTitleLength), id), Responsibilities: a.worker.Machine.BuildPreview(params.Prompt, state.MaxReasonLength),
	}})
	if err == nil && run.RerunOf != "" {
		// The call's first event may be in the original run's log.
		err = tx.Append(event.Event{Detail: &event.Detail{
			Actor: call.Actor, Category: event.ToolCall, StepID: call.Ref.StepID, ItemID: call.Ref.ItemID,
			Tool: &event.Tool{Name: definition.DelegateTool, Input: string(call.Input)},
		}})
	}
	if err == nil {
		run, err = tx.GetRun()
	}
	if err != nil {
		return nil, err
	}
	return run.FindMember(id), nil
}
