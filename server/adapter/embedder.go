package adapter

import (
	"cmp"

	"squadwatch/shared/event"
)

// An Embedder maps a stream of native events onto one step of one member. The
// sender is untrusted: its events cannot affect the run or the run's other members.
type Embedder struct {
	source *Source
	// rootID is the sender's id for its first member without a parent.
	rootID string
}

// NewEmbedder returns an embedder for source, whose Options.Embedding must be set.
func NewEmbedder(source *Source) *Embedder { return &Embedder{source: source} }

// AddEvent applies e, which must be valid, to the embedded member or one of its sub-agents.
func (em *Embedder) AddEvent(e event.Event) {
	s := em.source
	if e.Answer != nil {
		if !e.Answer.Append {
			s.Outcome.Answer = ""
		}
		s.Outcome.Answer += event.TruncateEnd(e.Answer.Text, event.MaxTextBytes-len(s.Outcome.Answer))
		return
	}
	if e.Member != nil {
		em.declareMember(e.Member)
		return
	}
	if e.Actor().Role == "" {
		return
	}
	m := em.resolveMember(e.Actor())
	switch {
	case e.Detail != nil:
		em.addDetail(m, *e.Detail)
	case e.Usage != nil:
		m.AddUsage(e.Usage.CallID, *e.Usage)
	case e.Task != nil:
		em.updateTask(m, *e.Task)
	case m == s.Root:
	case e.Stop != nil:
		m.Stop(e.Stop.Status == event.MemberDone, e.Stop.Error)
	case e.Phase != nil && e.Phase.Name == event.StepExecuting:
		m.BeginTurn()
	case e.Phase != nil && (e.Phase.Name == event.StepCompleted || e.Phase.Name == event.StepFailed):
		m.EndTurn(e.Phase.Name == event.StepCompleted, e.Phase.Message)
	}
}

func (em *Embedder) resolveMember(actor event.Actor) *Member {
	em.rootID = cmp.Or(em.rootID, actor.MemberID())
	if actor.MemberID() == em.rootID {
		return em.source.Root
	}
	return em.source.Root.EnsureSubAgent(SubAgentSpec{ID: actor.MemberID(), Role: actor.Role})
}

func (em *Embedder) declareMember(declaration *event.Member) {
	if declaration.Parent == "" || declaration.MemberID() == em.rootID {
		em.resolveMember(declaration.Actor)
		return
	}
	child := SubAgentSpec{ID: declaration.MemberID(), Role: declaration.Role, Name: declaration.Name, Prompt: declaration.Responsibilities}
	if declaration.Call != nil {
		child.CallID = joinItemID(declaration.Call.StepID, declaration.Call.ItemID)
	}
	cmp.Or(em.source.SubAgents[declaration.Parent], em.source.Root).EnsureSubAgent(child)
}

// joinItemID returns an item id that is unique across the sender's steps.
func joinItemID(stepID, itemID string) string { return stepID + "/" + itemID }

func (em *Embedder) addDetail(m *Member, d event.Detail) {
	d.FirstSeq = 0
	taskID, isOutput := event.ParseTaskStepID(d.StepID)
	if !isOutput {
		m.emitDetail(d.Category, em.source.makeID(joinItemID(d.StepID, d.ItemID)), d)
		return
	}
	t := m.ensureTask(taskID)
	output := event.NewTaskOutput(t.owner.Actor, t.id, d.Delta)
	output.Content, output.Done = d.Content, t.ended
	em.source.AddEvent(event.Event{Detail: output})
}

func (m *Member) ensureTask(id string) *Task {
	if existing := m.source.Tasks[id]; existing != nil {
		return existing
	}
	return m.StartTask(id, "")
}

func (em *Embedder) updateTask(m *Member, update event.Task) {
	t := m.ensureTask(update.TaskID)
	update.Actor, update.TaskID = t.owner.Actor, t.id
	if update.Call != nil {
		update.Call = t.owner.MakeCallRef(joinItemID(update.Call.StepID, update.Call.ItemID))
	}
	t.ended = t.ended || update.Status != "" && update.Status != event.TaskRunning
	em.source.AddEvent(event.Event{Task: &update})
}
