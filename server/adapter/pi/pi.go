// Package pi converts pi's JSON output, RPC output and saved sessions to events.
package pi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// Format is the name of the format.
const Format adapter.Format = "pi"

// Spec defines Format.
var Spec = &adapter.Spec{
	Format:    Format,
	Program:   "pi",
	RootRole:  "pi",
	Matches:   isFormatLine,
	NewParser: newParser,
}

// A parser parses the output of `pi --mode json` and `pi --mode rpc`, and pi's saved sessions.
type parser struct {
	source *adapter.Source
	// errorMessage is the error of the last model call, or "".
	errorMessage string
	// streamedBlocks holds the blocks that the last model call streamed, by index.
	streamedBlocks map[string]*adapter.Block
	// messageCounts is the number of parsed messages of each sub-agent.
	messageCounts map[*adapter.Member]int
}

var distinctiveTypes = []string{"agent_start", "turn_start", "message_start", "message_update", "message_end", "tool_execution_start"}

func isFormatLine(typeName string, line gjson.Result) bool {
	return slices.Contains(distinctiveTypes, typeName) && !line.Get("index").Exists() ||
		typeName == "session" && line.Get("cwd").Exists() || typeName == "response" && line.Get("command").Exists()
}

func newParser(s *adapter.Source) adapter.Parser {
	return &parser{source: s, streamedBlocks: map[string]*adapter.Block{}, messageCounts: map[*adapter.Member]int{}}
}

func (p *parser) ParseLine(line gjson.Result) error {
	root := p.source.Root
	switch typeName := line.Get("type").Str; typeName {
	case "message_update":
		p.parseMessageUpdate(line.Get("assistantMessageEvent"))
	case "session":
		p.source.SetSessionID(line.Get("id").Str)
		p.source.SetTimestamp(line.Get("timestamp"))
	case "agent_start":
		p.source.Outcome = adapter.Outcome{}
	case "message_start":
		p.source.SetTimestamp(line.Get("message.timestamp"))
		clear(p.streamedBlocks)
	case "message_end":
		// The tool_execution_end line has already supplied a tool result.
		if message := line.Get("message"); message.Get("role").Str != "toolResult" {
			p.parseMessage(root, message)
		}
	case "message":
		p.source.SetTimestamp(line.Get("timestamp"))
		message := line.Get("message")
		p.parseMessage(root, message)
		if reason := message.Get("stopReason").Str; reason != "" && reason != "toolUse" {
			root.EndTurn(p.errorMessage == "", p.errorMessage)
		}
	case "tool_execution_start":
		root.CommitCall(line.Get("toolCallId").Str, line.Get("toolName").Str, line.Get("args").Raw)
	case "tool_execution_update":
		id, partial := line.Get("toolCallId").Str, line.Get("partialResult")
		p.parseSubAgentResults(id, partial, false)
		root.UpdateCallOutput(id, adapter.ExtractText(partial.Get("content")))
	case "tool_execution_end":
		p.parseToolResult(root, line, line.Get("result"))
	case "agent_end":
		root.EndTurn(p.errorMessage == "", p.errorMessage)
	case "auto_retry_start":
		p.parseRetry(line)
	case "compaction_end", "compaction":
		root.AddLog("Context compacted", "")
	case "turn_start", "turn_end", "response", "auto_retry_end", "compaction_start", "queue_update", "model_change", "thinking_level_change":
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

// parseMessageUpdate parses a delta. Each update repeats the entire message, from which only a call's id and name are read.
func (p *parser) parseMessageUpdate(update gjson.Result) {
	root, blockKey, delta := p.source.Root, update.Get("contentIndex").Raw, update.Get("delta").Str
	switch update.Get("type").Str {
	case "thinking_delta":
		root.AppendDelta(blockKey, event.Thought, delta)
	case "text_delta":
		root.AppendDelta(blockKey, event.StepOutput, delta)
	case "thinking_end", "text_end":
		if block := root.Blocks[blockKey]; block != nil {
			p.streamedBlocks[strings.Clone(blockKey)] = block
			root.EndBlock(blockKey, block.Category, update.Get("content").Str)
		}
	case "toolcall_delta":
		call := update.Get("partial.content." + strconv.Itoa(adapter.SumInts(update, "contentIndex")))
		if id := call.Get("id").Str; id != "" {
			root.AppendArguments(id, call.Get("name").Str, delta)
		}
	}
}

func (p *parser) parseMessage(m *adapter.Member, message gjson.Result) {
	switch message.Get("role").Str {
	case "user":
		m.AddPrompt(adapter.ExtractText(message.Get("content")))
	case "toolResult":
		p.parseToolResult(m, message, message)
	case "assistant":
		p.parseAssistantMessage(m, message)
	}
}

func (p *parser) parseAssistantMessage(m *adapter.Member, message gjson.Result) {
	m.Model = adapter.SanitizeID(message.Get("model").Str, m.Model)
	for index, part := range message.Get("content").Array() {
		blockKey := strconv.Itoa(index)
		if m == p.source.Root {
			if p.streamedBlocks[blockKey] != nil {
				continue
			}
			if block := m.Blocks[blockKey]; block != nil {
				p.streamedBlocks[blockKey] = block
			}
		}
		switch part.Get("type").Str {
		case "thinking":
			m.EndBlock(blockKey, event.Thought, part.Get("thinking").Str)
		case "text":
			m.EndBlock(blockKey, event.StepOutput, part.Get("text").Str)
		case "toolCall":
			m.CommitCall(part.Get("id").Str, part.Get("name").Str, part.Get("arguments").Raw)
		}
	}
	usage := message.Get("usage")
	m.AddUsage("", event.Usage{
		InputTokens: adapter.SumInts(usage, "input", "cacheRead", "cacheWrite"), CachedTokens: adapter.SumInts(usage, "cacheRead"),
		OutputTokens: adapter.SumInts(usage, "output"), CostUSD: new(usage.Get("cost.total").Float()),
	})
	if m == p.source.Root {
		p.errorMessage = parseErrorMessage(message)
	}
}

func parseErrorMessage(object gjson.Result) string {
	if reason := object.Get("stopReason").Str; reason == "error" || reason == "aborted" {
		return strings.Clone(cmp.Or(object.Get("errorMessage").Str, reason))
	}
	return ""
}

// parseRetry discards the blocks of the failed model call.
func (p *parser) parseRetry(line gjson.Result) {
	root := p.source.Root
	root.BeginTurn()
	for _, blockKey := range slices.Sorted(maps.Keys(p.streamedBlocks)) {
		root.DiscardBlock(p.streamedBlocks[blockKey])
	}
	clear(p.streamedBlocks)
	root.Answer = ""
	root.AddLog("Retrying", fmt.Sprintf("Attempt %d failed: %s", line.Get("attempt").Int(), line.Get("errorMessage").Str))
}

func (p *parser) parseToolResult(m *adapter.Member, object, result gjson.Result) {
	id := object.Get("toolCallId").Str
	if m == p.source.Root {
		p.parseSubAgentResults(id, result, true)
	}
	m.EndCall(id, object.Get("toolName").Str, adapter.ToolResult{Output: adapter.ExtractText(result.Get("content")), Failed: object.Get("isError").Bool()})
}

// parseSubAgentResults parses the new messages in a result of the subagent extension, which repeats all earlier ones.
func (p *parser) parseSubAgentResults(callID string, toolResult gjson.Result, isFinal bool) {
	root := p.source.Root
	for index, subAgentResult := range toolResult.Get("details.results").Array() {
		if !subAgentResult.Get("messages").IsArray() {
			continue
		}
		child := root.EnsureSubAgent(adapter.SubAgentSpec{
			ID:   root.MakeCallRef(callID).ItemID + "." + strconv.Itoa(index+1),
			Role: subAgentResult.Get("agent").Str, Prompt: subAgentResult.Get("task").Str, CallID: callID,
		})
		messages := subAgentResult.Get("messages").Array()
		for _, message := range messages[min(p.messageCounts[child], len(messages)):] {
			p.source.SetTimestamp(message.Get("timestamp"))
			p.parseMessage(child, message)
		}
		p.messageCounts[child] = max(p.messageCounts[child], len(messages))
		if failure := parseErrorMessage(subAgentResult); isFinal {
			child.Stop(failure == "" && subAgentResult.Get("exitCode").Int() == 0, cmp.Or(failure, subAgentResult.Get("stderr").Str))
		}
	}
}
