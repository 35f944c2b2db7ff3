package worker

import (
	"context"
	"fmt"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
)

func (w *Worker) describeSquads() string {
	lines := []string{"The squads are:"}
	for _, squad := range w.Machine.ListSquads() {
		lines = append(lines, fmt.Sprintf("- %s: %s", squad.Name, strings.TrimSpace(squad.Description)))
	}
	return strings.Join(lines, "\n")
}

func (a *attempt) newStartSquadTool() loop.Tool {
	return loop.Tool{
		Name: "start_squad", Description: "Start a squad on a task in this session. It returns at once, while the squad works.",
		Parameters: loop.GenerateSchema[startSquadArguments](),
		Resumable:  true,
		Run: func(ctx context.Context, call loop.Call) (loop.ToolResult, error) {
			input, err := loop.DecodeArguments[startSquadArguments](call.Input)
			if err != nil {
				return loop.ToolResult{}, err
			}
			// Key makes a resumed call return the run that it already started.
			spec := store.NewRun{Scope: store.Scope{Project: a.run.Project}, Key: "advisor/" + a.RunID + "/" + call.Ref.ItemID}
			params := state.StartRunParams{Prompt: input.Prompt, Squad: input.Squad, Title: a.worker.Machine.BuildPreview(input.Title, state.MaxTitleLength), SessionID: a.run.SessionID}
			run, err := a.worker.StartRun(ctx, spec, params)
			if err != nil {
				state.LogFailure(ctx, "start a squad for the advisor", err)
				return loop.ToolResult{}, apperror.FromError(err)
			}
			return loop.ToolResult{Text: fmt.Sprintf("The squad %q has started on %q.", run.Squad, run.Title)}, nil
		},
	}
}

type startSquadArguments struct {
	Prompt string `json:"task" jsonschema:"The whole task."`
	Squad  string `json:"squad,omitempty" jsonschema:"The squad's name; standard by default."`
	Title  string `json:"title,omitempty" jsonschema:"A few words that name the work."`
}
