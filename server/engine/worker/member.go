package worker

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"squadwatch/server/agent/backend"
	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/tools/files"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A member is a configured agent within an attempt: the step's member, or a sub-agent.
type member struct {
	event.Actor
	// spec is the squad's member, or for a sub-agent, that of the step.
	spec         *definition.Member
	instructions string
	// tools excludes the tools that are bound to one member, such as delegate.
	tools       []loop.Tool
	canDelegate bool
	depth       int
	// journalID identifies the member's journals within the step, and is stable across a continuation. It is the id of the call
	// that created a sub-agent, and empty for the step's member.
	journalID string
	// deliveredCount counts the inbox messages that its backend has received.
	deliveredCount int
}

// A conversation is the input of one run of a member's backend.
type conversation struct {
	// name distinguishes it from the member's other conversations in the step.
	name             string
	earlierExchanges []loop.Exchange
	prompt           string
	// tools are offered in addition to member.tools.
	tools []loop.Tool
}

// GetBackend returns spec's external backend, or else the built-in loop with spec.Model.
func (w *Worker) GetBackend(spec *definition.Member) (loop.Backend, error) {
	if spec.Backend != nil {
		return backend.New(*spec.Backend), nil
	}
	model, err := w.Machine.Models.GetModel(spec.Model)
	if err != nil {
		return nil, err
	}
	return loop.Loop{Model: model}, nil
}

// newStepMember returns the step's own member.
func (a *attempt) newStepMember(ctx context.Context) (*member, error) {
	if a.squad = a.worker.Machine.FindSquad(a.run); a.squad == nil || a.squad.FindMember(a.step.Role) == nil {
		return nil, apperror.New(errorcode.Conflict, "this server has no squad %q with the role %q; all nodes need the same squad files", a.run.Squad, a.step.Role)
	}
	stepMember := &member{Actor: a.step.Actor, spec: a.squad.FindMember(a.step.Role)}
	stepMember.canDelegate = stepMember.spec.Tools.IncludesTool(definition.DelegateTool)
	stepMember.instructions = a.buildInstructions(fmt.Sprintf("You are the %s. %s", stepMember.Role, stepMember.spec.Responsibilities), stepMember.spec.Instructions)
	var err error
	stepMember.tools, err = a.listGrantedTools(ctx, stepMember.spec)
	return stepMember, err
}

func (a *attempt) listGrantedTools(ctx context.Context, spec *definition.Member) ([]loop.Tool, error) {
	if a.run.Kind == store.KindChat {
		return []loop.Tool{a.newStartSquadTool()}, nil
	}
	w, directory := a.worker, a.worker.Workspaces.GetRunDirectory(a.RunID)
	runID := a.RunID // A task outlives the attempt, so its callback must not capture a.
	tools := slices.Concat(
		files.NewTools(directory),
		web.NewTools(w.WebClient, web.TrustedSources{
			ListUserMessages: a.listUserMessages, Attachments: w.Workspaces.GetAttachmentDirectory(a.run.SessionID),
			ListToolCalls: func(ctx context.Context, names ...string) ([]*fold.Item, error) {
				currentCalls, previousCalls, err := a.listToolCalls(ctx, names...)
				return append(currentCalls, previousCalls...), err
			},
		}),
		w.Shell.NewTools(shell.ToolOptions{
			RunID: runID, Workspace: string(directory), AllowNetwork: spec.Network,
			Emit: func(taskEvent event.Event) { w.Tasks.recordEvent(runID, taskEvent) },
		}),
	)
	for _, server := range spec.Tools.ListServers() {
		serverTools, err := w.MCP.ListTools(ctx, a.run.Project, server)
		if err != nil {
			return nil, err
		}
		tools = append(tools, serverTools...)
	}
	// An unknown name in spec.Approve would let the intended tool run without approval.
	for _, name := range slices.Concat(spec.Tools, spec.Approve).ListMCPTools() {
		if !slices.ContainsFunc(tools, func(tool loop.Tool) bool { return tool.Name == name }) {
			return nil, apperror.New(errorcode.Invalid, "the squad names the tool %s, which its MCP server does not offer; squadwatch doctor lists those that it does", name)
		}
	}
	return slices.DeleteFunc(tools, func(tool loop.Tool) bool { return !spec.Tools.IncludesTool(tool.Name) }), nil
}

// requireApproval returns a copy of tool that requires approval for every call. A reason from tool.Approval takes
// precedence.
func requireApproval(tool loop.Tool) loop.Tool {
	originalCheck := tool.GetApprovalReason
	tool.GetApprovalReason = func(input jsontext.Value) (reason string) {
		if originalCheck != nil {
			reason = originalCheck(input)
		}
		return cmp.Or(reason, "The squad asks a person before each use of this tool.")
	}
	return tool
}

// runAgent starts or resumes m's backend on input, and returns its output.
func (a *attempt) runAgent(ctx context.Context, m *member, input conversation) (string, error) {
	agentBackend, err := a.worker.GetBackend(m.spec)
	if err != nil {
		return "", err
	}
	tools := slices.Concat(m.tools, input.tools)
	if m.canDelegate {
		tools = append(tools, a.newDelegateTool(m))
	}
	for i, tool := range tools {
		if m.spec.Approve.IncludesTool(tool.Name) {
			tools[i] = requireApproval(tool)
		}
	}
	if a.run.Kind == store.KindChat {
		input.earlierExchanges = a.request.EarlierExchanges
	}
	ctx, unregister := a.members.registerMember(ctx, m.MemberID())
	defer unregister()
	result, err := agentBackend.Run(ctx, loop.Job{
		Actor: m.Actor, StepID: a.StepID, Workspace: string(a.worker.Workspaces.GetRunDirectory(a.RunID)),
		Instructions: m.instructions, PreviousExchanges: input.earlierExchanges, Prompt: input.prompt, Tools: tools,
		OnEvent:     a.stream.Emit,
		Journal:     journal{a, m, state.JournalRef{StepID: a.StepID, Name: "history/" + m.journalID + input.name}},
		CheckBudget: func(ctx context.Context) error { return a.checkBudget(ctx, m) },
		ListSteeringMessages: func(ctx context.Context, deliveredCount int) ([]string, error) {
			return a.readInbox(ctx, m, deliveredCount)
		},
		RequestApproval: a.requestApproval,
	})
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return result.Output, nil
}
