package adapter

import (
	"cmp"
	"encoding/hex"
	"hash/maphash"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"squadwatch/shared/event"
	"squadwatch/shared/textutil"
)

// MainStepID is the id of an external agent's only step.
const MainStepID = "main"

// MaxTitleLength bounds a run title that is derived from a prompt.
const MaxTitleLength = 80

// A Source is the state of one file or stream: its members, tasks and clock. A Parser updates it.
type Source struct {
	spec *Spec
	opts *Options
	// Root is the member that produced the input.
	Root *Member
	// SubAgents and Tasks are indexed by the program's own ids.
	SubAgents map[string]*Member
	// SubAgentOrder lists the sub-agents in order of creation.
	SubAgentOrder []*Member
	Tasks         map[string]*Task

	// sessionID is the program's id for the run. RunKey, if set, overrides the run key derived from it.
	sessionID, RunKey string
	subAgentID        string
	Outcome           Outcome
	// closeHooks run at the end of the input.
	closeHooks []func()

	timestamp, timestampReadAt time.Time
	idPrefix                   string
	started, hasTitle          bool
	generatedIDCount           int
	nameHashes                 map[uint64]struct{}
	seed                       maphash.Seed
	pendingEvents              []event.Event
}

func newSource(spec *Spec, opts *Options) *Source {
	s := &Source{
		spec: spec, opts: opts, SubAgents: map[string]*Member{}, Tasks: map[string]*Task{},
		nameHashes: map[uint64]struct{}{}, seed: maphash.MakeSeed(),
	}
	s.Root = s.newMember(event.Actor{Role: spec.RootRole})
	if embedding := opts.Embedding; embedding != nil {
		s.Root.Actor, s.Root.StepID, s.Root.declared = embedding.Actor, embedding.StepID, true
		s.idPrefix, s.started, s.hasTitle = embedding.Prefix, true, true
	}
	return s
}

// Options returns the options of the source's Decoder.
func (s *Source) Options() Options { return *s.opts }

// SessionID returns the id that SetSessionID set, or "".
func (s *Source) SessionID() string { return s.sessionID }

// IsSubAgent reports whether SetSubAgent was called.
func (s *Source) IsSubAgent() bool { return s.subAgentID != "" }

// HasStarted reports whether the source has an event or is embedded in an existing run.
func (s *Source) HasStarted() bool { return s.started }

// OnClose registers hook to emit a parser's buffered events at the end of the input.
func (s *Source) OnClose(hook func()) { s.closeHooks = append(s.closeHooks, hook) }

// SetSessionID sets the program's id for the run. Only the first non-empty value is used.
func (s *Source) SetSessionID(session string) {
	if s.sessionID == "" {
		s.sessionID = SanitizeID(session, "")
	}
}

func (s *Source) computeRunKey(chainHash []byte) string {
	return cmp.Or(s.RunKey, string(s.spec.Format)+":"+cmp.Or(s.sessionID, hex.EncodeToString(chainHash[:16])))
}

// SetSubAgent marks the input as the transcript of sub-agent id. parent is empty for a child of the run's root.
func (s *Source) SetSubAgent(id, role, parent string) {
	s.subAgentID = SanitizeID(id, "subagent")
	s.Root.parentID = SanitizeID(parent, s.spec.RootRole)
	s.Root.Actor = event.Actor{Role: SanitizeID(role, "subagent"), Member: s.subAgentID}
	// The parent's file normally declares the sub-agent, since it contains the creating call.
	s.Root.declared = true
	s.OnClose(func() {
		if s.started {
			s.Root.emitMember()
		}
	})
}

// SetParentCall follows SetSubAgent if the call that created the sub-agent is known.
// The sub-agent is then declared at its first event instead of at the end of the input.
func (s *Source) SetParentCall(callID, name, prompt string) {
	s.Root.Name, s.Root.responsibilities = name, prompt
	s.Root.parentCall, s.Root.declared = s.Root.MakeCallRef(callID), false
}

// SetTimestamp sets the clock from an RFC 3339 string or Unix milliseconds. It ignores a missing or out-of-range value.
func (s *Source) SetTimestamp(timestamp gjson.Result) {
	if !timestamp.Exists() {
		return
	}
	t := time.UnixMilli(timestamp.Int())
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, strings.Replace(timestamp.Str, " ", "T", 1)); err == nil {
			t = parsed
			break
		}
	}
	if event.IsTimeInRange(t) {
		s.timestamp, s.timestampReadAt = t.UTC(), time.Time{}
	}
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700"}

// currentTime returns the latest timestamp, plus the time elapsed since it was read if the input is live.
func (s *Source) currentTime() time.Time {
	switch {
	case !s.opts.Live:
		return s.timestamp
	case s.timestamp.IsZero():
		return time.Now().UTC()
	case s.timestampReadAt.IsZero():
		return s.timestamp
	default:
		return s.timestamp.Add(time.Since(s.timestampReadAt).Truncate(time.Millisecond))
	}
}

// AddEvent timestamps e, truncates it to the limits and queues it, preceded by a run event if it is the first.
func (s *Source) AddEvent(e event.Event) {
	if !s.started {
		s.emitRun("")
	}
	if !s.timestamp.IsZero() {
		e.At = s.currentTime()
	}
	TruncateToLimits(&e)
	s.pendingEvents = append(s.pendingEvents, e)
}

// AddVerbatim queues e, which must be valid, without changing it or emitting a run event first.
func (s *Source) AddVerbatim(e event.Event) {
	s.started, s.pendingEvents = true, append(s.pendingEvents, e)
}

// drainEvents returns and clears the queued events.
func (s *Source) drainEvents() []event.Event {
	if s.timestampReadAt.IsZero() {
		s.timestampReadAt = time.Now()
	}
	events := s.pendingEvents
	s.pendingEvents = nil
	return events
}

// emitRun emits a run event with prompt and a title derived from it, unless the run has a title.
func (s *Source) emitRun(prompt string) {
	if s.hasTitle {
		return
	}
	run := &event.Run{Squad: s.spec.Program}
	if s.subAgentID == "" {
		run.Title, run.Task = textutil.FormatPreview(prompt, MaxTitleLength), prompt
	}
	s.started, s.hasTitle = true, prompt != ""
	s.AddEvent(event.Event{Run: run})
}

// MarkUnique records name in namespace, and reports whether this is its first occurrence.
func (s *Source) MarkUnique(namespace, name string) bool {
	hash := maphash.Comparable(s.seed, [2]string{namespace, name})
	_, isDuplicate := s.nameHashes[hash]
	s.nameHashes[hash] = struct{}{}
	return !isDuplicate
}

// makeID returns the sanitized, prefixed id for name, or a generated id if name is empty.
func (s *Source) makeID(name string) string {
	if name == "" {
		s.generatedIDCount++
		name = "#" + strconv.Itoa(s.generatedIDCount)
	}
	return SanitizeID(s.idPrefix+name, "")
}

func (s *Source) close() {
	for _, flush := range s.closeHooks {
		flush()
	}
	if s.opts.Embedding == nil {
		return
	}
	// An embedded process has no later input that could release the buffered text.
	if s.Root != nil {
		s.Root.flushWithheldText()
	}
	// The run outlives an embedded process, so its sub-agents and tasks must end here.
	for _, child := range s.SubAgentOrder {
		child.Stop(s.Outcome.Status == event.Succeeded, "")
	}
	for _, t := range s.Tasks {
		t.End(event.TaskLost, nil)
	}
}
