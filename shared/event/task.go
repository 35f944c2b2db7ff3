package event

// TaskStatus says whether a background task still runs.
type TaskStatus string

// The states of a background task. TaskLost means that its node or reporter exited without reporting its end.
const (
	TaskRunning TaskStatus = "RUNNING"
	TaskExited  TaskStatus = "EXITED"
	TaskKilled  TaskStatus = "KILLED"
	TaskLost    TaskStatus = "LOST"
)

// Task starts or updates a background task. Fields that are set replace the
// task's, and its first end is final. Its output is recorded with NewTaskOutput.
type Task struct {
	// Actor is the task's owner.
	Actor
	TaskID   string     `json:"taskId" redact:"id"`
	Command  string     `json:"command,omitempty"`
	Status   TaskStatus `json:"status,omitempty"`
	ExitCode *int       `json:"exitCode,omitzero"`
	Signal   string     `json:"signal,omitempty"`
	// Call is the tool call that started the task.
	Call *CallRef `json:"call,omitzero"`
	// ModelReadBytes is how much of the output the model has been given so far.
	ModelReadBytes int `json:"modelReadBytes,omitzero"`
	// External marks a task of an outside program, which cannot be killed from here.
	External bool `json:"external,omitzero"`
}

// An Approval asks a person to allow a tool call.
type Approval struct {
	Actor
	ApprovalID string  `json:"approvalId" redact:"id"`
	Call       CallRef `json:"call"`
	Tool       string  `json:"tool"`
	// Input is the call's arguments as JSON text.
	Input string `json:"input,omitempty"`
	// Reason states why the call needs approval.
	Why string `json:"why,omitempty"`
}

// A Decision answers an Approval. A run records it once per approval.
type Decision struct {
	// Actor is the member that asked.
	Actor
	ApprovalID string `json:"approvalId" redact:"id"`
	Approved   bool   `json:"approved"`
	// ForRun approves the same kind of request for the rest of the run.
	ForRun bool   `json:"forRun,omitzero"`
	Reason string `json:"reason,omitempty"`
	// DecidedBy names the token that decided.
	DecidedBy string `json:"by,omitempty"`
}
