package event

// Source is the origin of a member.
type Source string

// The sources of members.
const (
	SourceStandard Source = "STANDARD"
	SourceAdHoc    Source = "AD_HOC"
	SourceExternal Source = "EXTERNAL"
)

// Member describes a member. A run records it once per member; it may come
// after the member's first work.
type Member struct {
	Actor
	Name             string `json:"name,omitempty"`
	Responsibilities string `json:"responsibilities,omitempty"`
	// Source defaults to SourceExternal.
	Source Source `json:"source,omitempty"`
	Model  string `json:"model,omitempty"`
	// Parent is the id of the member that created this one.
	Parent string `json:"parent,omitempty" redact:"id"`
	// Call is the parent's tool call that created this member, and so becomes its card.
	Call *CallRef `json:"call,omitzero"`
}

// A CallRef names one of a member's tool calls.
type CallRef struct {
	StepID string `json:"stepId" redact:"id"`
	ItemID string `json:"itemId" redact:"id"`
}

// Key returns the item key of the call, given the member that made it.
func (v CallRef) Key(member string) string {
	return BuildItemKey(member, v.StepID, ToolCall, v.ItemID)
}

// MemberStatus is the state of a member.
type MemberStatus string

// The states of a member. MemberStopped means that a person or a cancel ended it.
const (
	MemberWaiting MemberStatus = "WAITING"
	MemberWorking MemberStatus = "WORKING"
	MemberDone    MemberStatus = "DONE"
	MemberFailed  MemberStatus = "FAILED"
	MemberStopped MemberStatus = "STOPPED"
)

// Stop ends a member, with its open items. A run records it once per member.
type Stop struct {
	Actor
	// Status is MemberDone, MemberFailed or MemberStopped.
	Status MemberStatus `json:"status"`
	Error  string       `json:"error,omitempty"`
}

// Usage adds to a member's tokens and cost. A run records it once per member and CallID.
type Usage struct {
	Actor
	CallID string `json:"callId" redact:"id"`
	Model  string `json:"model,omitempty"`
	// InputTokens includes CachedTokens.
	InputTokens  int `json:"inputTokens,omitzero"`
	CachedTokens int `json:"cachedTokens,omitzero"`
	OutputTokens int `json:"outputTokens,omitzero"`
	// CostUSD is nil when the price is not known.
	CostUSD *float64 `json:"costUsd,omitzero"`
}

// Step declares a unit of work that a member will do.
type Step struct {
	Actor
	StepID string `json:"stepId" redact:"id"`
	// StepIndex counts from 1.
	StepIndex int      `json:"stepIndex,omitzero"`
	Title     string   `json:"title,omitempty"`
	Needs     []string `json:"needs,omitempty" redact:"id"`
}

// The phase names that move a step. Any other name only appears in the timeline.
const (
	StepExecuting = "step_executing"
	StepCompleted = "step_completed"
	StepFailed    = "step_failed"
)

// A Phase says what a member is doing now. StepCompleted and StepFailed end the step's open items.
type Phase struct {
	Actor
	Name      string `json:"name" redact:"id"`
	StepID    string `json:"stepId,omitempty" redact:"id"`
	StepIndex int    `json:"stepIndex,omitzero"`
	// Message is one line for the timeline; with StepFailed, the reason.
	Message string `json:"message,omitempty"`
}

// A Summary is a step's conclusion in a few lines.
type Summary struct {
	Actor
	StepID string `json:"stepId" redact:"id"`
	Text   string `json:"text,omitempty"`
	// File is the workspace path of the step's whole output.
	File string `json:"file,omitempty"`
}
