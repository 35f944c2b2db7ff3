package model

import (
	"context"

	"squadwatch/server/api/auth"
	"squadwatch/shared/fold"
)

// Member is the GraphQL type Member.
type Member struct {
	*fold.Member
	Run *Run
}

// NewMember wraps one of the run's members. It returns nil for nil.
func (r *Run) NewMember(member *fold.Member) *Member {
	if member == nil {
		return nil
	}
	return &Member{member, r}
}

// FindMember returns one of the run's members, or nil.
func (r *Run) FindMember(id string) *Member { return r.NewMember(r.getBranchesByID()[id].Member) }

func (m *Member) Model() *string         { return NullIfZero(m.Member.Model) }
func (m *Member) Error() *string         { return NullIfZero(m.Member.Error) }
func (m *Member) Parent() *Member        { return m.Run.FindMember(m.Member.Parent) }
func (m *Member) TotalUsage() fold.Usage { return m.Run.getBranchesByID()[m.ID].TotalUsage }

func (m *Member) Activity(ctx context.Context) *fold.Activity {
	if activity := &m.Member.Activity; activity.Key == "" || !auth.GetPrincipal(ctx).Scope().AllowsRole(activity.Role) {
		return nil
	}
	return &m.Member.Activity
}

// Task is the GraphQL type Task.
type Task struct {
	*fold.Task
	Run *Run
}

// NewTask wraps one of the run's tasks.
func (r *Run) NewTask(task *fold.Task) *Task { return &Task{task, r} }

func (t *Task) ID() string      { return t.TaskID }
func (t *Task) Signal() *string { return NullIfZero(t.Task.Signal) }
func (t *Task) Owner() *Member  { return t.Run.FindMember(t.MemberID()) }

// LoadOutput returns the task's output. The first call reads the output of all the run's tasks,
// since the cost of each readItems call is proportional to the run's state, which grows with the task count.
func (t *Task) LoadOutput(readItems func(keys []string) ([]*fold.Item, error)) (string, error) {
	outputs := &t.Run.taskOutputs
	outputs.Do(func() {
		var items []*fold.Item
		items, outputs.err = readItems(MapSlice(t.Run.Run.Tasks, (*fold.Task).OutputKey))
		outputs.byKey = make(map[string]string, len(items))
		for _, item := range items {
			outputs.byKey[item.Key] = item.Text
		}
	})
	return outputs.byKey[t.OutputKey()], outputs.err
}

// Approval is the GraphQL type Approval.
type Approval struct {
	*fold.Approval
	run *Run
}

// NewApproval wraps one of the run's approvals.
func (r *Run) NewApproval(approval *fold.Approval) *Approval { return &Approval{approval, r} }

func (a *Approval) ID() string      { return a.ApprovalID }
func (a *Approval) Member() *Member { return a.run.FindMember(a.MemberID()) }

func (a *Approval) Reason() *string {
	if a.Decision == nil {
		return nil
	}
	return NullIfZero(a.Decision.Reason)
}

func (a *Approval) DecidedBy() *string {
	if a.Decision == nil {
		return nil
	}
	return NullIfZero(a.Decision.DecidedBy)
}
