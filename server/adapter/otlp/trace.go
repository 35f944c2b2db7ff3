package otlp

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
	"squadwatch/shared/textutil"
)

// A SpanKind is the type of operation that a span represents.
type SpanKind string

// The kinds of span. An OtherSpan only connects its descendants to its ancestors.
const (
	OtherSpan SpanKind = ""
	AgentSpan SpanKind = "agent"
	ModelSpan SpanKind = "model"
	ToolSpan  SpanKind = "tool"
)

// A Span is the stored subset of an OpenTelemetry span.
type Span struct {
	ID     string    `json:"id"`
	Parent string    `json:"parent,omitempty"`
	Kind   SpanKind  `json:"kind,omitempty"`
	Name   string    `json:"name,omitempty"`
	Error  string    `json:"error,omitempty"`
	Start  time.Time `json:"start,omitzero"`
	End    time.Time `json:"end,omitzero"`
	// Content is nil if the span produces no events, or they are already recorded.
	Content *SpanContent `json:"-"`
}

// SpanContent is a tool's arguments and result, or a prompt and its reply.
type SpanContent struct {
	Service      string   `json:"service,omitempty"`
	Model        string   `json:"model,omitempty"`
	Input        string   `json:"input,omitempty"`
	Output       string   `json:"output,omitempty"`
	Thoughts     []string `json:"thoughts,omitempty"`
	InputTokens  int      `json:"inputTokens,omitzero"`
	CachedTokens int      `json:"cachedTokens,omitzero"`
	OutputTokens int      `json:"outputTokens,omitzero"`
}

// FormatRunKey returns the key of a trace's run.
func FormatRunKey(traceID string) string { return string(Format) + ":" + traceID }

// DescribeRun returns the run metadata derived from s, whose Content must not be nil.
func (s *Span) DescribeRun() event.Run {
	run := event.Run{Title: s.Content.Service, Squad: cmp.Or(s.Content.Service, string(Format))}
	if s.Kind != ToolSpan && s.Content.Input != "" {
		run.Title, run.Task = textutil.FormatPreview(s.Content.Input, adapter.MaxTitleLength), event.TruncateEnd(s.Content.Input, event.MaxPromptBytes)
	}
	return run
}

// A Trace converts received spans to events. A span is exported when it ends, so it can
// be converted only after its nearest agent ancestor has ended too. Every event
// has a key, so converting a span again is idempotent.
type Trace struct {
	spans []*Span
	byID  map[string]*Span
	// ignoreMissingParents treats a span whose parent was not received as a root.
	ignoreMissingParents bool
	ancestries           map[*Span]spanAncestry
	events               []event.Event
}

// A spanAncestry holds a span's nearest ancestors. resolved is false if an ancestor has not been received.
type spanAncestry struct {
	resolved bool
	// agent is the nearest agent span, and tool is the nearest tool span below it. Either may be nil.
	agent, tool *Span
}

// NewTrace returns a trace of spans. If ignoreMissingParents is set, a span with a missing parent is a root.
func NewTrace(spans []Span, ignoreMissingParents bool) *Trace {
	t := &Trace{byID: map[string]*Span{}, ancestries: map[*Span]spanAncestry{}, ignoreMissingParents: ignoreMissingParents}
	for i := range spans {
		t.spans, t.byID[spans[i].ID] = append(t.spans, &spans[i]), &spans[i]
	}
	slices.SortFunc(t.spans, func(a, b *Span) int {
		return cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End), strings.Compare(a.ID, b.ID))
	})
	return t
}

func (t *Trace) resolveAncestry(s *Span) spanAncestry {
	if ancestry, isCached := t.ancestries[s]; isCached {
		return ancestry
	}
	t.ancestries[s] = spanAncestry{resolved: true} // Ends the walk if parents form a cycle.
	var ancestry spanAncestry
	switch parent := t.byID[s.Parent]; {
	case parent == nil:
		ancestry.resolved = s.Parent == "" || t.ignoreMissingParents
	case parent.Kind == AgentSpan:
		ancestry = spanAncestry{resolved: true, agent: parent}
	default:
		if ancestry = t.resolveAncestry(parent); parent.Kind == ToolSpan {
			ancestry.tool = parent
		}
	}
	t.ancestries[s] = ancestry
	return ancestry
}

// makeActor returns the actor for an agent span, or the default actor if agent is nil.
func makeActor(agent *Span) event.Actor {
	if agent == nil {
		return event.Actor{Role: "agent"}
	}
	actor := event.Actor{Role: cmp.Or(agent.Name, "agent")}
	if agent.Parent != "" {
		actor.Member = actor.Role + "-" + agent.ID
	}
	return actor
}

// BuildEvents returns the events of all spans with resolved ancestry, and the ids of the spans whose content they include.
func (t *Trace) BuildEvents() (events []event.Event, spanIDs []string) {
	for _, s := range t.spans {
		ancestry := t.resolveAncestry(s)
		if s.Kind == AgentSpan {
			t.addAgentEvents(s, ancestry)
		}
		if s.Content == nil || !ancestry.resolved {
			continue
		}
		switch spanIDs = append(spanIDs, s.ID); {
		case s.Kind == ToolSpan:
			t.addToolEvents(s, makeActor(ancestry.agent))
		case s.Kind == ModelSpan && !t.duplicatesParent(s):
			t.addReplyEvents(s, makeActor(ancestry.agent))
		}
	}
	return t.drainEvents(), spanIDs
}

// IsComplete reports whether the trace has a root span, or an agent ancestor for every model
// and tool span. The latter covers a root in a service that exports elsewhere.
func (t *Trace) IsComplete() bool {
	return slices.ContainsFunc(t.spans, func(s *Span) bool { return s.Parent == "" }) ||
		!slices.ContainsFunc(t.spans, func(s *Span) bool {
			return (s.Kind == ModelSpan || s.Kind == ToolSpan) && t.resolveAncestry(s).agent == nil
		})
}

// duplicatesParent reports whether two instrumentations have each made a span for one model call.
func (t *Trace) duplicatesParent(s *Span) bool {
	parent := t.byID[s.Parent]
	return parent != nil && parent.Kind == ModelSpan
}

func (t *Trace) addEvent(s *Span, keySuffix string, timestamp time.Time, e event.Event) {
	e.Key, e.At = s.ID+":"+keySuffix, timestamp
	adapter.TruncateToLimits(&e)
	t.events = append(t.events, e)
}

func (t *Trace) drainEvents() []event.Event {
	events := t.events
	t.events = nil
	slices.SortStableFunc(events, func(a, b event.Event) int { return a.At.Compare(b.At) })
	return events
}
