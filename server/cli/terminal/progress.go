package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"squadwatch/server/platform/safetext"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/textutil"
)

const (
	previewLength = 100
	// maxTailBytes exceeds the width of any terminal.
	maxTailBytes = 1 << 10
)

var spinnerFrames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// A progressPrinter prints a line for each finished item and step, and a footer with the working members.
type progressPrinter struct {
	*screen
	state *fold.State
}

// applyEvents folds events one by one, so that lines are printed in event order.
func (p *progressPrinter) applyEvents(events []event.Event) {
	for _, e := range events {
		for _, change := range p.state.Fold(e) {
			if change.Item.Status != fold.ItemStreaming {
				p.printItem(change.Item)
				p.state.UnloadItem(change.Item.Key)
			}
		}
		p.printEvent(&e)
	}
}

// printLine prints mark, the member's name and text, truncated to the terminal's width unless lineStyle is red.
func (p *progressPrinter) printLine(member string, lineStyle style, mark, text string) {
	name := member
	if m := p.state.Run.FindMember(member); m != nil {
		name = m.Name
	}
	name = formatPreview(name)
	if width, _ := p.getSize(); p.terminal != nil && lineStyle != red {
		text = runewidth.Truncate(text, width-runewidth.StringWidth(mark+name)-3, "…")
	}
	if lineStyle == dim {
		text = p.applyStyle(dim, text)
	}
	p.printText(fmt.Sprintf("%s %s %s\n", p.applyStyle(lineStyle, mark), p.applyStyle(bold, name), text))
}

func formatPreview(text string) string {
	return safetext.SanitizeLine(textutil.FormatPreview(text, previewLength))
}

func (p *progressPrinter) printItem(item *fold.Item) {
	if _, isTask := item.TaskID(); isTask || item.Status == fold.ItemDiscarded {
		return
	}
	switch {
	case item.Tool != nil && item.Status == fold.ItemError:
		p.printLine(item.Member, red, "  ✗", formatToolCall(item.Tool)+": "+formatPreview(item.Tool.Output))
	case item.Tool != nil:
		p.printLine(item.Member, green, "  ✓", formatToolCall(item.Tool))
	case item.Category == event.Thought:
		p.printLine(item.Member, dim, "  ·", "thought: "+formatPreview(item.Text))
	case item.Category == event.StepOutput:
		p.printLine(item.Member, dim, "  ·", "wrote: "+formatPreview(item.Text))
	default:
		p.printLine(item.Member, dim, "  ·", formatPreview(cmp.Or(item.Text, item.Title)))
	}
}

func formatToolCall(call *event.Tool) string {
	return safetext.SanitizeLine(call.Name + " " + fold.GetMainArgument(call.Input))
}

func (p *progressPrinter) printEvent(e *event.Event) {
	member := e.Actor().MemberID()
	switch {
	case e.Phase != nil && e.Phase.Name == event.StepExecuting:
		step := cmp.Or(p.state.Run.CurrentStep(member), &fold.Step{})
		p.printLine(member, yellow, "▸", formatPreview(cmp.Or(step.Title, e.Phase.Message, e.Phase.StepID)))
	case e.Phase != nil && e.Phase.Name == event.StepCompleted:
		p.printLine(member, green, "✓", "done")
	case e.Phase != nil && e.Phase.Name == event.StepFailed:
		p.printLine(member, red, "✗", "failed: "+safetext.SanitizeLine(e.Phase.Message))
	case e.Task != nil && e.Task.Status != "":
		p.printLine(member, dim, "  ·", safetext.SanitizeLine("task "+e.Task.TaskID+" "+strings.ToLower(string(e.Task.Status))+" "+formatPreview(e.Task.Command)))
	case e.Decision != nil && e.Decision.Approved:
		p.printLine(member, green, "  ✓", "approved by "+safetext.SanitizeLine(e.Decision.DecidedBy))
	case e.Decision != nil:
		p.printLine(member, red, "  ✗", "denied by "+safetext.SanitizeLine(e.Decision.DecidedBy))
	}
}

func (p *progressPrinter) drawWorkingMembers(now time.Time) {
	var lines []footerLine
	frame := spinnerFrames[now.UnixMilli()/redrawInterval.Milliseconds()%int64(len(spinnerFrames))]
	for _, m := range p.state.Run.Members {
		if m.Status != event.MemberWorking {
			continue
		}
		line := footerLine{prefix: fmt.Sprintf("%c %s %s  ", frame, safetext.SanitizeLine(m.Name), m.Elapsed(now).Truncate(time.Second))}
		if item := p.state.Item(m.Activity.Key); m.Activity.Tool != "" {
			line.prefix += safetext.SanitizeLine(m.Activity.Tool + " " + m.Activity.Argument)
		} else if item != nil {
			line.suffix = safetext.SanitizeLine(strings.ToValidUTF8(item.Text[max(0, len(item.Text)-maxTailBytes):], ""))
		}
		lines = append(lines, line)
	}
	p.drawFooter(lines)
}

func (p *progressPrinter) printSummary() {
	run := p.state.Run
	lineStyle, statusText := red, strings.ToLower(string(run.Status))
	if run.Status == event.Succeeded {
		lineStyle = green
	}
	statistics := []string{run.Elapsed(run.EndedAt).Round(100 * time.Millisecond).String(),
		formatCount(len(run.Members), "member"), formatCount(run.ToolCalls, "tool call"), formatCount(run.Usage.Tokens(), "token")}
	if cost := run.Usage.CostUSD(); cost != nil {
		statistics = append(statistics, fmt.Sprintf("$%.4f", *cost))
	}
	p.printText(fmt.Sprintf("\nThe run %s: %s\n", p.applyStyle(lineStyle, strings.Replace(statusText, "cancelled", "was cancelled", 1)), strings.Join(statistics, " · ")))
	if run.Error != "" {
		p.printText(safetext.Sanitize(run.Error) + "\n")
	}
	for _, citation := range run.Citations {
		if citation.OpenedBy == "" {
			p.printText(p.applyStyle(yellow, "Cited but never opened: ") + safetext.SanitizeLine(citation.Source) + "\n")
		}
	}
}

func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
