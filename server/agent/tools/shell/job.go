package shell

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"squadwatch/server/platform/process"
	"squadwatch/server/workspace/sandbox"
)

// A killReason is the cause of a command's termination. It completes the sentence "was killed with SIGTERM …".
type killReason string

func (r killReason) Error() string { return string(r) }

const (
	reasonUserKill        killReason = "by a person"
	reasonTaskKill        killReason = "by task_kill"
	reasonRunEnded        killReason = "because its run ended"
	reasonNodeStopped     killReason = "because the server stopped"
	reasonStepInterrupted killReason = "because its step was interrupted"
	reasonOutputLimit     killReason = "for printing more than 256 MiB"
)

// A job is one command, in the foreground or the background.
type job struct {
	// environment is set by Manager.registerJob.
	environment *sandbox.RunEnvironment
	output      *outputBuffer
	cancel      context.CancelCauseFunc
	// done is closed after the command has exited, result is set and the last event has been emitted.
	done   chan struct{}
	result commandResult
}

// A commandResult is a command's exit status or start error.
type commandResult struct {
	process.ExitStatus
	// killReason is meaningful only if Signal is set.
	killReason killReason
	// startErr is set if the command could not start.
	startErr error
}

// String completes "The command …".
func (o commandResult) String() string {
	switch {
	case o.startErr != nil:
		return "could not start: " + o.startErr.Error()
	case o.Signal != "":
		return fmt.Sprintf("was killed with %s %s", o.Signal, string(o.killReason))
	default:
		return fmt.Sprintf("exited with code %d", o.Code)
	}
}

// newJob returns a job, and the context to execute it in.
func newJob(ctx context.Context, headBytes int, emit func(string)) (*job, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	out := &outputBuffer{headBytes: headBytes, emit: emit, onOverflow: func() { cancel(reasonOutputLimit) }}
	return &job{output: out, cancel: cancel, done: make(chan struct{})}, ctx
}

// runCommand runs command until it exits, ctx is cancelled or timeout elapses, and sets j.result.
func (j *job) runCommand(ctx context.Context, command sandbox.Command, timeout time.Duration) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, killReason("at its time limit of "+timeout.String()))
	defer cancel()
	defer j.cancel(nil)

	text := transform.NewWriter(j.output, unicode.UTF8.NewDecoder())
	command.Output = text
	j.result.ExitStatus, j.result.startErr = j.environment.Run(ctx, command)
	_ = text.Close() // Writes to an outputBuffer never fail.
	j.output.flushTail()
	if !errors.As(context.Cause(ctx), &j.result.killReason) {
		j.result.killReason = reasonStepInterrupted
	}
}

func (j *job) hasEnded() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// killAndWait cancels the job with reason, and waits until it has ended or ctx is done.
func (j *job) killAndWait(ctx context.Context, reason killReason) error {
	j.cancel(reason)
	select {
	case <-j.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
