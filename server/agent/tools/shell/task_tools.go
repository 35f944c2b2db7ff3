package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/redact"
)

type taskArguments struct {
	TaskID string `json:"task_id,omitzero" jsonschema:"The id that shell returned. May be left out if you have started only one task."`
}

type taskOutputArguments struct {
	taskArguments
	WaitSeconds float64 `json:"wait_seconds,omitzero" jsonschema:"First wait up to this long for the task to end. At most 600."`
	SkipToEnd   bool    `json:"skip_to_end,omitzero" jsonschema:"Of a long backlog, read only the end."`
}

// taskIDAliases are names that models use for task_id, and are not in the schema.
// Ignoring them would select the member's only task even if the ID is wrong.
type taskIDAliases struct {
	CamelCaseID string `json:"taskId"`
	ID          string `json:"id"`
}

// findTask returns the task with taskID or, if call has no task ID, the caller's only task.
func (t shellTools) findTask(call loop.Call, taskID string) (*task, error) {
	aliases, err := loop.DecodeArguments[taskIDAliases](call.Input)
	if err != nil {
		return nil, err
	}
	taskID = cmp.Or(taskID, aliases.CamelCaseID, aliases.ID)
	var matchingTasks []*task
	for _, task := range t.listTasks(t.options.RunID) {
		if task.id == taskID || taskID == "" && task.owner.MemberID() == call.Actor.MemberID() {
			matchingTasks = append(matchingTasks, task)
		}
	}
	switch len(matchingTasks) {
	case 0:
		return nil, errors.New("task not found: the id is wrong, or the task was lost with the server that ran it")
	case 1:
		return matchingTasks[0], nil
	default:
		return nil, fmt.Errorf("you have started %d tasks; say which with task_id", len(matchingTasks))
	}
}

func (t shellTools) readTaskOutput(ctx context.Context, call loop.Call, args taskOutputArguments) (loop.ToolResult, error) {
	task, err := t.findTask(call, args.TaskID)
	if err != nil {
		return loop.ToolResult{}, err
	}
	timeout := time.Duration(min(args.WaitSeconds, maxWaitDuration.Seconds()) * float64(time.Second))
	if err := task.waitForExit(ctx, timeout); err != nil {
		return loop.ToolResult{}, err
	}
	text, status := task.readOutput(call.Actor.MemberID(), args.SkipToEnd)
	return buildToolResult(text, status, redact.FindPrivateFileInScript(task.command)), nil
}

func (t shellTools) killTask(ctx context.Context, call loop.Call, args taskArguments) (loop.ToolResult, error) {
	task, err := t.findTask(call, args.TaskID)
	if err != nil {
		return loop.ToolResult{}, err
	}
	if err := task.killAndWait(ctx, reasonTaskKill); err != nil {
		return loop.ToolResult{}, err
	}
	return loop.ToolResult{Text: task.reportStatus(call.Actor.MemberID())}, nil
}
