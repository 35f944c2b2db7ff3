package claude

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// StreamFormat is the name of the stream format.
const StreamFormat adapter.Format = "claude-code"

// StreamSpec defines StreamFormat.
var StreamSpec = &adapter.Spec{
	Format:    StreamFormat,
	Alias:     "claude",
	Program:   "claude-code",
	RootRole:  "claude",
	Matches:   isStreamLine,
	NewParser: newStreamParser,
}

// A streamParser parses the output of `claude -p --output-format stream-json --verbose`.
type streamParser struct {
	messageParser
	// streamingCallIDs holds, for each member, the id of the call whose arguments are streaming.
	streamingCallIDs map[*adapter.Member]string
	// usageTotals is the cumulative usage in the latest result line, by model.
	usageTotals map[string]event.Usage
}

func isStreamLine(typeName string, line gjson.Result) bool {
	return slices.Contains([]string{"system", "assistant", "user", "stream_event", "result"}, typeName) && line.Get("session_id").Exists()
}

func newStreamParser(s *adapter.Source) adapter.Parser {
	return &streamParser{
		messageParser:    messageParser{source: s, backgroundSubAgents: map[*adapter.Member]bool{}},
		streamingCallIDs: map[*adapter.Member]string{}, usageTotals: map[string]event.Usage{},
	}
}

func (p *streamParser) ParseLine(line gjson.Result) error {
	p.source.SetSessionID(line.Get("session_id").Str)
	p.source.SetTimestamp(adapter.FindFirst(line, "timestamp", "written_at"))
	switch typeName := line.Get("type").Str; typeName {
	case "system":
		return p.parseSystemLine(line)
	case "stream_event":
		p.parseStreamEvent(p.resolveMember(line), line.Get("event"))
	case "assistant":
		p.parseAssistantLine(p.resolveMember(line), line)
	case "user":
		m := p.resolveMember(line)
		if text := p.parseUserContent(m, line.Get("message.content"), line.Get("tool_use_result")); !line.Get("isSynthetic").Bool() {
			m.AddPrompt(text)
		}
	case "result":
		p.addResultUsage(line)
		root := p.source.Root
		failed := line.Get("is_error").Bool() || strings.HasPrefix(line.Get("subtype").Str, "error")
		answer := adapter.FindFirst(line, "result", "structured_output").String()
		if !failed && root.Answer == "" {
			root.AddBlock(event.StepOutput, answer)
		}
		root.Answer = cmp.Or(answer, root.Answer)
		root.EndTurn(!failed, cmp.Or(answer, adapter.ExtractText(line.Get("errors")), line.Get("subtype").Str))
	case "rate_limit_event", "tool_progress", "tool_use_summary", "keep_alive", "control_request", "control_response":
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

func (p *streamParser) resolveMember(line gjson.Result) *adapter.Member {
	callID := line.Get("parent_tool_use_id").Str
	if callID == "" {
		return p.source.Root
	}
	return p.ensureSubAgent(p.findCaller(callID), callID, line.Get("agent_id").Str)
}

// findCaller returns the member with the open call callID, or the root.
func (p *streamParser) findCaller(callID string) *adapter.Member {
	if p.source.Root.Calls[callID] == nil {
		for _, child := range slices.Backward(p.source.SubAgentOrder) {
			if child.Calls[callID] != nil {
				return child
			}
		}
	}
	return p.source.Root
}

func (p *streamParser) parseSystemLine(line gjson.Result) error {
	switch subtype := line.Get("subtype").Str; subtype {
	case "init":
		p.source.Root.Model = adapter.SanitizeID(line.Get("model").Str, "")
		p.source.Root.BeginTurn()
	case "task_started":
		id, callID, background := line.Get("task_id").Str, line.Get("tool_use_id").Str, line.Get("is_backgrounded").Bool()
		switch typeName := line.Get("task_type").Str; {
		case typeName == "local_agent":
			if child := p.ensureSubAgent(p.findCaller(callID), callID, id); background {
				p.backgroundSubAgents[child] = true
			}
		case typeName == "local_bash" && background:
			p.findCaller(callID).StartTask(id, callID)
		}
	case "task_notification":
		p.endBackgroundWork(line.Get("task_id").Str, line.Get("status").Str, line.Get("summary").Str)
	case "api_retry":
		p.source.Root.AddLog("Retrying", fmt.Sprintf("Attempt %d failed: %s", line.Get("attempt").Int(), line.Get("error").String()))
	case "compact_boundary":
		p.source.Root.AddLog("Context compacted", "")
	case "status", "thinking_tokens", "background_tasks_changed", "task_progress", "task_updated", "hook_started", "hook_progress", "hook_response":
	default:
		return adapter.UnknownTypeError("system/" + subtype)
	}
	return nil
}

func (p *streamParser) parseStreamEvent(m *adapter.Member, e gjson.Result) {
	switch e.Get("type").Str {
	case "message_start":
		m.DiscardIncomplete()
	case "content_block_start":
		if block := e.Get("content_block"); strings.HasSuffix(block.Get("type").Str, "tool_use") {
			p.streamingCallIDs[m] = strings.Clone(block.Get("id").Str)
			m.OpenCall(p.streamingCallIDs[m], block.Get("name").Str)
		}
	case "content_block_delta":
		blockKey := e.Get("index").Raw
		m.AppendDelta(blockKey, event.Thought, e.Get("delta.thinking").Str)
		m.AppendDelta(blockKey, event.StepOutput, e.Get("delta.text").Str)
		if arguments := e.Get("delta.partial_json").Str; m.Calls[p.streamingCallIDs[m]] != nil {
			m.AppendArguments(p.streamingCallIDs[m], "", arguments)
		}
	}
}

// parseAssistantLine parses complete blocks. Each ends the first open block of its category.
func (p *streamParser) parseAssistantLine(m *adapter.Member, line gjson.Result) {
	message := line.Get("message")
	if message.Get("model").Str == "<synthetic>" {
		m.AddLog("Error", adapter.ExtractText(message.Get("content")))
		return
	}
	m.Model = adapter.SanitizeID(message.Get("model").Str, m.Model)
	for _, block := range message.Get("content").Array() {
		category := event.StepOutput
		if block.Get("type").Str == "thinking" {
			category = event.Thought
		}
		p.parseContentBlock(m, block, m.FindOpenBlock(category))
	}
}

// addResultUsage emits the difference between the cumulative usage in line and usageTotals.
func (p *streamParser) addResultUsage(line gjson.Result) {
	if !line.Get("modelUsage").IsObject() {
		usage := parseUsage(line.Get("usage"))
		usage.CostUSD = new(line.Get("total_cost_usd").Float())
		p.source.Root.AddUsage("", usage)
		return
	}
	line.Get("modelUsage").ForEach(func(model, usage gjson.Result) bool {
		total := event.Usage{
			InputTokens:  adapter.SumInts(usage, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
			CachedTokens: adapter.SumInts(usage, "cacheReadInputTokens"),
			OutputTokens: adapter.SumInts(usage, "outputTokens"),
			CostUSD:      new(usage.Get("costUSD").Float()),
		}
		added := total
		if previous, ok := p.usageTotals[model.Str]; ok && previous.InputTokens <= total.InputTokens {
			added.InputTokens -= previous.InputTokens
			added.CachedTokens -= previous.CachedTokens
			added.OutputTokens -= previous.OutputTokens
			added.CostUSD = new(*total.CostUSD - *previous.CostUSD)
		}
		p.usageTotals[strings.Clone(model.Str)], added.Model = total, model.Str
		p.source.Root.AddUsage("", added)
		return true
	})
}
