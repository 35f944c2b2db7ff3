// Package zero converts Zero's stream-json output to events.
package zero

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// Format is the name of the format.
const Format adapter.Format = "zero"

// Spec defines Format.
var Spec = &adapter.Spec{
	Format:    Format,
	Program:   "zero",
	RootRole:  "zero",
	Matches:   isFormatLine,
	NewParser: newParser,
}

// A parser parses the output of `zero exec --output-format stream-json`.
type parser struct {
	source *adapter.Source
	// previousType is the type of the previous line. A block of deltas ends when the type changes.
	previousType string
	errorMessage string
}

func isFormatLine(typeName string, line gjson.Result) bool {
	return typeName != "" && line.Get("schemaVersion").Exists() && line.Get("runId").Exists()
}

func newParser(s *adapter.Source) adapter.Parser { return &parser{source: s} }

func (p *parser) ParseLine(line gjson.Result) error {
	p.source.SetSessionID(line.Get("runId").Str)
	typeName := line.Get("type").Str
	handle := lineHandlers[typeName]
	if handle == nil {
		return adapter.UnknownTypeError(typeName)
	}
	if typeName != p.previousType {
		p.source.Root.EndBlocks()
		p.previousType = strings.Clone(typeName)
	}
	handle(p, line)
	return nil
}

var lineHandlers = map[string]func(*parser, gjson.Result){
	"run_start": func(p *parser, line gjson.Result) {
		p.source.Root.Model, p.errorMessage = adapter.SanitizeID(line.Get("model").Str, ""), ""
		p.source.Root.BeginTurn()
	},
	"reasoning": func(p *parser, line gjson.Result) {
		p.source.Root.AppendDelta("delta", event.Thought, line.Get("delta").Str)
	},
	"text": func(p *parser, line gjson.Result) {
		p.source.Root.AppendDelta("delta", event.StepOutput, line.Get("delta").Str)
	},
	"usage": func(p *parser, line gjson.Result) {
		p.source.Root.AddUsage("", event.Usage{InputTokens: adapter.SumInts(line, "promptTokens"), OutputTokens: adapter.SumInts(line, "completionTokens")})
	},
	"final": func(p *parser, line gjson.Result) {
		if text := line.Get("text").Str; p.source.Root.Answer == "" {
			p.source.Root.AddBlock(event.StepOutput, text)
		} else {
			p.source.Root.Answer = cmp.Or(text, p.source.Root.Answer)
		}
	},
	"error": func(p *parser, line gjson.Result) {
		p.errorMessage = line.Get("message").Str
		p.source.Root.AddLog("Error", p.errorMessage)
	},
	"run_end": func(p *parser, line gjson.Result) {
		status := line.Get("status").Str
		p.source.Root.EndTurn(status == "success", cmp.Or(p.errorMessage, "Zero ended with the status "+status+"."))
	},
	"warning":             func(p *parser, line gjson.Result) { p.source.Root.AddLog("Warning", line.Get("message").Str) },
	"tool_call":           (*parser).parseToolCall,
	"tool_result":         (*parser).parseToolResult,
	"permission":          (*parser).parsePermission,
	"permission_request":  (*parser).parsePermission,
	"permission_decision": (*parser).parsePermission,
	"checkpoint":          func(*parser, gjson.Result) {},
	"restore":             func(p *parser, _ gjson.Result) { p.source.Root.AddLog("Checkpoint restored", "") },
}

func (p *parser) parseToolCall(line gjson.Result) {
	id, args := line.Get("id").Str, line.Get("args")
	if c := p.source.Root.CommitCall(id, line.Get("name").Str, args.String()); c.Name == "Task" {
		p.source.Root.EnsureSubAgent(adapter.SubAgentSpec{
			ID: c.ItemID, CallID: id, Role: args.Get("name").Str, Name: args.Get("description").Str, Prompt: args.Get("prompt").Str,
		})
	}
}

func (p *parser) parseToolResult(line gjson.Result) {
	id := line.Get("id").Str
	r := adapter.ToolResult{Output: line.Get("output").Str, Failed: line.Get("status").Str != "ok"}
	if child := p.source.SubAgents[p.source.Root.MakeCallRef(id).ItemID]; child != nil {
		child.StopWithAnswer(!r.Failed, strings.TrimPrefix(r.Output, "session_id: "+line.Get("meta.session_id").Str+"\n"))
	}
	p.source.Root.EndCall(id, line.Get("name").Str, r)
}

func (p *parser) parsePermission(line gjson.Result) {
	p.source.Root.AddLog("Permission for "+line.Get("name").Str, line.Get("action").Str+": "+line.Get("reason").Str)
}
