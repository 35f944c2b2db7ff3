package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// TranscriptFormat is the name of the transcript format.
const TranscriptFormat adapter.Format = "claude-code-transcript"

// TranscriptSpec defines TranscriptFormat.
var TranscriptSpec = &adapter.Spec{
	Format:     TranscriptFormat,
	Program:    "claude-code",
	RootRole:   "claude",
	Transcript: &adapter.TranscriptLayout{SubAgentFilePrefix: "agent-"},
	Matches:    isTranscriptLine,
	NewParser:  newTranscriptParser,
}

// A transcriptParser parses the saved transcript of a session or sub-agent.
type transcriptParser struct {
	messageParser
	// pendingReply is the latest model call. Each of its lines repeats or updates its usage.
	pendingReply struct {
		id            string
		resolveMember *adapter.Member
		usage         event.Usage
	}
}

// ignoredTranscriptTypes lists the line types that contain only system prompts, settings or duplicates.
var ignoredTranscriptTypes = []string{
	"system", "summary", "progress", "last-prompt", "cost-state", "tools-used", "atis-latch", "file-history-snapshot",
	"api-request", "api-request-route", "api-request-shape", "api-request-blob", "permission-mode", "custom-title", "ai-title",
}

func isTranscriptLine(typeName string, line gjson.Result) bool {
	return typeName != "" && line.Get("sessionId").Exists() || typeName == "file-history-snapshot" || line.Get("leafUuid").Exists()
}

func newTranscriptParser(s *adapter.Source) adapter.Parser {
	c := &transcriptParser{messageParser: messageParser{source: s, backgroundSubAgents: map[*adapter.Member]bool{}, hasSubAgentFiles: true}}
	s.OnClose(c.flushUsage)
	return c
}

func (p *transcriptParser) ParseLine(line gjson.Result) error {
	switch typeName := line.Get("type").Str; typeName {
	case "user", "assistant":
		p.parseMessageLine(typeName, line)
	case "queue-operation":
		p.parseTaskNotifications(line, line.Get("content").Str)
	case "attachment":
		if line.Get("attachment.type").Str == "queued_command" {
			p.parseTaskNotifications(line, line.Get("attachment.prompt").Str)
		}
	default:
		if !slices.Contains(ignoredTranscriptTypes, typeName) {
			return adapter.UnknownTypeError(typeName)
		}
	}
	return nil
}

func (p *transcriptParser) parseMessageLine(typeName string, line gjson.Result) {
	message := line.Get("message")
	// A resumed session may write its earlier lines again.
	if uuid := line.Get("uuid").Str; uuid != "" && !p.source.MarkUnique(uuid, message.Raw) {
		return
	}
	p.source.SetSessionID(line.Get("sessionId").Str)
	p.source.SetTimestamp(line.Get("timestamp"))
	m := p.resolveMember(line)
	if typeName == "assistant" {
		p.parseAssistantLine(m, line, message)
		return
	}
	text := p.parseUserContent(m, message.Get("content"), line.Get("toolUseResult"))
	switch {
	case text == "" || p.parseTaskNotifications(line, text) || line.Get("isMeta").Bool():
	case line.Get("isCompactSummary").Bool():
		m.AddLog("Context compacted", text)
	case strings.HasPrefix(text, "[Request interrupted by user"):
		m.EndTurn(false, "Interrupted by the user.")
	case strings.HasPrefix(text, "<command-"):
		m.AddLog("Command", strings.TrimSpace(extractElement(text, "command-name")+" "+extractElement(text, "command-args")))
	case strings.HasPrefix(text, "<local-command-"), strings.HasPrefix(text, "<bash-"):
		// Commands that the user ran are not agent events.
	default:
		clear(p.backgroundSubAgents)
		m.AddPrompt(text)
	}
}

func (p *transcriptParser) resolveMember(line gjson.Result) *adapter.Member {
	s := p.source
	if s.IsSubAgent() || !line.Get("isSidechain").Bool() {
		return s.Root
	}
	id := cmp.Or(line.Get("agentId").Str, "sidechain")
	if s.HasStarted() {
		return s.Root.EnsureSubAgent(adapter.SubAgentSpec{ID: id})
	}
	meta := gjson.ParseBytes(s.Options().SubAgentMetadata)
	s.SetSubAgent(id, cmp.Or(meta.Get("agentType").Str, "general-purpose"), meta.Get("parentAgentId").Str)
	if callID := meta.Get("toolUseId").Str; callID != "" {
		s.SetParentCall(callID, meta.Get("description").Str, stripReminders(adapter.ExtractText(line.Get("message.content"))))
	}
	return s.Root
}

func (p *transcriptParser) parseAssistantLine(m *adapter.Member, line, message gjson.Result) {
	content := message.Get("content")
	if line.Get("isApiErrorMessage").Bool() {
		m.AddLog("Error", adapter.ExtractText(content))
		m.EndTurn(false, adapter.ExtractText(content))
		return
	}
	if message.Get("model").Str == "<synthetic>" {
		return
	}
	id, stopReason := message.Get("id").Str, message.Get("stop_reason").Str
	if id != p.pendingReply.id || id == "" {
		p.flushUsage()
	}
	m.Model = adapter.SanitizeID(message.Get("model").Str, m.Model)
	p.pendingReply.id, p.pendingReply.resolveMember, p.pendingReply.usage = strings.Clone(id), m, parseUsage(message.Get("usage"))
	endsWithText := false
	for _, block := range content.Array() {
		p.parseContentBlock(m, block, "")
		endsWithText = block.Get("type").Str == "text"
	}
	if stopReason != "" {
		p.flushUsage()
	}
	switch {
	case !endsWithText || stopReason == "tool_use" || len(p.backgroundSubAgents) > 0:
	case stopReason != "":
		m.EndTurn(true, "")
	case m == p.source.Root:
		// Some versions omit the stop reason. This text is the answer if it is the last line.
		p.source.Outcome = adapter.Outcome{StatusChange: event.StatusChange{Status: event.Succeeded}, Answer: m.Answer}
	}
}

func (p *transcriptParser) flushUsage() {
	if m := p.pendingReply.resolveMember; m != nil {
		p.pendingReply.resolveMember = nil
		m.AddUsage(p.pendingReply.id, p.pendingReply.usage)
	}
}

// parseTaskNotifications ends the background work that text lists, and reports whether text is a task notification.
func (p *transcriptParser) parseTaskNotifications(line gjson.Result, text string) bool {
	if !strings.HasPrefix(text, "<task-notification>") {
		return false
	}
	p.source.SetTimestamp(line.Get("timestamp"))
	for notification := range strings.SplitSeq(text, "</task-notification>") {
		head, _, _ := strings.Cut(notification, "<result>")
		p.endBackgroundWork(extractElement(head, "task-id"), extractElement(head, "status"), extractElement(head, "summary"))
	}
	return true
}
