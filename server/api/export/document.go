package export

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// writeDocument writes the full run: the prompt, the answer and each member's items.
func (x *exporter) writeDocument(ctx context.Context) error {
	run := x.run
	x.writeText("# ", escapeInline(run.Title), "\n\n", string(run.Status), " · started ", run.StartedAt.Format(time.RFC3339),
		" · ", run.Elapsed(run.UpdatedAt).Round(time.Second).String())
	if x.scope.Role != "" {
		x.writeText("\n\n")
		return x.writeMembers(ctx)
	}
	x.writeText(fmt.Sprintf(" · %d members · %d tool calls · %s\n\n", len(run.Members), run.ToolCalls, formatUsage(run.Usage)))
	x.writeSection("Task", formatCodeBlock(run.Task, ""))
	x.writeSection("Error", formatCodeBlock(run.Error, ""))
	x.writeSection("Answer", sanitizeMarkdown(run.Output))
	x.writeSources()
	return x.writeMembers(ctx)
}

func (x *exporter) writeSection(title, body string) {
	if body != "" {
		x.writeText("## ", title, "\n\n", body)
	}
}

func formatUsage(usage fold.Usage) string {
	text := fmt.Sprintf("%d tokens in, %d out", usage.InputTokens, usage.OutputTokens)
	if cost := usage.CostUSD(); cost != nil {
		text += fmt.Sprintf(", $%.4f", *cost)
	}
	return text
}

// writeReport writes only the answer and its citations.
func (x *exporter) writeReport(context.Context) error {
	x.writeText(cmp.Or(sanitizeMarkdown(x.run.Output), "This run has no answer.\n"))
	x.writeSources()
	return nil
}

func (x *exporter) writeSources() {
	var list strings.Builder
	for i, citation := range x.run.Citations {
		fmt.Fprintf(&list, "%d. ", i+1)
		if citation.Title != "" && citation.Title != citation.Source {
			list.WriteString(escapeInline(citation.Title) + ": ")
		}
		list.WriteString(formatSource(citation.Source))
		if citation.Page > 0 {
			fmt.Fprintf(&list, ", p. %d", citation.Page)
		}
		if citation.OpenedBy == "" {
			list.WriteString(" **(not verified: no tool opened this source)**")
		}
		list.WriteString("\n")
	}
	if list.Len() > 0 {
		x.writeSection("Sources", list.String()+"\n")
	}
}

// writeTranscript writes the items of x.member, or of all members if it is nil.
func (x *exporter) writeTranscript(ctx context.Context) error {
	x.writeText("# ", escapeInline(x.run.Title), "\n\n")
	if x.member != nil {
		return x.writeMember(ctx, x.member)
	}
	return x.writeMembers(ctx)
}

func (x *exporter) writeMembers(ctx context.Context) error {
	for _, node := range x.run.BuildTree() {
		if !x.scope.AllowsRole(node.Role) {
			continue
		}
		if err := x.writeMember(ctx, node.Member); err != nil {
			return err
		}
	}
	return nil
}

func (x *exporter) writeMember(ctx context.Context, member *fold.Member) error {
	x.writeText("## ", escapeInline(member.Name), "\n\n", escapeInline(member.ID), " · ", string(member.Status), " · ", formatUsage(member.Usage))
	if parent := x.run.FindMember(member.Parent); parent != nil && x.scope.Role == "" {
		x.writeText(" · sub-agent of ", escapeInline(parent.Name))
	}
	x.writeText("\n\n", formatCodeBlock(member.Responsibilities, ""), formatCodeBlock(member.Error, ""))
	return x.forEachItem(ctx, member.ID, func(item fold.Item) {
		if item.Status == fold.ItemDiscarded {
			return
		}
		x.writeText("### ", escapeInline(x.formatItemLabel(&item)), "\n\n")
		switch {
		case item.Tool != nil:
			x.writeText(formatCodeBlock(item.Tool.Input, "json"), formatCodeBlock(cmp.Or(item.Tool.Output, item.Text), ""))
		case item.Category == event.Thought || item.Category == event.StepOutput:
			x.writeText(sanitizeMarkdown(item.Text))
		default:
			x.writeText(formatCodeBlock(item.Text, ""))
		}
	})
}

var categoryNames = map[event.Category]string{
	event.Thought: "Thinking", event.StepOutput: "Output", event.ToolCall: "Tool call", event.Log: "Log",
}

// formatItemLabel returns item's category and name, followed by a tool call's result or a status other than done.
func (x *exporter) formatItemLabel(item *fold.Item) string {
	label, name, annotations := categoryNames[item.Category], item.Title, []string(nil)
	if id, isTask := item.TaskID(); isTask && x.run.FindTask(id) != nil {
		label, name = "Background task", x.run.FindTask(id).Command
	}
	if tool := item.Tool; tool != nil {
		name, annotations = cmp.Or(tool.Name, name), append(annotations, strings.ToLower(string(tool.Status)))
		if tool.ExitCode != nil {
			annotations = append(annotations, fmt.Sprintf("exit code %d", *tool.ExitCode))
		}
		if tool.DurationMs != nil {
			annotations = append(annotations, fmt.Sprintf("%d ms", *tool.DurationMs))
		}
	}
	if item.Status == fold.ItemDiscarded || item.Tool == nil && item.Status != fold.ItemDone {
		annotations = append(annotations, strings.ToLower(string(item.Status)))
	}
	if name != "" {
		label += ": " + name
	}
	if len(annotations) > 0 {
		label += " (" + strings.Join(annotations, ", ") + ")"
	}
	return label
}
