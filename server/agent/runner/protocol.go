package runner

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// The runner's routes.
const (
	RunPath    = "/v1/run"
	StreamPath = "/v1/run/stream"
)

// Limits on the JSON of a request and of a result.
const (
	MaxRequestBytes = 64 << 20
	MaxResultBytes  = 8 << 20
)

var errResultTooLarge = fmt.Errorf("the result is larger than the limit of %d MB", MaxResultBytes>>20)

// A Request is the input of one step. Only Prompt is required.
type Request struct {
	Prompt            string          `json:"task"`
	Instructions      string          `json:"instructions,omitempty"`
	PreviousExchanges []loop.Exchange `json:"earlier,omitempty"`
	// Role and StepID are the values to set in the runner's events.
	Role   string `json:"role,omitempty"`
	StepID string `json:"stepId,omitempty"`
	// Tools lists the tools available to the built-in loop; nil means the file tools.
	Tools []string `json:"tools"`
	Files []File   `json:"files,omitempty"`
}

func (r *Request) validate() error {
	if strings.TrimSpace(r.Prompt) == "" {
		return errors.New("task must not be empty")
	}
	step := event.Event{Step: &event.Step{Actor: event.Actor{Role: r.Role}, StepID: r.StepID}}
	return errors.Join(step.Validate(), validateFiles(r.Files))
}

// A Result is the result of a step, on RunPath or StreamPath.
type Result struct {
	// Status is SUCCEEDED or FAILED.
	Status event.RunStatus `json:"status"`
	Output string          `json:"output"`
	Error  string          `json:"error,omitempty"`
	// Files are those that the step wrote or deleted.
	Files []File `json:"files"`
	Usage Usage  `json:"usage"`
}

// Usage is the sum of a step's model calls.
type Usage struct {
	InputTokens  int `json:"inputTokens"`
	CachedTokens int `json:"cachedTokens,omitzero"`
	OutputTokens int `json:"outputTokens"`
	// CostUSD is nil if any call's price is not known.
	CostUSD *float64 `json:"costUsd,omitzero"`
}

// SumUsage returns the total usage of calls.
func SumUsage(calls []event.Usage) Usage {
	sum := Usage{CostUSD: new(0.0)}
	for _, call := range calls {
		sum.InputTokens += call.InputTokens
		sum.CachedTokens += call.CachedTokens
		sum.OutputTokens += call.OutputTokens
		if call.CostUSD == nil {
			sum.CostUSD = nil
		} else if sum.CostUSD != nil {
			*sum.CostUSD += *call.CostUSD
		}
	}
	return sum
}

// Subtract returns the part of u that is not in counted, as one model call.
func (u Usage) Subtract(counted Usage) event.Usage {
	remainder := event.Usage{
		InputTokens:  max(0, u.InputTokens-counted.InputTokens),
		CachedTokens: max(0, u.CachedTokens-counted.CachedTokens),
		OutputTokens: max(0, u.OutputTokens-counted.OutputTokens),
	}
	if u.CostUSD != nil && counted.CostUSD != nil {
		remainder.CostUSD = new(max(0, *u.CostUSD-*counted.CostUSD))
	}
	return remainder
}

// ParseResult decodes and validates body as a Result.
func ParseResult(body []byte) (*Result, error) {
	if len(body) > MaxResultBytes {
		return nil, errResultTooLarge
	}
	var r Result
	if err := json.Unmarshal(body, &r, jsonutil.Lenient); err != nil {
		return nil, err
	}
	if r.Status = event.RunStatus(strings.ToUpper(string(r.Status))); r.Status != event.Succeeded && r.Status != event.Failed {
		return nil, fmt.Errorf("status is %.40q; it must be %s or %s", r.Status, event.Succeeded, event.Failed)
	}
	usageEvent := event.Event{Usage: &event.Usage{
		Actor: event.Actor{Role: "runner"}, CallID: "all",
		InputTokens: r.Usage.InputTokens, CachedTokens: r.Usage.CachedTokens, OutputTokens: r.Usage.OutputTokens, CostUSD: r.Usage.CostUSD,
	}}
	return &r, errors.Join(usageEvent.Validate(), validateFiles(r.Files))
}

// The types of a stream's lines.
const (
	EventLine  = "proc"
	ResultLine = "result"
)

// A StreamLine is one line of the response on StreamPath.
type StreamLine struct {
	Type  string         `json:"type"`
	Event jsontext.Value `json:"ev,omitzero"`
	Body  jsontext.Value `json:"body,omitzero"`
}
