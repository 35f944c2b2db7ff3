package event

// Run describes the run. It is the first event; a later one replaces the fields it sets.
type Run struct {
	Title string `json:"title,omitempty"`
	Task  string `json:"task,omitempty"`
	// Squad names the squad, or for an outside run the program that reports it.
	Squad string `json:"squad,omitempty"`
	// Scripted marks a run whose model is the demo's script.
	Scripted bool `json:"scripted,omitzero"`
	// Repository marks a run that works on a copy of a git repository.
	Repository bool `json:"repository,omitzero"`
	// RerunOf is the id of the run whose finished steps this one reuses.
	RerunOf string `json:"rerunOf,omitempty"`
}

// RunStatus is the state of a run.
type RunStatus string

// The states of a run. Interrupted is an outside run whose reporter has timed
// out; its next event makes it Running again.
const (
	Queued      RunStatus = "QUEUED"
	Running     RunStatus = "RUNNING"
	Interrupted RunStatus = "INTERRUPTED"
	Succeeded   RunStatus = "SUCCEEDED"
	Failed      RunStatus = "FAILED"
	Cancelled   RunStatus = "CANCELLED"
)

// Ended reports whether the status is final.
func (s RunStatus) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// ApplyEvent returns the status of a run that was in s, once it has recorded e.
func (s RunStatus) ApplyEvent(e *Event) RunStatus {
	switch {
	case e.Status != nil:
		return e.Status.Status
	case s == Interrupted:
		return Running
	default:
		return s
	}
}

// Limit names a budget that covers a run's whole tree of members.
type Limit string

// The limits that can stop a run.
const (
	LimitTurns  Limit = "TURNS"
	LimitTokens Limit = "TOKENS"
	LimitTime   Limit = "TIME"
)

// A StatusChange sets the run's status. One with a final status is the run's last event.
type StatusChange struct {
	Status RunStatus `json:"status"`
	Error  string    `json:"error,omitempty"`
	// Limit is set when a limit is why the run failed.
	Limit Limit `json:"limit,omitempty"`
}

// An Answer sets the run's final answer.
type Answer struct {
	Text string `json:"text" redact:"stream"`
	// Append continues the answer instead of replacing it.
	Append bool `json:"append,omitzero"`
}

// A Citation is a source that the final answer refers to.
type Citation struct {
	// Source is a URL or a workspace path.
	Source string `json:"source"`
	Page   int    `json:"page,omitzero"`
	Title  string `json:"title,omitempty"`
	// OpenedBy is the item key of the tool call that opened the source. Empty means that none did.
	OpenedBy string `json:"openedBy,omitempty"`
}
