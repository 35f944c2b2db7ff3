package worker

import (
	"context"
	"fmt"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/shared/event"
)

// planArguments only defines the schema of submit_plan. plan.Parse accepts more spellings.
type planArguments struct {
	Steps []struct {
		ID           string   `json:"id" jsonschema:"A short name, such as find-sources."`
		Role         string   `json:"role" jsonschema:"The member that does it."`
		Title        string   `json:"title" jsonschema:"One line for the person, in the language of the task."`
		Instructions string   `json:"instructions" jsonschema:"What to find out or produce, and in what form."`
		Needs        []string `json:"needs,omitempty" jsonschema:"The ids of the steps whose outputs it is given."`
	} `json:"steps"`
}

// runOrganizer requests a plan from organizer. It retries an invalid plan once, and then uses squad.Fallback.
func (a *attempt) runOrganizer(ctx context.Context, organizer *member) (stepResult, error) {
	input := conversation{prompt: a.buildPrompt(), tools: []loop.Tool{a.newPlanTool()}}
	planText, err := a.runAgent(ctx, organizer, input)
	if err != nil {
		return stepResult{}, err
	}
	steps, parseErr := a.parsePlan(planText)
	if parseErr != nil {
		a.emitLogOnce("unusable-plan", fmt.Sprintf("The plan cannot be used (%v). Asking once more.", parseErr))
		input.name, input.earlierExchanges = "again", []loop.Exchange{{Prompt: input.prompt, Answer: planText}}
		input.prompt = fmt.Sprintf("That plan cannot be used: %v. Call submit_plan with the whole plan, corrected.", parseErr)
		if planText, err = a.runAgent(ctx, organizer, input); err != nil {
			return stepResult{}, err
		}
		steps, parseErr = a.parsePlan(planText)
	}
	if parseErr != nil {
		a.emitLogOnce("default-plan", fmt.Sprintf("There is still no usable plan (%v). Going on with the squad's default plan.", parseErr))
		steps = a.squad.Fallback
	}
	steps = plan.AddAnswerStep(steps, a.squad.Leader)
	planMarkdown := describePlan(steps)
	return stepResult{
		output:            planMarkdown,
		events:            []event.Event{state.NewCompleteItem(a.step.Actor, a.StepID, event.StepOutput, planMarkdown)},
		addFollowingSteps: func(tx *recorder.Tx) error { return a.worker.Machine.AddPlan(tx, a.squad, steps) },
	}, nil
}

// emitLogOnce emits text as a log item of the step's member. name deduplicates it across attempts.
func (a *attempt) emitLogOnce(name, text string) {
	line := state.NewCompleteItem(a.step.Actor, a.StepID, event.Log, text)
	line.Key = "note/" + a.StepID + "/" + name
	a.stream.Emit(line)
}

// parsePlan redacts planText before parsing, so that the step ids equal those in the log.
func (a *attempt) parsePlan(planText string) ([]plan.Step, error) {
	return plan.Parse(a.worker.Recorder.Redact(planText), a.squad.Roles())
}

// newPlanTool returns submit_plan, which ends the organizer's loop with its input as the output, valid or not.
func (a *attempt) newPlanTool() loop.Tool {
	return loop.Tool{
		Name: "submit_plan", Description: "Submit the steps of the plan. This ends your work.",
		Parameters: loop.GenerateSchema[planArguments](), Resumable: true,
		Run: func(_ context.Context, call loop.Call) (loop.ToolResult, error) {
			result := loop.ToolResult{Text: string(call.Input), LoggedText: "The plan is accepted.", IsFinal: true}
			if _, parseErr := a.parsePlan(result.Text); parseErr != nil {
				result.LoggedText, result.Failed = parseErr.Error(), true
			}
			return result, nil
		},
	}
}

func describePlan(steps []plan.Step) string {
	var text strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&text, "- **%s** (%s)", step.Title, step.Role)
		if step.Instructions != "" {
			fmt.Fprintf(&text, ": %s", strings.Join(strings.Fields(step.Instructions), " "))
		}
		text.WriteString("\n")
	}
	return text.String()
}
