// Package codex converts Codex's JSON output and its rollout files to events.
package codex

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// StreamFormat is the name of the stream format.
const StreamFormat adapter.Format = "codex"

// StreamSpec defines StreamFormat.
var StreamSpec = &adapter.Spec{
	Format:    StreamFormat,
	Program:   "codex",
	RootRole:  "codex",
	Matches:   isStreamLine,
	NewParser: newStreamParser,
}

// A streamParser parses the output of `codex exec --json`.
type streamParser struct{ source *adapter.Source }

func isStreamLine(typeName string, _ gjson.Result) bool {
	return typeName == "thread.started" || strings.HasPrefix(typeName, "turn.") || strings.HasPrefix(typeName, "item.")
}

func newStreamParser(s *adapter.Source) adapter.Parser { return streamParser{s} }

func (p streamParser) ParseLine(line gjson.Result) error {
	root := p.source.Root
	switch typeName := line.Get("type").Str; typeName {
	case "thread.started":
		p.source.SetSessionID(line.Get("thread_id").Str)
	case "turn.started":
		root.BeginTurn()
	case "item.started", "item.updated", "item.completed":
		return p.parseItem(line.Get("item"), typeName == "item.completed")
	case "error":
		root.AddLog("Error", unwrapErrorMessage(line.Get("message").Str))
	case "turn.completed":
		root.AddUsage("", parseUsage(line.Get("usage")))
		root.EndTurn(true, "")
	case "turn.failed":
		root.EndTurn(false, unwrapErrorMessage(line.Get("error.message").Str))
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

func (p streamParser) parseItem(item gjson.Result, completed bool) error {
	root, typeName := p.source.Root, item.Get("type").Str
	switch typeName {
	case "command_execution":
		p.parseToolItem(item, completed, typeName, "{command}", item.Get("aggregated_output").Str)
	case "file_change":
		p.parseToolItem(item, completed, typeName, `{"path":changes.0.path,changes}`, "")
	case "web_search":
		p.parseToolItem(item, completed, typeName, "{query}", "")
	case "mcp_tool_call":
		p.parseToolItem(item, completed, typeName, "{server,tool,arguments}", adapter.ExtractText(adapter.FindFirst(item, "error.message", "result.content")))
	case "collab_tool_call":
		p.parseCollaborationItem(item, completed)
	case "reasoning", "agent_message", "plan", "todo_list", "error":
		if completed {
			addTextItem(root, typeName, item)
		}
	default:
		return adapter.UnknownTypeError("item/" + typeName)
	}
	return nil
}

func addTextItem(m *adapter.Member, typeName string, item gjson.Result) {
	switch text := item.Get("text").Str; typeName {
	case "reasoning":
		m.AddBlock(event.Thought, text)
	case "agent_message":
		m.AddBlock(event.StepOutput, text)
	case "error":
		m.AddLog("Warning", item.Get("message").Str)
	default:
		m.AddLog("Plan", cmp.Or(text, adapter.ExtractText(item.Get("items"))))
	}
}

// parseToolItem converts item to a tool call. inputPath is the gjson path of its arguments.
func (p streamParser) parseToolItem(item gjson.Result, completed bool, name, inputPath, output string) {
	root, id := p.source.Root, item.Get("id").Str
	root.CommitCall(id, name, item.Get(inputPath).Raw)
	if !completed {
		root.UpdateCallOutput(id, output)
		return
	}
	root.EndCall(id, name, adapter.ToolResult{Output: output, Failed: hasFailedStatus(item), ExitCode: adapter.ParseExitCode(item.Get("exit_code"))})
}

func (p streamParser) parseCollaborationItem(item gjson.Result, completed bool) {
	name, states := item.Get("tool").Str, item.Get("agents_states")
	output := ""
	if len(states.Map()) > 0 {
		output = states.Raw
	}
	p.parseToolItem(item, false, name, "{prompt,receiver_thread_ids}", "")
	if name == "spawn_agent" {
		for _, thread := range item.Get("receiver_thread_ids").Array() {
			p.source.Root.EnsureSubAgent(adapter.SubAgentSpec{ID: thread.Str, Prompt: item.Get("prompt").Str, CallID: item.Get("id").Str})
		}
	}
	states.ForEach(func(thread, state gjson.Result) bool {
		if child, status := p.source.SubAgents[thread.Str], state.Get("status").Str; child != nil && (status == "completed" || status == "errored") {
			child.StopWithAnswer(status == "completed", state.Get("message").Str)
		}
		return true
	})
	if completed {
		p.parseToolItem(item, true, name, "", output)
	}
}

func hasFailedStatus(item gjson.Result) bool {
	status := item.Get("status").Str
	return status == "failed" || status == "declined"
}

// unwrapErrorMessage returns the inner error message if message is a provider's JSON response, else message.
func unwrapErrorMessage(message string) string {
	if strings.HasPrefix(message, "{") {
		return cmp.Or(gjson.Get(message, "error.message").Str, message)
	}
	return message
}

func parseUsage(usage gjson.Result) event.Usage {
	return event.Usage{
		InputTokens:  adapter.SumInts(usage, "input_tokens"),
		CachedTokens: adapter.SumInts(usage, "cached_input_tokens"),
		OutputTokens: adapter.SumInts(usage, "output_tokens"),
	}
}
