package adapter

import (
	"cmp"
	"hash/maphash"
	"strings"
	"time"

	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

// A Call is a tool call that has no result yet.
type Call struct {
	ItemID, Name string
	Input        string
	// streamedArguments accumulates argument deltas until the call is committed.
	streamedArguments strings.Builder
	secretBuffer      redact.Holdback
	committed         bool
	hasPublicPath     bool
	// PrivatePath is the path of a file whose content must not be recorded, if the call reads one.
	PrivatePath   string
	outputTracker prefixTracker
	startedAt     time.Time
}

// A ToolResult is the result of a tool call.
type ToolResult struct {
	Output   string
	Failed   bool
	ExitCode *int
}

// OpenCall returns the open call with id, and emits its item if it is new.
func (m *Member) OpenCall(id, name string) *Call {
	c, isNew := m.ensureCall(id, name)
	if isNew {
		m.emitDetail(event.ToolCall, c.ItemID, event.Detail{Tool: &event.Tool{Name: c.Name, Status: event.ToolCalling}})
	}
	return c
}

func (m *Member) ensureCall(id, name string) (c *Call, isNew bool) {
	if c := m.Calls[id]; c != nil {
		return c, false
	}
	m.BeginTurn()
	c = &Call{ItemID: m.source.makeID(id), Name: SanitizeID(name, "tool")}
	// Some providers reuse call ids in each reply.
	if !m.source.MarkUnique("call "+m.Actor.Member, c.ItemID) {
		c.ItemID = m.source.makeID("")
	}
	m.Calls[strings.Clone(id)] = c
	return c, true
}

// MakeCallRef returns a reference to the item of the call with id, which may have ended.
func (m *Member) MakeCallRef(id string) *event.CallRef {
	if c := m.Calls[id]; c != nil {
		return &event.CallRef{StepID: m.StepID, ItemID: c.ItemID}
	}
	return &event.CallRef{StepID: m.StepID, ItemID: m.source.makeID(id)}
}

// AppendArguments appends delta to the arguments of the call with id, unless it is committed.
func (m *Member) AppendArguments(id, name, delta string) {
	if c := m.OpenCall(id, name); delta != "" && !c.committed {
		if c.streamedArguments.Len() < event.MaxTextBytes {
			c.streamedArguments.WriteString(delta)
		}
		if delta = c.secretBuffer.Push(formatRedactor, c.filterArgumentDelta(delta)); delta != "" {
			m.emitDetail(event.ToolCall, c.ItemID, event.Detail{Delta: delta})
		}
	}
}

// CommitCall emits the final arguments of the call with id, once, and returns the call. An empty input selects the streamed arguments.
func (m *Member) CommitCall(id, name, input string) *Call {
	c, _ := m.ensureCall(id, name)
	if c.committed {
		return c
	}
	c.Input, c.committed, c.startedAt = strings.Clone(cmp.Or(input, c.streamedArguments.String())), true, m.source.currentTime()
	c.PrivatePath = privateRead(c.Name, c.Input)
	d := event.Detail{Tool: &event.Tool{Name: c.Name, Status: event.ToolCalling, Input: concealPrivateWrite(c.Name, c.Input)}}
	if c.streamedArguments.Len() > 0 {
		d.Content = new("")
		c.streamedArguments.Reset()
	}
	m.emitDetail(event.ToolCall, c.ItemID, d)
	return c
}

// UpdateCallOutput emits the changes in output, the cumulative output of the running call with id.
func (m *Member) UpdateCallOutput(id, output string) {
	c := m.Calls[id]
	if c == nil || c.PrivatePath != "" || output == "" {
		return
	}
	output = redact.FilterToolOutput("", output)
	if added, extends := c.outputTracker.computeDelta(m.source.seed, output); !extends {
		m.emitDetail(event.ToolCall, c.ItemID, event.Detail{Content: &output})
	} else if added != "" {
		m.emitDetail(event.ToolCall, c.ItemID, event.Detail{Delta: added})
	}
}

// EndCall emits r as the result of the call with id. If that call is unknown, it creates one with name.
func (m *Member) EndCall(id, name string, r ToolResult) {
	c := m.CommitCall(id, name, "")
	delete(m.Calls, id)
	tool := &event.Tool{Status: event.ToolSucceeded, Output: redact.FilterToolOutput(c.PrivatePath, r.Output), ExitCode: r.ExitCode}
	if r.Failed {
		tool.Status = event.ToolFailed
	}
	if durationMs := m.source.currentTime().Sub(c.startedAt).Milliseconds(); durationMs > 0 && !c.startedAt.IsZero() {
		tool.DurationMs = new(int(durationMs))
	}
	m.emitDetail(event.ToolCall, c.ItemID, event.Detail{Tool: tool})
}

// RedactToolOutput applies the private-file policy to the output of a call of toolName with input.
func RedactToolOutput(toolName, input, output string) string {
	return redact.FilterToolOutput(privateRead(toolName, input), output)
}

// A prefixTracker computes deltas between successive snapshots of a text, storing only a length and a hash.
type prefixTracker struct {
	size int
	hash uint64
}

// computeDelta returns the suffix that text adds to the previous snapshot, or all of text if that is not its prefix.
func (g *prefixTracker) computeDelta(seed maphash.Seed, text string) (added string, extends bool) {
	added = text
	if extends = g.size == 0 || g.size <= len(text) && maphash.String(seed, text[:g.size]) == g.hash; extends {
		added = text[g.size:]
	}
	g.size, g.hash = len(text), maphash.String(seed, text)
	return added, extends
}
