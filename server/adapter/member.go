package adapter

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

// A Member is one agent of a Source. Its methods update its state and emit the corresponding events.
type Member struct {
	source *Source
	Actor  event.Actor
	StepID string

	Name, responsibilities, Model string
	parentID                      string
	parentCall                    *event.CallRef

	declared, inTurn, stopped bool
	// Answer is the member's latest text.
	Answer string
	// Blocks holds the open blocks by a key that the Parser chooses, and Calls the open calls by the program's id.
	Blocks map[string]*Block
	Calls  map[string]*Call
}

// A Block is thinking or text that is still streaming.
type Block struct {
	Category     event.Category
	itemID       string
	text         strings.Builder
	secretBuffer redact.Holdback
}

func (s *Source) newMember(actor event.Actor) *Member {
	return &Member{source: s, Actor: actor, StepID: MainStepID, Blocks: map[string]*Block{}, Calls: map[string]*Call{}}
}

// A SubAgentSpec describes a sub-agent. Only ID is required.
type SubAgentSpec struct{ ID, Role, Name, Prompt, CallID string }

// EnsureSubAgent returns the sub-agent with spec.ID, and declares it as a child of m if it is new.
func (m *Member) EnsureSubAgent(spec SubAgentSpec) *Member {
	s := m.source
	if existing := s.SubAgents[spec.ID]; existing != nil {
		return existing
	}
	id := s.makeID(spec.ID)
	if id == s.spec.RootRole {
		id += "#2"
	}
	child := s.newMember(event.Actor{Role: SanitizeID(spec.Role, "subagent"), Member: id})
	child.Name, child.responsibilities, child.parentID = strings.Clone(spec.Name), strings.Clone(spec.Prompt), m.Actor.MemberID()
	if spec.CallID != "" {
		child.parentCall = m.MakeCallRef(spec.CallID)
	}
	s.SubAgents[strings.Clone(spec.ID)] = child
	s.SubAgentOrder = append(s.SubAgentOrder, child)
	child.emitMember()
	return child
}

func (m *Member) emitMember() {
	m.declared = true
	m.source.AddEvent(event.Event{Member: &event.Member{
		Actor: m.Actor, Name: m.Name, Responsibilities: m.responsibilities, Source: event.SourceExternal,
		Model: m.Model, Parent: m.parentID, Call: m.parentCall,
	}})
}

// IsStopped reports whether Stop was called.
func (m *Member) IsStopped() bool { return m.stopped }

// ownsStep is false for an embedded root, whose step belongs to its squad.
func (m *Member) ownsStep() bool { return m != m.source.Root || m.source.opts.Embedding == nil }

// BeginTurn declares m and sets its step to executing, unless it is in a turn or stopped.
func (m *Member) BeginTurn() {
	if m == m.source.Root {
		m.source.Outcome = Outcome{}
	}
	if !m.declared {
		m.emitMember()
	}
	if !m.inTurn && !m.stopped {
		m.inTurn = true
		m.emitPhase(event.StepExecuting, "")
	}
}

func (m *Member) emitPhase(name, message string) {
	if m.ownsStep() {
		m.source.AddEvent(event.Event{Phase: &event.Phase{Actor: m.Actor, Name: name, StepID: m.StepID, StepIndex: 1, Message: message}})
	}
}

// EndTurn completes the current turn, or fails it with reason. For the root, it sets the source's Outcome.
func (m *Member) EndTurn(succeeded bool, reason string) {
	phase, outcome := event.StepCompleted, Outcome{StatusChange: event.StatusChange{Status: event.Succeeded}, Answer: m.Answer}
	if !succeeded {
		m.BeginTurn()
		phase, outcome = event.StepFailed, Outcome{StatusChange: event.StatusChange{Status: event.Failed, Error: reason}}
	}
	if m.inTurn {
		m.inTurn = false
		m.flushWithheldText()
		m.emitPhase(phase, outcome.Error)
		clear(m.Blocks)
	}
	if m == m.source.Root {
		m.source.Outcome = outcome
	}
}

// Stop ends a sub-agent permanently. reason is recorded if succeeded is false.
func (m *Member) Stop(succeeded bool, reason string) {
	if m.stopped {
		return
	}
	stop := &event.Stop{Actor: m.Actor, Status: event.MemberDone}
	if !succeeded {
		stop.Status, stop.Error = event.MemberFailed, reason
	}
	if m.inTurn {
		m.EndTurn(succeeded, reason)
	}
	m.stopped = true
	m.source.AddEvent(event.Event{Stop: stop})
}

// StopWithAnswer stops a sub-agent. On success it emits answer if m has no output; on failure answer is the error.
func (m *Member) StopWithAnswer(succeeded bool, answer string) {
	if succeeded && m.Answer == "" && !m.stopped {
		m.AddBlock(event.StepOutput, answer)
	}
	m.Stop(succeeded, answer)
}

func (m *Member) emitDetail(category event.Category, itemID string, d event.Detail) {
	d.Actor, d.StepID, d.Category, d.ItemID = m.Actor, m.StepID, category, itemID
	m.source.AddEvent(event.Event{Detail: &d})
}

// AddPrompt begins a turn with the prompt text. The root's first prompt sets the run's title.
func (m *Member) AddPrompt(text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if m == m.source.Root {
		m.source.emitRun(text)
	}
	m.BeginTurn()
	m.Answer = ""
	if m.ownsStep() {
		m.AddLog("Prompt", text)
	}
}

// AddLog emits a complete log item.
func (m *Member) AddLog(title, text string) {
	m.emitDetail(event.Log, m.source.makeID(""), event.Detail{Title: title, Delta: text, Done: true})
}

// AddBlock emits a complete block of thinking or output.
func (m *Member) AddBlock(category event.Category, text string) { m.EndBlock("", category, text) }

// AppendDelta appends delta to the open block with blockKey, which it creates if necessary.
func (m *Member) AppendDelta(blockKey string, category event.Category, delta string) {
	if delta == "" {
		return
	}
	m.BeginTurn()
	b := m.Blocks[blockKey]
	if b == nil {
		b = &Block{Category: category, itemID: m.source.makeID("")}
		m.Blocks[strings.Clone(blockKey)] = b
	}
	if b.text.Len() < event.MaxTextBytes {
		b.text.WriteString(delta)
	}
	if delta = b.secretBuffer.Push(formatRedactor, delta); delta != "" {
		m.emitDetail(b.Category, b.itemID, event.Detail{Delta: delta})
	}
}

// EndBlock ends the block with blockKey, or emits a complete block if none is open.
// fullText is its final text, or empty to keep the streamed deltas.
func (m *Member) EndBlock(blockKey string, category event.Category, fullText string) {
	end := event.Detail{Done: true}
	b := m.Blocks[blockKey]
	if b == nil {
		if strings.TrimSpace(fullText) == "" {
			return
		}
		m.BeginTurn()
		b = &Block{Category: category, itemID: m.source.makeID("")}
	}
	delete(m.Blocks, blockKey)
	fullText = cmp.Or(fullText, b.text.String())
	if suffix, isExtension := strings.CutPrefix(fullText, b.text.String()); isExtension {
		end.Delta = b.secretBuffer.Flush() + suffix
	} else {
		end.Content = &fullText
	}
	if b.Category == event.StepOutput {
		m.Answer = fullText
	}
	m.emitDetail(b.Category, b.itemID, end)
}

// FindOpenBlock returns the lowest key of an open block of category, or "".
func (m *Member) FindOpenBlock(category event.Category) string {
	for _, blockKey := range slices.Sorted(maps.Keys(m.Blocks)) {
		if m.Blocks[blockKey].Category == category {
			return blockKey
		}
	}
	return ""
}

// EndBlocks ends every open block.
func (m *Member) EndBlocks() {
	for _, blockKey := range slices.Sorted(maps.Keys(m.Blocks)) {
		m.EndBlock(blockKey, "", "")
	}
}

// flushWithheldText emits the text that open blocks withheld as a possible secret prefix.
func (m *Member) flushWithheldText() {
	for _, blockKey := range slices.Sorted(maps.Keys(m.Blocks)) {
		b := m.Blocks[blockKey]
		if text := b.secretBuffer.Flush(); text != "" {
			m.emitDetail(b.Category, b.itemID, event.Detail{Delta: text})
		}
	}
}

// DiscardBlock discards the item of b, which may have ended.
func (m *Member) DiscardBlock(b *Block) {
	m.emitDetail(b.Category, b.itemID, event.Detail{Discard: true})
}

// DiscardIncomplete discards the open blocks and uncommitted calls of an aborted model call.
func (m *Member) DiscardIncomplete() {
	for _, blockKey := range slices.Sorted(maps.Keys(m.Blocks)) {
		m.DiscardBlock(m.Blocks[blockKey])
	}
	clear(m.Blocks)
	for _, id := range slices.Sorted(maps.Keys(m.Calls)) {
		if c := m.Calls[id]; !c.committed {
			m.emitDetail(event.ToolCall, c.ItemID, event.Detail{Discard: true})
			delete(m.Calls, id)
		}
	}
}

// AddUsage emits usage once per callID. callID may be empty if the program reports each model call once.
func (m *Member) AddUsage(callID string, usage event.Usage) {
	usage.Actor, usage.CallID, usage.Model = m.Actor, m.source.makeID(callID), cmp.Or(usage.Model, m.Model)
	if (usage.InputTokens > 0 || usage.OutputTokens > 0) && m.source.MarkUnique("usage "+m.Actor.Member, usage.CallID) {
		if !m.declared {
			m.emitMember()
		}
		m.source.AddEvent(event.Event{Usage: &usage})
	}
}
