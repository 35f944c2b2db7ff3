package shell

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"time"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/event"
)

// The limits of a foreground command's output in the result that the model receives.
const (
	resultHeadBytes = 16 << 10
	resultTailBytes = 32 << 10
)

const maxWaitDuration = 10 * time.Minute

// NewTools returns shell, task_output and task_kill.
func (m *Manager) NewTools(options ToolOptions) []loop.Tool {
	t := shellTools{m, options}
	return []loop.Tool{
		loop.NewTool(loop.Tool{Name: "shell", Description: t.describeShell(), GetApprovalReason: t.getApprovalReason}, t.runShell),
		loop.NewTool(loop.Tool{
			Name:        "task_output",
			Description: "Read what a background task has printed since you last read it, and learn whether it still runs.",
		}, t.readTaskOutput),
		loop.NewTool(loop.Tool{
			Name:        "task_kill",
			Description: "End a background task and everything it started. Its output stays readable.",
		}, t.killTask),
	}
}

type shellTools struct {
	*Manager
	options ToolOptions
}

func (t shellTools) describeShell() string {
	text := fmt.Sprintf("Run a bash command in the workspace, with no input, for at most %s. Each call starts afresh, "+
		"and whatever it leaves running is ended: for servers and long jobs set background instead of using &.", t.sandbox.GetTimeout(false))
	if !t.IsSandboxed() {
		return text + " A person must approve each command, so use few."
	}
	text += " Only the workspace and $HOME keep what you write."
	switch {
	case t.options.AllowNetwork:
		return text
	case t.sandbox.SharesLocalhost():
		return text + " Your commands share a localhost. For anything beyond it set network, which a person must approve."
	default:
		return text + " Each command has its own localhost. For anything beyond it set network, which a person must approve."
	}
}

type shellArguments struct {
	Command    string `json:"command"`
	Background bool   `json:"background,omitzero" jsonschema:"Return a task id at once, and leave the command running."`
	Network    bool   `json:"network,omitzero" jsonschema:"The command needs the network."`
}

func (t shellTools) getApprovalReason(input jsontext.Value) string {
	args, err := loop.DecodeArguments[shellArguments](input)
	switch {
	case !t.IsSandboxed():
		return "There is no sandbox on this server, so the command can do whatever the server's account can."
	case err == nil && args.Network && !t.options.AllowNetwork:
		return "The command asks for the network, which includes this machine's own ports."
	default:
		return ""
	}
}

func (t shellTools) runShell(ctx context.Context, call loop.Call, args shellArguments) (loop.ToolResult, error) {
	switch {
	case strings.TrimSpace(args.Command) == "":
		return loop.ToolResult{}, errors.New("command must not be empty")
	case len(args.Command) > event.MaxMessageBytes:
		return loop.ToolResult{}, fmt.Errorf("command is longer than %d bytes; write it to a file and run that", event.MaxMessageBytes)
	case strings.ContainsRune(args.Command, 0):
		return loop.ToolResult{}, errors.New("command must not contain a NUL byte")
	case t.getApprovalReason(call.Input) != "" && !call.Approved:
		return loop.ToolResult{}, errors.New("the command needs a person's approval, and does not have it")
	}
	command := sandbox.Command{Script: args.Command, Workspace: t.options.Workspace, AllowNetwork: args.Network || t.options.AllowNetwork}
	if !args.Background {
		return t.runInForeground(ctx, call, command)
	}
	task, err := t.startTask(ctx, t.options, call, command)
	if err != nil {
		return loop.ToolResult{}, err
	}
	return loop.ToolResult{Text: fmt.Sprintf("Started background task %s. Read it with task_output.", task.id)}, nil
}

func (t shellTools) runInForeground(ctx context.Context, call loop.Call, command sandbox.Command) (loop.ToolResult, error) {
	privateFile := redact.FindPrivateFileInScript(command.Script)
	j, jobCtx := newJob(ctx, commandHeadBytes, redact.FilterToolStream(privateFile, call.EmitProgress))
	defer j.cancel(nil)
	unregister, err := t.registerJob(ctx, t.options.RunID, j, nil)
	if err != nil {
		return loop.ToolResult{}, err
	}
	j.runCommand(jobCtx, command, t.sandbox.GetTimeout(false))
	unregister()
	if err := ctx.Err(); err != nil {
		return loop.ToolResult{}, err
	}

	text := j.output.getText()
	status := fmt.Sprintf("The command %s.", j.result)
	result := buildToolResult(text, status, privateFile)
	result.Text = appendStatus(truncateMiddle(text), status)
	if j.result.startErr == nil && j.result.Signal == "" {
		result.ExitCode = &j.result.Code
	}
	result.Failed = result.ExitCode == nil || *result.ExitCode != 0
	return result, nil
}

func truncateMiddle(text string) string {
	if len(text) <= resultHeadBytes+resultTailBytes {
		return text
	}
	head, tail := takeHeadLines(text, resultHeadBytes), takeTailLines(text, resultTailBytes)
	return head + "\n[The middle is left out. To see it, send the output to a file and search that.]\n" + tail
}

// buildToolResult returns text and status as a tool result. If privateFile is not empty, only its name and the size of
// text are logged.
func buildToolResult(text, status, privateFile string) loop.ToolResult {
	logged := redact.FilterToolOutput(privateFile, text)
	return loop.ToolResult{Text: appendStatus(text, status), LoggedText: appendStatus(logged, status)}
}

func appendStatus(text, status string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + status + "]"
}
