// Package agui converts AG-UI events to events.
package agui

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// Format is the name of the format.
const Format adapter.Format = "ag-ui"

// Spec defines Format.
var Spec = &adapter.Spec{
	Format:    Format,
	Alias:     "agui",
	Program:   "ag-ui",
	RootRole:  "agent",
	Matches:   isFormatLine,
	NewParser: newParser,
}

// A parser parses AG-UI events, from server-sent events or JSON lines.
type parser struct {
	source *adapter.Source
	// openChunks holds each member's open chunked message or call. A different id or type ends it.
	openChunks map[*adapter.Member]chunkKey
	// ignoredMessages holds the ids of open messages whose role is not "assistant".
	ignoredMessages map[string]bool
	// callers maps each open call's id to its member.
	callers map[string]*adapter.Member
}

type chunkKey struct{ typeName, id string }

var typePattern = regexp.MustCompile(`^(RUN|STEP|TEXT_MESSAGE|REASONING|THINKING|TOOL_CALL|SUBAGENT)_[A-Z_]+$`)

func isFormatLine(typeName string, _ gjson.Result) bool { return typePattern.MatchString(typeName) }

func newParser(s *adapter.Source) adapter.Parser {
	return &parser{source: s, openChunks: map[*adapter.Member]chunkKey{}, ignoredMessages: map[string]bool{}, callers: map[string]*adapter.Member{}}
}

func (p *parser) ParseLine(line gjson.Result) error {
	p.source.SetTimestamp(line.Get("timestamp"))
	typeName := line.Get("type").Str
	if typeName == "SUBAGENT_STARTED" {
		callID := line.Get("parentToolCallId").Str
		cmp.Or(p.callers[callID], p.resolveMember(line.Get("parentSubagentRunId").Str)).EnsureSubAgent(adapter.SubAgentSpec{
			ID: line.Get("subagentRunId").Str, Role: line.Get("name").Str, Prompt: line.Get("description").Str, CallID: callID,
		})
		return nil
	}
	m := p.resolveMember(line.Get("subagentRunId").Str)
	switch typePrefix, _, _ := strings.Cut(typeName, "_"); {
	case strings.HasSuffix(typeName, "_CHUNK"):
		p.parseChunkEvent(m, typeName, line)
	case typePrefix == "TEXT" || typePrefix == "REASONING" || typePrefix == "THINKING":
		return p.parseMessageEvent(m, typeName, line)
	case typePrefix == "TOOL":
		return p.parseToolEvent(m, typeName, line)
	case typePrefix != "STATE" && typePrefix != "ACTIVITY" && typeName != "MESSAGES_SNAPSHOT" && typeName != "RAW" && typeName != "CUSTOM":
		return p.parseLifecycleEvent(m, typeName, line)
	}
	return nil
}

func (p *parser) resolveMember(id string) *adapter.Member {
	if id == "" {
		return p.source.Root
	}
	return p.source.Root.EnsureSubAgent(adapter.SubAgentSpec{ID: id})
}

func (p *parser) parseLifecycleEvent(m *adapter.Member, typeName string, line gjson.Result) error {
	switch typeName {
	case "RUN_STARTED":
		p.source.SetSessionID(line.Get("threadId").Str + "/" + line.Get("runId").Str)
		if userMessages := line.Get(`input.messages.#(role=="user")#.content`).Array(); len(userMessages) > 0 {
			m.AddPrompt(adapter.ExtractText(userMessages[len(userMessages)-1]))
		}
		m.BeginTurn()
	case "STEP_STARTED":
		m.BeginTurn()
		name := line.Get("stepName").Str
		p.source.AddEvent(event.Event{Phase: &event.Phase{Actor: m.Actor, Name: adapter.SanitizeID("step "+name, ""), StepID: m.StepID, Message: name}})
	case "STEP_FINISHED":
	case "RUN_FINISHED", "RUN_ERROR", "SUBAGENT_FINISHED", "SUBAGENT_ERROR":
		p.parseEndEvent(m, typeName, line)
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

func (p *parser) parseEndEvent(m *adapter.Member, typeName string, line gjson.Result) {
	p.endChunk(m)
	m.EndBlocks()
	succeeded, text := strings.HasSuffix(typeName, "_FINISHED"), adapter.FindFirst(line, "message", "result").String()
	if line.Get("outcome.type").Str == "cancelled" {
		succeeded, text = false, "The run was cancelled."
	}
	if m != p.source.Root {
		m.StopWithAnswer(succeeded, text)
		return
	}
	for _, usage := range line.Get("usage").Array() {
		m.AddUsage("", event.Usage{
			Model: usage.Get("model").Str, InputTokens: adapter.SumInts(usage, "inputTokens"),
			CachedTokens: adapter.SumInts(usage, "cachedInputTokens"), OutputTokens: adapter.SumInts(usage, "outputTokens"),
		})
	}
	m.Answer = cmp.Or(m.Answer, text)
	m.EndTurn(succeeded, text)
}

func (p *parser) parseMessageEvent(m *adapter.Member, typeName string, line gjson.Result) error {
	id := line.Get("messageId").Str
	switch typeName {
	case "TEXT_MESSAGE_START":
		p.endChunk(m)
		p.filterByRole(id, line)
	case "TEXT_MESSAGE_CONTENT":
		p.appendText(m, id, line)
	case "TEXT_MESSAGE_END":
		delete(p.ignoredMessages, id)
		m.EndBlock("text "+id, "", "")
	case "REASONING_MESSAGE_CONTENT", "THINKING_TEXT_MESSAGE_CONTENT":
		m.AppendDelta("thought "+id, event.Thought, line.Get("delta").Str)
	case "REASONING_MESSAGE_END", "THINKING_TEXT_MESSAGE_END":
		m.EndBlock("thought "+id, "", "")
	case "REASONING_START", "REASONING_END", "REASONING_MESSAGE_START", "REASONING_ENCRYPTED_VALUE",
		"THINKING_START", "THINKING_END", "THINKING_TEXT_MESSAGE_START":
		p.endChunk(m)
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

func (p *parser) filterByRole(id string, line gjson.Result) {
	if role := line.Get("role").Str; role != "" && role != "assistant" {
		p.ignoredMessages[strings.Clone(id)] = true
	}
}

func (p *parser) appendText(m *adapter.Member, id string, line gjson.Result) {
	if !p.ignoredMessages[id] {
		m.AppendDelta("text "+id, event.StepOutput, line.Get("delta").Str)
	}
}

func (p *parser) parseToolEvent(m *adapter.Member, typeName string, line gjson.Result) error {
	id := line.Get("toolCallId").Str
	m = cmp.Or(p.callers[id], m)
	switch typeName {
	case "TOOL_CALL_START", "TOOL_CALL_ARGS":
		p.endChunk(m)
		p.appendArguments(m, id, line)
	case "TOOL_CALL_END":
		if m.Calls[id] != nil {
			m.CommitCall(id, "", "")
		}
	case "TOOL_CALL_RESULT":
		p.endChunk(m)
		delete(p.callers, id)
		m.EndCall(id, "", adapter.ToolResult{Output: adapter.ExtractText(line.Get("content"))})
	default:
		return adapter.UnknownTypeError(typeName)
	}
	return nil
}

func (p *parser) appendArguments(m *adapter.Member, id string, line gjson.Result) {
	p.callers[strings.Clone(id)] = m
	m.AppendArguments(id, line.Get("toolCallName").Str, line.Get("delta").Str)
}

func (p *parser) parseChunkEvent(m *adapter.Member, typeName string, line gjson.Result) {
	chunk := p.openChunks[m]
	if id := adapter.FindFirst(line, "toolCallId", "messageId").Str; typeName != chunk.typeName || id != "" && id != chunk.id {
		p.endChunk(m)
		chunk = chunkKey{strings.Clone(typeName), strings.Clone(id)}
		p.openChunks[m] = chunk
	}
	switch typeName {
	case "TOOL_CALL_CHUNK":
		p.appendArguments(m, chunk.id, line)
	case "TEXT_MESSAGE_CHUNK":
		p.filterByRole(chunk.id, line)
		p.appendText(m, chunk.id, line)
	case "REASONING_MESSAGE_CHUNK":
		m.AppendDelta("thought "+chunk.id, event.Thought, line.Get("delta").Str)
	}
}

func (p *parser) endChunk(m *adapter.Member) {
	switch chunk := p.openChunks[m]; chunk.typeName {
	case "TOOL_CALL_CHUNK":
		if m.Calls[chunk.id] != nil {
			m.CommitCall(chunk.id, "", "")
		}
	case "TEXT_MESSAGE_CHUNK":
		delete(p.ignoredMessages, chunk.id)
		m.EndBlock("text "+chunk.id, "", "")
	case "REASONING_MESSAGE_CHUNK":
		m.EndBlock("thought "+chunk.id, "", "")
	}
	delete(p.openChunks, m)
}
