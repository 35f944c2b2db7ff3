// Package process runs a program, and kills its process group when
// it exits, when it is cancelled, and when this process is killed.
package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// KillDelay is the delay between SIGTERM and SIGKILL.
const KillDelay = 2 * time.Second

// The values of Exit.Signal.
const (
	Terminated = "SIGTERM"
	Killed     = "SIGKILL"
)

// A Spec describes a program to run.
type Spec struct {
	// Args is the program and its arguments.
	Args []string
	Dir  string
	// Env is the whole environment; nothing is inherited.
	Env []string
	// Stdin may be nil.
	Stdin  *os.File
	Stdout io.Writer
	// Stderr, if nil, joins Stdout in the order written.
	Stderr io.Writer
}

// An ExitStatus is a program's exit status.
type ExitStatus struct {
	// Code is the exit code; for a program that died of a signal, 128 plus its number.
	Code int
	// Signal is set if the program was stopped, to the signal that terminated it.
	Signal string
}

// Run runs the program in a session of its own. When it exits or ctx ends, its
// process group gets SIGTERM and, after Grace, SIGKILL. Run returns when all
// output has been written, and fails only if the program could not start.
func Run(ctx context.Context, spec Spec) (ExitStatus, error) {
	program, err := exec.LookPath(spec.Args[0])
	if err == nil {
		program, err = filepath.Abs(program) // Else it would be looked for again, in spec.Dir.
	}
	if err != nil {
		return ExitStatus{}, err
	}
	reaper, err := startReaper()
	if err != nil {
		return ExitStatus{}, fmt.Errorf("start the process reaper: %w", err)
	}
	defer reaper.stopProcess()

	cmd := reaper.newCommand(program, spec.Args[1:])
	cmd.Dir, cmd.Env = spec.Dir, append([]string{}, spec.Env...)
	if spec.Stdin != nil {
		cmd.Stdin = spec.Stdin
	}
	var output outputCopier
	if err := output.startCommand(cmd, spec); err != nil {
		return ExitStatus{}, err
	}
	exited, done := make(chan struct{}), make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState tells the outcome.
		close(exited)
		output.copiers.Wait()
		close(done)
	}()

	stopped := false
	select {
	case <-exited:
	case <-ctx.Done():
		stopped = true
	}
	signal := terminateGroup(cmd.Process.Pid, done)
	output.drainPipes()
	<-done

	exit := ExitStatus{Code: cmd.ProcessState.ExitCode()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	if stopped {
		exit.Signal = signal
	}
	return exit, nil
}

// terminateGroup signals group until done is closed, and returns the last signal needed. Signalling a group that is already empty is harmless.
func terminateGroup(group int, done <-chan struct{}) string {
	_ = syscall.Kill(-group, syscall.SIGTERM)
	defer func() { _ = syscall.Kill(-group, syscall.SIGKILL) }()
	select {
	case <-done:
		return Terminated
	case <-time.After(KillDelay):
		return Killed
	}
}
