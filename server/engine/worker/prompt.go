package worker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
)

const (
	// maxInputBytes bounds the total size of dependency outputs in one prompt.
	maxInputBytes      = 160 << 10
	agentsFile         = "AGENTS.md"
	maxAgentsFileBytes = 32 << 10
)

func joinParagraphs(texts ...string) string {
	var paragraphs []string
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			paragraphs = append(paragraphs, text)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

// buildInstructions returns a system prompt: memberInstructions, then the instructions common to all members of the run.
func (a *attempt) buildInstructions(memberInstructions ...string) string {
	parts := append(slices.Clip(memberInstructions), a.squad.Instructions, "Today is "+a.run.CreatedAt.Format(time.DateOnly)+".")
	if a.run.Repository {
		parts = append(parts, "The workspace is a copy of the person's git repository, with their uncommitted changes.")
	}
	if len(a.request.Files) > 0 {
		parts = append(parts, "The work began with these files:\n- "+strings.Join(a.request.Files, "\n- "))
	}
	if a.run.Kind == store.KindChat {
		return joinParagraphs(append(parts, a.worker.describeSquads())...)
	}
	if text, err := a.worker.Workspaces.GetRunDirectory(a.RunID).ReadFile(agentsFile); err == nil {
		parts = append(parts, "Follow the workspace's "+agentsFile+", and any that is nearer to a file you change:", state.TruncateForModel(string(text), maxAgentsFileBytes))
		a.emitLogOnce(agentsFile, fmt.Sprintf("Following %s (%d bytes).", agentsFile, len(text)))
	}
	return joinParagraphs(parts...)
}

// buildPrompt returns the step's first message.
func (a *attempt) buildPrompt() string {
	if a.run.Kind == store.KindChat || a.squad.IsSingleMember() && len(a.request.EarlierExchanges) == 0 {
		return a.request.Prompt
	}
	parts := []string{"# Task\n" + a.request.Prompt}
	for _, exchange := range a.request.EarlierExchanges {
		parts = append(parts, "# What this task follows up", exchange.Prompt, "Its answer was:", wrapInTag("earlier-answer", "", exchange.Answer))
	}
	if !a.squad.IsSingleMember() {
		parts = append(parts, a.formatInputs(), "# Your step: "+a.step.Title, a.spec.Instructions)
	}
	if a.spec.IsPlanning {
		parts = append(parts, a.buildPlanningPrompt())
	}
	return joinParagraphs(parts...)
}

// wrapInTag delimits text, which may contain headings.
func wrapInTag(tag, attributes, text string) string {
	return fmt.Sprintf("<%s>\n%s\n</%s>", strings.TrimSpace(tag+" "+attributes), strings.TrimSpace(text), tag)
}

// formatInputs formats the outputs of the step's dependencies. If their total exceeds maxInputBytes, the longest are
// truncated.
func (a *attempt) formatInputs() string {
	var sizes []int
	for _, id := range a.step.Needs {
		sizes = append(sizes, len(a.outputs[id]))
	}
	sizeCap := findSizeCap(sizes, maxInputBytes)
	var parts []string
	for _, step := range plan.ListSteps(a.run.Run) {
		if !slices.Contains(a.step.Needs, step.ID) {
			continue
		}
		attributes := fmt.Sprintf("step=%q by=%q", step.Title, a.run.FindMember(step.Member).Role)
		if step.File != "" {
			attributes += fmt.Sprintf(" file=%q", step.File)
		}
		text := state.TruncateForModel(a.outputs[step.ID], sizeCap)
		if step.Status != event.MemberDone {
			text = "A person stopped this step, so it has no output."
		}
		parts = append(parts, wrapInTag("output", attributes, text))
	}
	if len(parts) == 0 {
		return ""
	}
	return "# Outputs of earlier steps\n" + joinParagraphs(parts...)
}

// findSizeCap returns the largest cap on each size that keeps their sum within the budget.
func findSizeCap(sizes []int, budget int) int {
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if sizeCap := budget / (len(sizes) - i); size > sizeCap {
			return sizeCap
		}
		budget -= size
	}
	return maxInputBytes
}

func (a *attempt) buildPlanningPrompt() string {
	lines := []string{"These are the members that you can give steps to:"}
	for _, m := range a.squad.Members {
		if m.Role != a.squad.Organizer && m.Role != a.squad.Leader {
			lines = append(lines, fmt.Sprintf("- %s: %s Tools: %s.", m.Role, strings.TrimSpace(m.Responsibilities), strings.Join(m.Tools, ", ")))
		}
	}
	if slices.Contains(a.squad.Tools(), "web_search") && !a.worker.WebClient.CanSearch() {
		lines = append(lines, "web_search is not set up, so only URLs that the task or its files give can be opened.")
	}
	return joinParagraphs(strings.Join(lines, "\n"), fmt.Sprintf(
		"Call submit_plan with at most %d steps. If you cannot call tools, reply with the same JSON: "+
			`{"steps":[{"id":"…","role":"…","title":"…","instructions":"…","needs":[]}]}. `+
			"Leave out the final answer: the %s writes it afterwards, from every step's output.",
		plan.MaxSteps, a.squad.Leader))
}
