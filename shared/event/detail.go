package event

import "strings"

// Category is the type of work in a process item.
type Category string

// The categories of process item.
const (
	Thought    Category = "AGENT_THOUGHT"
	ToolCall   Category = "TOOL_CALL"
	StepOutput Category = "STEP_OUTPUT"
	Log        Category = "LOG"
)

// A Detail changes one process item, which is named by member, step, category and item id.
//
// A tool call's text is whatever streams: its arguments until Tool.Input is
// set, and after that what the tool prints while it runs.
type Detail struct {
	Actor
	Category Category `json:"category"`
	StepID   string   `json:"stepId" redact:"id"`
	ItemID   string   `json:"itemId" redact:"id"`
	Title    string   `json:"title,omitempty"`
	// Content replaces the item's text, before Delta is appended to it.
	Content *string `json:"content,omitzero" redact:"stream"`
	Delta   string  `json:"delta,omitempty" redact:"stream"`
	Tool    *Tool   `json:"tool,omitzero"`
	// Done ends the item, Failed ends it as an error, and Discard retracts it permanently.
	Done    bool `json:"done,omitzero"`
	Failed  bool `json:"failed,omitzero"`
	Discard bool `json:"discard,omitzero"`
	// FirstSeq is the seq of the item's first event, assigned on commit. It lets a
	// reader with a window of items distinguish a new item from one outside the window.
	FirstSeq int `json:"began,omitzero"`
}

// ToolStatus is the state of a tool call.
type ToolStatus string

// The states of a tool call. ToolUnknown means that its outcome was never reported.
const (
	ToolCalling   ToolStatus = "CALLING"
	ToolSucceeded ToolStatus = "SUCCEEDED"
	ToolFailed    ToolStatus = "FAILED"
	ToolUnknown   ToolStatus = "UNKNOWN"
)

// Tool describes a call. Fields that are set replace the item's; the rest are kept.
type Tool struct {
	Name   string     `json:"name,omitempty"`
	Status ToolStatus `json:"status,omitempty"`
	// Input is the arguments as JSON text. Senders give Input and Output whole;
	// the log holds a head and a tail, and the whole text is fetched on demand.
	Input  string `json:"input,omitempty"`
	Output string `json:"output,omitempty"`
	// InputBytes and OutputBytes are the true sizes, assigned on commit.
	InputBytes  int  `json:"inputBytes,omitzero"`
	OutputBytes int  `json:"outputBytes,omitzero"`
	DurationMs  *int `json:"durationMs,omitzero"`
	ExitCode    *int `json:"exitCode,omitzero"`
}

// EndsItem reports whether the detail leaves its item finished.
func (d *Detail) EndsItem() bool {
	return d.Done || d.Failed || d.Discard ||
		d.Tool != nil && d.Tool.Status != "" && d.Tool.Status != ToolCalling
}

// BuildItemKey returns the key of the item that the detail changes.
func (d *Detail) ItemKey() string {
	return BuildItemKey(d.MemberID(), d.StepID, d.Category, d.ItemID)
}

var keyEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

// BuildItemKey names an item within its run. Different arguments give different keys.
func BuildItemKey(member, stepID string, category Category, itemID string) string {
	return keyEscaper.Replace(member) + "/" + keyEscaper.Replace(stepID) + "/" +
		string(category) + "/" + keyEscaper.Replace(itemID)
}

const taskStepPrefix = "task:"

// NewTaskOutput returns the detail that appends text to a background task's output.
// The output is a log item in a step of its own, so it outlives the step that began it.
func NewTaskOutput(owner Actor, taskID, text string) *Detail {
	return &Detail{Actor: owner, Category: Log, StepID: taskStepPrefix + taskID, ItemID: "output", Delta: text}
}

// ParseTaskStepID returns the id of the task whose output lives in the step, if it is such a step.
func ParseTaskStepID(stepID string) (taskID string, ok bool) {
	return strings.CutPrefix(stepID, taskStepPrefix)
}

// MaxInlineToolTextBytes is the size above which the log holds a tool's input or output cut to a head and a tail.
const MaxInlineToolTextBytes = 4 << 10
