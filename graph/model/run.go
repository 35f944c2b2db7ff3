package model

import (
	"slices"
	"sync"

	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/route"
)

// Run is the GraphQL type Run.
type Run struct {
	*store.Run
	getBranchesByID func() map[string]fold.TreeNode

	taskOutputs struct {
		sync.Once
		byKey map[string]string
		err   error
	}
}

// NewRun wraps a run.
func NewRun(run *store.Run) *Run {
	return &Run{Run: run, getBranchesByID: sync.OnceValue(func() map[string]fold.TreeNode {
		byID := map[string]fold.TreeNode{}
		for _, branch := range run.BuildTree() {
			byID[branch.ID] = branch
		}
		return byID
	})}
}

// State returns the run's folded state.
func (r *Run) State() *fold.Run { return r.Run.Run }

func (r *Run) RerunOf() *string    { return NullIfZero(r.Run.RerunOf) }
func (r *Run) Error() *string      { return NullIfZero(r.Run.Error) }
func (r *Run) Limit() *event.Limit { return NullIfZero(r.Run.Limit) }
func (r *Run) Output() *string     { return NullIfZero(r.Run.Output) }
func (r *Run) LastSeq() int        { return r.Seq }

func (r *Run) Summary() *RunSummary {
	return &RunSummary{
		Members: len(r.Run.Members), ToolCalls: r.ToolCalls, Thoughts: r.Thoughts,
		PendingApprovals: len(r.PendingApprovals()),
	}
}

func (r *Run) Members() []*Member { return MapSlice(r.Run.Members, r.NewMember) }
func (r *Run) Tasks() []*Task     { return MapSlice(r.Run.Tasks, r.NewTask) }

func (r *Run) Steps() []*Step {
	return MapSlice(r.Run.Steps, func(s *fold.Step) *Step { return &Step{s} })
}

func (r *Run) Phases() []*Phase {
	return MapSlice(r.Run.Phases, func(p *fold.Phase) *Phase { return &Phase{p} })
}

func (r *Run) Citations() []*Citation {
	return MapSlice(r.Run.Citations, func(c *event.Citation) *Citation { return &Citation{c, r} })
}

func (r *Run) Approvals(status *fold.ApprovalStatus) []*Approval {
	return slices.DeleteFunc(MapSlice(r.Run.Approvals, r.NewApproval), func(a *Approval) bool {
		return status != nil && a.Status != *status
	})
}

// Step is the GraphQL type Step.
type Step struct{ *fold.Step }

func (s *Step) MemberID() string { return s.Member }
func (s *Step) Error() *string   { return NullIfZero(s.Step.Error) }
func (s *Step) Summary() *string { return NullIfZero(s.Step.Summary) }
func (s *Step) File() *string    { return NullIfZero(s.Step.File) }

// Phase is the GraphQL type Phase.
type Phase struct{ *fold.Phase }

// Citation is the GraphQL type Citation.
type Citation struct {
	*event.Citation
	run *Run
}

func (c *Citation) Page() *int { return NullIfZero(c.Citation.Page) }

func (c *Citation) OpenedBy() *string {
	if c.Citation.OpenedBy == "" {
		return nil
	}
	return new(c.run.QualifyItemKey(c.Citation.OpenedBy))
}

// Session is the GraphQL type Session.
type Session struct{ *store.Session }

func (s *Session) Path() string { return route.SessionPath(s.ID) }

// RunEvent is the GraphQL type RunEvent.
type RunEvent struct{ Event *event.Event }

func (e *RunEvent) Seq() int      { return e.Event.Seq }
func (e *RunEvent) Type() string  { return string(e.Event.Kind()) }
func (e *RunEvent) Payload() JSON { return JSON{e.Event} }
