package event

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on what a sender may put in one event, in bytes.
const (
	// MaxIDBytes bounds roles, member ids, step ids, item ids and the like.
	MaxIDBytes = 200
	// MaxKeyBytes bounds an event's key.
	MaxKeyBytes = 512
	// MaxLineBytes bounds titles and names.
	MaxLineBytes = 2 << 10
	// MaxMessageBytes bounds errors, messages, summaries, commands and reasons.
	MaxMessageBytes = 64 << 10
	// MaxPromptBytes bounds a run's task and an approval's input.
	MaxPromptBytes = 1 << 20
	// MaxTextBytes bounds deltas, content, answers, and tool input and output.
	MaxTextBytes = 8 << 20
)

const maxStepDependencies = 100

// Validate returns the first validation error of a new event, which names the invalid field.
func (e *Event) Validate() error {
	b, count := e.findBody()
	if count != 1 {
		return fmt.Errorf("an event needs exactly one kind, such as detail or phase; this has %d", count)
	}
	var v validator
	v.checkName("key", e.Key, MaxKeyBytes)
	v.checkTime("at", e.At)
	v.kind = b.getKind()
	b.validateFields(&v)
	return v.err
}

// A validator records the first validation error.
type validator struct {
	kind Kind
	err  error
}

func (v *validator) addError(field, message string) {
	if v.err != nil {
		return
	}
	if v.kind != "" {
		field = string(v.kind) + "." + field
	}
	v.err = fmt.Errorf("%s %s", field, message)
}

func (v *validator) checkLength(field, value string, limit int) {
	if len(value) > limit {
		v.addError(field, fmt.Sprintf("is %d bytes long; the limit is %d", len(value), limit))
	}
}

func (v *validator) checkName(field, value string, limit int) {
	v.checkLength(field, value, limit)
	if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		v.addError(field, "must be UTF-8 without control characters")
	}
}

func (v *validator) checkRequired(field, value string) {
	if value == "" {
		v.addError(field, "must not be empty")
	}
}

func (v *validator) checkID(field, value string) {
	v.checkRequired(field, value)
	v.checkName(field, value, MaxIDBytes)
}

func (v *validator) checkCount(field string, value int) {
	if value < 0 || value > math.MaxInt32 {
		v.addError(field, fmt.Sprintf("must be between 0 and %d", math.MaxInt32))
	}
}

func (v *validator) checkActor(a Actor) {
	v.checkID("role", a.Role)
	v.checkName("member", a.Member, MaxIDBytes)
}

func (v *validator) checkCallRef(ref *CallRef) {
	if ref != nil {
		v.checkID("call.stepId", ref.StepID)
		v.checkID("call.itemId", ref.ItemID)
	}
}

// checkEnum accepts the empty value only if it is listed.
func checkEnum[T ~string](v *validator, field string, value T, allowed ...T) {
	if slices.Contains(allowed, value) {
		return
	}
	var names []string
	for _, name := range allowed {
		if name != "" {
			names = append(names, string(name))
		}
	}
	v.addError(field, fmt.Sprintf("is %.40q; it must be one of %s", string(value), strings.Join(names, ", ")))
}

func (*Detail) getKind() Kind { return KindDetail }
func (d *Detail) validateFields(v *validator) {
	checkEnum(v, "category", d.Category, Thought, ToolCall, StepOutput, Log)
	v.checkActor(d.Actor)
	v.checkID("stepId", d.StepID)
	v.checkID("itemId", d.ItemID)
	v.checkLength("title", d.Title, MaxLineBytes)
	v.checkLength("delta", d.Delta, MaxTextBytes)
	if d.Content != nil {
		v.checkLength("content", *d.Content, MaxTextBytes)
	}
	if t := d.Tool; t != nil {
		v.checkLength("tool.name", t.Name, MaxLineBytes)
		checkEnum(v, "tool.status", t.Status, "", ToolCalling, ToolSucceeded, ToolFailed, ToolUnknown)
		v.checkLength("tool.input", t.Input, MaxTextBytes)
		v.checkLength("tool.output", t.Output, MaxTextBytes)
		if t.DurationMs != nil {
			v.checkCount("tool.durationMs", *t.DurationMs)
		}
	}
}

func (*Phase) getKind() Kind { return KindPhase }
func (p *Phase) validateFields(v *validator) {
	v.checkID("name", p.Name)
	v.checkActor(p.Actor)
	v.checkName("stepId", p.StepID, MaxIDBytes)
	v.checkCount("stepIndex", p.StepIndex)
	v.checkLength("message", p.Message, MaxMessageBytes)
}

func (*Summary) getKind() Kind { return KindSummary }
func (s *Summary) validateFields(v *validator) {
	v.checkActor(s.Actor)
	v.checkID("stepId", s.StepID)
	v.checkLength("text", s.Text, MaxMessageBytes)
	v.checkLength("file", s.File, MaxLineBytes)
}

func (*Step) getKind() Kind { return KindStep }
func (s *Step) validateFields(v *validator) {
	v.checkActor(s.Actor)
	v.checkID("stepId", s.StepID)
	v.checkCount("stepIndex", s.StepIndex)
	v.checkLength("title", s.Title, MaxLineBytes)
	if len(s.Needs) > maxStepDependencies {
		v.addError("needs", fmt.Sprintf("lists %d steps; the limit is %d", len(s.Needs), maxStepDependencies))
	}
	for _, need := range s.Needs {
		v.checkID("needs", need)
	}
}

func (*Member) getKind() Kind { return KindMember }
func (m *Member) validateFields(v *validator) {
	v.checkActor(m.Actor)
	v.checkLength("name", m.Name, MaxLineBytes)
	v.checkLength("responsibilities", m.Responsibilities, MaxMessageBytes)
	checkEnum(v, "source", m.Source, "", SourceStandard, SourceAdHoc, SourceExternal)
	v.checkLength("model", m.Model, MaxLineBytes)
	v.checkName("parent", m.Parent, MaxIDBytes)
	v.checkCallRef(m.Call)
}

func (*Stop) getKind() Kind { return KindStop }
func (s *Stop) validateFields(v *validator) {
	v.checkActor(s.Actor)
	checkEnum(v, "status", s.Status, MemberDone, MemberFailed, MemberStopped)
	v.checkLength("error", s.Error, MaxMessageBytes)
}

func (*Usage) getKind() Kind { return KindUsage }
func (u *Usage) validateFields(v *validator) {
	v.checkActor(u.Actor)
	v.checkID("callId", u.CallID)
	v.checkLength("model", u.Model, MaxLineBytes)
	v.checkCount("inputTokens", u.InputTokens)
	v.checkCount("cachedTokens", u.CachedTokens)
	v.checkCount("outputTokens", u.OutputTokens)
	// Written so that NaN fails too.
	if u.CostUSD != nil && (*u.CostUSD < 0 || !(*u.CostUSD <= 1e9)) {
		v.addError("costUsd", "must be between 0 and 1e9")
	}
}

func (*Task) getKind() Kind { return KindTask }
func (t *Task) validateFields(v *validator) {
	v.checkActor(t.Actor)
	v.checkRequired("taskId", t.TaskID)
	v.checkName("taskId", t.TaskID, MaxIDBytes-len(taskStepPrefix))
	v.checkLength("command", t.Command, MaxMessageBytes)
	checkEnum(v, "status", t.Status, "", TaskRunning, TaskExited, TaskKilled, TaskLost)
	v.checkLength("signal", t.Signal, MaxIDBytes)
	v.checkCallRef(t.Call)
	v.checkCount("modelReadBytes", t.ModelReadBytes)
}

func (*Approval) getKind() Kind { return KindApproval }
func (a *Approval) validateFields(v *validator) {
	v.checkActor(a.Actor)
	v.checkID("approvalId", a.ApprovalID)
	v.checkCallRef(&a.Call)
	v.checkLength("tool", a.Tool, MaxLineBytes)
	v.checkLength("input", a.Input, MaxPromptBytes)
	v.checkLength("why", a.Why, MaxMessageBytes)
}

func (*Decision) getKind() Kind { return KindDecision }
func (d *Decision) validateFields(v *validator) {
	v.checkActor(d.Actor)
	v.checkID("approvalId", d.ApprovalID)
	v.checkLength("reason", d.Reason, MaxMessageBytes)
	v.checkLength("by", d.DecidedBy, MaxLineBytes)
}

func (*Citation) getKind() Kind { return KindCitation }
func (s *Citation) validateFields(v *validator) {
	v.checkRequired("source", s.Source)
	v.checkLength("source", s.Source, MaxMessageBytes)
	v.checkCount("page", s.Page)
	v.checkLength("title", s.Title, MaxLineBytes)
	v.checkName("openedBy", s.OpenedBy, MaxLineBytes)
}

func (*Answer) getKind() Kind                 { return KindAnswer }
func (a *Answer) validateFields(v *validator) { v.checkLength("text", a.Text, MaxTextBytes) }

func (*Run) getKind() Kind { return KindRun }
func (r *Run) validateFields(v *validator) {
	v.checkLength("title", r.Title, MaxLineBytes)
	v.checkLength("task", r.Task, MaxPromptBytes)
	v.checkName("squad", r.Squad, MaxIDBytes)
	v.checkName("rerunOf", r.RerunOf, MaxIDBytes)
}

func (*StatusChange) getKind() Kind { return KindStatus }
func (s *StatusChange) validateFields(v *validator) {
	checkEnum(v, "status", s.Status, Queued, Running, Interrupted, Succeeded, Failed, Cancelled)
	v.checkLength("error", s.Error, MaxMessageBytes)
	checkEnum(v, "limit", s.Limit, "", LimitTurns, LimitTokens, LimitTime)
}

// MaxBatchSize is the maximum number of events in one append.
const MaxBatchSize = 5000

// FrameInterval is the minimum time between two frames of one item's streaming text.
const FrameInterval = 100 * time.Millisecond
