// Package claude converts Claude Code's stream-json output and its transcripts to events.
package claude

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// A messageParser parses the message content that the stream and transcript formats share.
type messageParser struct {
	source *adapter.Source
	// backgroundSubAgents holds the sub-agents that are still running after their call returned.
	backgroundSubAgents map[*adapter.Member]bool
	// hasSubAgentFiles is set if sub-agents' answers are in separate transcripts.
	hasSubAgentFiles bool
}

// parseContentBlock parses one block of a reply. blockKey identifies the streamed block that it completes, if any.
func (p *messageParser) parseContentBlock(m *adapter.Member, block gjson.Result, blockKey string) {
	switch typeName := block.Get("type").Str; {
	case typeName == "thinking":
		m.EndBlock(blockKey, event.Thought, block.Get("thinking").Str)
	case typeName == "text":
		m.EndBlock(blockKey, event.StepOutput, block.Get("text").Str)
	case strings.HasSuffix(typeName, "tool_use"):
		m.CommitCall(block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
	case strings.HasSuffix(typeName, "_tool_result"):
		p.parseToolResult(m, block, gjson.Result{})
	}
}

var (
	// Reminders contain instruction files and system prompt text, which must not be recorded.
	reminderPattern = regexp.MustCompile(`(?s)\s*<system-reminder>.*?</system-reminder>`)
	exitCodePattern = regexp.MustCompile(`^Exit code (\d+)|exit code:? (\d+)|<exit_code>(\d+)`)
	taskFilePattern = regexp.MustCompile(`tasks/([\w-]+)\.output`)
)

func stripReminders(text string) string {
	if !strings.Contains(text, "<system-reminder>") {
		return text
	}
	return reminderPattern.ReplaceAllString(text, "")
}

// parseUserContent parses the tool results in content, and returns the text of its other blocks.
func (p *messageParser) parseUserContent(m *adapter.Member, content, details gjson.Result) string {
	var text []string
	for _, block := range content.Array() {
		if block.Get("type").Str == "tool_result" {
			p.parseToolResult(m, block, details)
		} else {
			text = append(text, stripReminders(cmp.Or(block.Str, block.Get("text").Str)))
		}
	}
	return strings.TrimSpace(strings.Join(text, "\n"))
}

func (p *messageParser) parseToolResult(m *adapter.Member, block, details gjson.Result) {
	id := block.Get("tool_use_id").Str
	r := adapter.ToolResult{Output: stripReminders(adapter.ExtractText(block.Get("content"))), Failed: block.Get("is_error").Bool()}
	call := m.CommitCall(id, "", "")
	switch call.Name {
	case "Agent", "Task":
		p.parseAgentResult(m, id, r, details)
	case "Bash":
		if taskID := details.Get("backgroundTaskId").Str; taskID != "" && p.source.Tasks[taskID] == nil {
			m.StartTask(taskID, id)
		}
		if r.Failed {
			r.ExitCode = adapter.MatchExitCode(exitCodePattern, r.Output)
		}
	}
	if !r.Failed && len(p.source.Tasks) > 0 {
		p.parseTaskPoll(call, r.Output, details)
	}
	m.EndCall(id, "", r)
}

// ensureSubAgent returns the sub-agent that m's call callID created.
func (p *messageParser) ensureSubAgent(m *adapter.Member, callID, agentID string) *adapter.Member {
	if existing := p.source.SubAgents[callID]; existing != nil {
		return existing
	}
	var input gjson.Result
	if call := m.Calls[callID]; call != nil {
		input = gjson.Parse(call.Input)
	}
	child := m.EnsureSubAgent(adapter.SubAgentSpec{
		ID: cmp.Or(agentID, callID), CallID: callID, Role: cmp.Or(input.Get("subagent_type").Str, "general-purpose"),
		Name: input.Get("description").Str, Prompt: input.Get("prompt").Str,
	})
	p.source.SubAgents[strings.Clone(callID)] = child
	return child
}

func (p *messageParser) parseAgentResult(m *adapter.Member, callID string, r adapter.ToolResult, details gjson.Result) {
	agentID := details.Get("agentId").Str
	if agentID == "" && p.source.SubAgents[callID] == nil {
		return
	}
	child := p.ensureSubAgent(m, callID, agentID)
	if details.Get("isAsync").Bool() || p.backgroundSubAgents[child] {
		if !child.IsStopped() {
			p.backgroundSubAgents[child] = true
		}
		return
	}
	p.stopSubAgent(child, !r.Failed, cmp.Or(adapter.ExtractText(details.Get("content")), r.Output))
}

func (p *messageParser) stopSubAgent(child *adapter.Member, ok bool, answer string) {
	delete(p.backgroundSubAgents, child)
	if p.hasSubAgentFiles {
		child.Stop(ok, answer)
	} else {
		child.StopWithAnswer(ok, answer)
	}
}

// endBackgroundWork ends the background sub-agent or task with id.
func (p *messageParser) endBackgroundWork(id, status, summary string) {
	if child := p.source.SubAgents[id]; child != nil {
		p.stopSubAgent(child, status == "completed", summary)
	}
	switch t := p.source.Tasks[id]; {
	case t == nil:
	case status == "completed" || status == "failed":
		t.End(event.TaskExited, adapter.MatchExitCode(exitCodePattern, summary))
	case status == "killed" || status == "stopped":
		t.End(event.TaskKilled, nil)
	}
}

// parseTaskPoll updates the task whose output or status call read, if any.
func (p *messageParser) parseTaskPoll(call *adapter.Call, output string, details gjson.Result) {
	id := adapter.FindFirst(gjson.Parse(call.Input), "task_id", "bash_id", "shell_id").Str
	if file := taskFilePattern.FindStringSubmatch(call.Input); file != nil {
		id = file[1]
	}
	t := p.source.Tasks[id]
	if t == nil {
		return
	}
	switch call.Name {
	case "BashOutput":
		for _, stream := range []string{"stdout", "stderr"} {
			t.AppendOutput(strings.TrimPrefix(extractElement(output, stream), "\n"))
		}
		p.endBackgroundWork(id, extractElement(output, "status"), output)
	case "TaskOutput":
		t.UpdateOutput(extractElement(output, "output"))
		p.endBackgroundWork(id, extractElement(output, "status"), output)
	case "Read":
		t.UpdateOutput(cmp.Or(details.Get("file.content").Str, output))
	case "Bash":
		if stdout := details.Get("stdout"); stdout.Exists() {
			output = stdout.Str
		}
		t.UpdateOutput(output)
	case "KillShell", "KillBash", "TaskStop":
		t.End(event.TaskKilled, nil)
	}
}

func parseUsage(usage gjson.Result) event.Usage {
	return event.Usage{
		InputTokens:  adapter.SumInts(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
		CachedTokens: adapter.SumInts(usage, "cache_read_input_tokens"),
		OutputTokens: adapter.SumInts(usage, "output_tokens"),
	}
}

// extractElement returns the text between the first <tag> and the last </tag>.
func extractElement(text, tag string) string {
	_, content, _ := strings.Cut(text, "<"+tag+">")
	return content[:max(0, strings.LastIndex(content, "</"+tag+">"))]
}
