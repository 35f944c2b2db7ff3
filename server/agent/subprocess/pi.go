package subprocess

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/tidwall/gjson"

	"squadwatch/server/adapter"
	"squadwatch/server/agent/external"
	"squadwatch/server/platform/process"
	"squadwatch/shared/jsonutil"
)

const (
	steeringInterval = 250 * time.Millisecond
	// abortTimeout is the time limit for pi to abort, or to exit after its stdin is closed.
	abortTimeout = 5 * time.Second
)

// A piCommand is a line of pi's input.
type piCommand struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Message   string `json:"message,omitempty"`
	Cancelled bool   `json:"cancelled,omitzero"`
}

// An rpcSession controls `pi --mode rpc`, which runs until its stdin is closed. pi may retry or compact after a turn
// ends, so the session sends get_state after each turn, and ends only if pi is still idle.
type rpcSession struct {
	*external.Attempt
	// commands is consumed by a separate goroutine, so that reading never blocks on writing.
	commands chan piCommand
	isBusy   bool
	// pendingStateRequests counts unanswered get_state commands. Only the last response is current.
	pendingStateRequests int
}

func runRPCSession(ctx context.Context, a *external.Attempt, spec process.Spec) (process.ExitStatus, error) {
	stdin, writer, err := os.Pipe()
	if err != nil {
		return process.ExitStatus{}, err
	}
	s := &rpcSession{Attempt: a, commands: make(chan piCommand, 64), isBusy: true}
	go func() {
		defer writer.Close()
		for command := range s.commands {
			_ = jsonutil.WriteLine(writer, command) // If pi has exited, its exit status has the cause.
		}
	}()

	// The process outlives ctx, so that it can receive the abort command.
	processCtx, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	lines := make(chan gjson.Result)
	spec.Stdin, spec.Stdout = stdin, io.MultiWriter(spec.Stdout, &lineSender{lines: lines})
	var exit process.ExitStatus
	var runErr error
	go func() {
		defer close(lines)
		defer stdin.Close()
		exit, runErr = process.Run(processCtx, spec)
	}()

	err = s.processLines(ctx, lines)
	defer time.AfterFunc(abortTimeout, kill).Stop()
	if ctx.Err() != nil {
		s.abortTurn(lines)
	}
	close(s.commands)
	for range lines { // Drain until the process exits.
	}
	if exit.Signal != "" {
		exit.Code = 0 // It was killed after abortTimeout, which is not a failure.
	}
	return exit, errors.Join(err, runErr)
}

// processLines handles pi's output until pi is idle or has exited, or ctx is done.
func (s *rpcSession) processLines(ctx context.Context, lines <-chan gjson.Result) error {
	s.sendCommand(piCommand{Type: "prompt", Message: formatPrompt(s.Attempt)})
	for ticks := time.Tick(steeringInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			message, err := s.TakeSteering(ctx)
			if err != nil {
				return err
			}
			if message != "" {
				s.sendCommand(piCommand{Type: "steer", Message: formatMessage(message)})
				s.requestStateIfIdle()
			}
		case line, open := <-lines:
			if !open {
				return nil
			}
			if isFinished, err := s.handleLine(ctx, line); isFinished || err != nil {
				return err
			}
		}
	}
}

func (s *rpcSession) handleLine(ctx context.Context, line gjson.Result) (isFinished bool, err error) {
	kind, command := line.Get("type").Str, ""
	if kind == "response" {
		command = line.Get("command").Str
	}
	switch {
	case kind == "agent_start" || kind == "auto_retry_start" || kind == "compaction_start":
		s.isBusy = true
	case kind == "agent_end" || kind == "compaction_end":
		s.isBusy = line.Get("willRetry").Bool()
		s.requestStateIfIdle()
	case kind == "extension_ui_request": // Dialogs are cancelled, since the session is not interactive.
		s.sendCommand(piCommand{Type: "extension_ui_response", ID: line.Get("id").Str, Cancelled: true})
	case command == "prompt" && !line.Get("success").Bool():
		return true, errors.New(line.Get("error").Str)
	case command == "get_state":
		if s.pendingStateRequests--; s.pendingStateRequests == 0 && !s.isBusy && !line.Get("data.isStreaming").Bool() {
			return s.promptOrFinish(ctx, line.Get("data.pendingMessageCount").Int() > 0)
		}
	}
	return false, nil
}

func (s *rpcSession) requestStateIfIdle() {
	if !s.isBusy {
		s.pendingStateRequests++
		s.sendCommand(piCommand{Type: "get_state"})
	}
}

// promptOrFinish starts another turn if a steering message is undelivered or queued, and otherwise ends the session.
func (s *rpcSession) promptOrFinish(ctx context.Context, hasQueuedMessages bool) (isFinished bool, err error) {
	message, err := s.TakeSteering(ctx)
	if err != nil || message == "" && !hasQueuedMessages {
		return true, err
	}
	if message == "" {
		message = "Take the next message into account, and give your whole answer again."
	}
	s.isBusy = true
	s.sendCommand(piCommand{Type: "prompt", Message: formatMessage(message)})
	return false, nil
}

// abortTurn makes pi stop its model call and its tools, which run in separate process groups.
func (s *rpcSession) abortTurn(lines <-chan gjson.Result) {
	s.sendCommand(piCommand{Type: "abort"})
	for line := range lines {
		if line.Get("type").Str == "response" && line.Get("command").Str == "abort" {
			return
		}
	}
}

// sendCommand drops command if the queue is full, which means that pi has stopped reading.
func (s *rpcSession) sendCommand(command piCommand) {
	select {
	case s.commands <- command:
	default:
	}
}

// formatMessage prefixes text with a heading, so that pi does not parse it as a slash command.
func formatMessage(text string) string { return "# Message\n\n" + text }

// A lineSender is a writer that sends each complete line to lines, parsed as JSON.
type lineSender struct {
	lines   chan<- gjson.Result
	pending []byte
}

func (s *lineSender) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		// A long line is truncated, since its prefix contains its type.
		s.pending = append(s.pending, part[:min(len(part), adapter.MaxLineBytes-len(s.pending))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			s.lines <- gjson.ParseBytes(s.pending)
			s.pending = s.pending[:0]
		}
	}
	return len(p), nil
}
