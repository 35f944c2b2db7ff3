package codex

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// RolloutFormat is the name of the rollout format.
const RolloutFormat adapter.Format = "codex-rollout"

// RolloutSpec defines RolloutFormat.
var RolloutSpec = &adapter.Spec{
	Format:     RolloutFormat,
	Program:    "codex",
	RootRole:   "codex",
	Transcript: &adapter.TranscriptLayout{SubAgentFilePrefix: "rollout-"},
	Matches:    isRolloutLine,
	NewParser:  newRolloutParser,
}

// A rolloutParser parses the transcript that Codex saves for one agent.
type rolloutParser struct {
	source *adapter.Source
	// firstOrdinal is the first ordinal that is not a copy of the parent's history.
	firstOrdinal int64
	// failedCalls holds the open calls that Codex has marked as failed.
	failedCalls map[string]bool
	// hasUsageRecords is set after the first token_usage_record line, which supersedes token_count.
	hasUsageRecords bool
}

func isRolloutLine(typeName string, line gjson.Result) bool {
	return slices.Contains([]string{"session_meta", "response_item", "event_msg", "turn_context"}, typeName) && line.Get("payload").IsObject()
}

func newRolloutParser(s *adapter.Source) adapter.Parser {
	return &rolloutParser{source: s, failedCalls: map[string]bool{}}
}

func (p *rolloutParser) ParseLine(line gjson.Result) error {
	if ordinal := line.Get("ordinal"); ordinal.Exists() && ordinal.Int() < p.firstOrdinal {
		return nil
	}
	p.source.SetTimestamp(line.Get("timestamp"))
	root, payload := p.source.Root, line.Get("payload")
	switch typeName := line.Get("type").Str; typeName {
	case "session_meta":
		p.parseSessionMetadata(payload)
	case "turn_context":
		root.Model = adapter.SanitizeID(payload.Get("model").Str, root.Model)
	case "response_item":
		return p.parseResponseItem(payload)
	case "event_msg":
		return p.parseEventMessage(payload)
	case "token_usage_record":
		p.hasUsageRecords = true
		root.AddUsage(payload.Get("response_id").Str, parseUsage(payload.Get("usage")))
	case "compacted":
		root.AddLog("Context compacted", "")
	case "world_state", "inter_agent_communication_metadata":
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

func (p *rolloutParser) parseSessionMetadata(meta gjson.Result) {
	if p.source.SessionID() != "" || p.source.HasStarted() {
		return
	}
	parent := adapter.FindFirst(meta, "parent_thread_id", "source.subagent.thread_spawn.parent_thread_id").Str
	if parent == "" {
		p.source.SetSessionID(meta.Get("id").Str)
		return
	}
	session := cmp.Or(meta.Get("session_id").Str, parent)
	p.source.SetSessionID(session)
	if parent == session {
		parent = ""
	}
	p.source.SetSubAgent(meta.Get("id").Str, parseRole(meta), parent)
	p.source.Root.Name = adapter.SanitizeID(meta.Get("agent_nickname").Str, "")
	p.firstOrdinal = meta.Get("subagent_history_start_ordinal").Int()
}

// parseRole returns the last element of the agent_path in object, or "".
func parseRole(object gjson.Result) string {
	if agentPath := object.Get("agent_path").Str; agentPath != "" {
		return path.Base(agentPath)
	}
	return ""
}

// parseResponseItem parses model output and tool results. Prompts come from
// event_msg lines instead, because user messages also contain Codex's instructions.
func (p *rolloutParser) parseResponseItem(item gjson.Result) error {
	root := p.source.Root
	switch typeName := item.Get("type").Str; typeName {
	case "message":
		if item.Get("role").Str == "assistant" {
			root.AddBlock(event.StepOutput, adapter.ExtractText(item.Get("content")))
		}
	case "reasoning":
		root.AddBlock(event.Thought, cmp.Or(adapter.ExtractText(item.Get("summary")), adapter.ExtractText(item.Get("content"))))
	case "function_call", "custom_tool_call", "local_shell_call":
		root.CommitCall(item.Get("call_id").Str, cmp.Or(item.Get("name").Str, "shell"), adapter.FindFirst(item, "arguments", "input", "action").String())
	case "function_call_output", "custom_tool_call_output":
		p.parseCallOutput(item.Get("call_id").Str, adapter.ExtractText(item.Get("output")))
	case "web_search_call":
		root.CommitCall("", "web_search", item.Get("action").Raw)
		root.EndCall("", "", adapter.ToolResult{Failed: hasFailedStatus(item)})
	case "agent_message":
		root.AddLog("Message from "+item.Get("author").Str, adapter.ExtractText(item.Get("content")))
	case "additional_tools", "ghost_snapshot", "compaction", "tool_search_call", "tool_search_output":
	default:
		return adapter.UnknownTypeError("response_item/" + typeName)
	}
	return nil
}

var (
	exitCodePattern       = regexp.MustCompile(`(?m)^(?:Process exited with code|Exit code:) (-?\d+)$`)
	runningProcessPattern = regexp.MustCompile(`(?m)^Process running with session ID (\d+)$`)
)

func (p *rolloutParser) parseCallOutput(id, output string) {
	root := p.source.Root
	call := root.CommitCall(id, "", "")
	header, processOutput, _ := strings.Cut(output, "Output:\n")
	r := adapter.ToolResult{Output: output, ExitCode: adapter.MatchExitCode(exitCodePattern, header)}
	r.Failed = p.failedCalls[id] || r.ExitCode != nil && *r.ExitCode != 0
	delete(p.failedCalls, id)

	running := runningProcessPattern.FindStringSubmatch(event.TruncateEnd(header, 1024))
	switch call.Name {
	case "exec_command":
		if running != nil {
			root.StartTask(running[1], id).AppendOutput(processOutput)
		}
	case "write_stdin":
		if t := p.source.Tasks[gjson.Get(call.Input, "session_id").String()]; t != nil {
			t.AppendOutput(processOutput)
			call.PrivatePath = t.PrivatePath
			if r.ExitCode != nil {
				t.End(event.TaskExited, r.ExitCode)
			}
		}
	case "spawn_agent":
		if thread := gjson.Get(output, "agent_id").Str; thread != "" {
			p.addSubAgent(id, thread, "")
		}
	}
	root.EndCall(id, "", r)
}

func (p *rolloutParser) addSubAgent(callID, thread, role string) {
	child := adapter.SubAgentSpec{ID: thread, Role: role, CallID: callID}
	if call := p.source.Root.Calls[callID]; call != nil {
		child.Prompt = gjson.Get(call.Input, "message").Str
	}
	p.source.Root.EnsureSubAgent(child)
}

// ignoredEventTypes lists the event_msg types that duplicate a response item or a setting.
var ignoredEventTypes = []string{
	"task_started", "thread_settings_applied", "agent_message", "agent_reasoning", "agent_reasoning_raw_content",
	"exec_command_end", "patch_apply_end", "mcp_tool_call_end", "web_search_end", "context_compacted",
}

func (p *rolloutParser) parseEventMessage(notification gjson.Result) error {
	root := p.source.Root
	switch typeName := notification.Get("type").Str; typeName {
	case "user_message":
		root.AddPrompt(notification.Get("message").Str)
	case "item_completed":
		p.parseCompletedItem(notification.Get("item"))
	case "token_count":
		if info := notification.Get("info"); !p.hasUsageRecords {
			root.AddUsage("total-"+info.Get("total_token_usage.total_tokens").Raw, parseUsage(info.Get("last_token_usage")))
		}
	case "task_complete":
		root.Answer = cmp.Or(notification.Get("last_agent_message").Str, root.Answer)
		root.EndTurn(!notification.Get("error").IsObject(), unwrapErrorMessage(notification.Get("error.message").Str))
	case "turn_aborted":
		root.EndTurn(false, "The turn was aborted: "+notification.Get("reason").Str)
	default:
		if !slices.Contains(ignoredEventTypes, typeName) {
			return adapter.UnknownTypeError("event_msg/" + typeName)
		}
	}
	return nil
}

func (p *rolloutParser) parseCompletedItem(item gjson.Result) {
	root, id := p.source.Root, item.Get("id").Str
	switch typeName := item.Get("type").Str; {
	case typeName == "UserMessage":
		root.AddPrompt(adapter.ExtractText(item.Get("content")))
	case typeName == "SubAgentActivity" && item.Get("kind").Str == "started":
		p.addSubAgent(id, item.Get("agent_thread_id").Str, parseRole(item))
	case root.Calls[id] != nil:
		p.failedCalls[strings.Clone(id)] = hasFailedStatus(item)
	case typeName == "CommandExecution":
		if t := p.source.Tasks[item.Get("process_id").String()]; t != nil {
			t.End(event.TaskExited, adapter.ParseExitCode(item.Get("exit_code")))
		}
	}
}
