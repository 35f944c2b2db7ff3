package harness

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is a running program whose output is kept.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr outputBuffer
	exited         chan struct{}
}

// A Result is what a program that has ended leaves.
type Result struct {
	Stdout, Stderr string
	// ExitCode is -1 if a signal ended the program.
	ExitCode int
}

// LastLine returns the last line of standard output.
func (r Result) LastLine() string {
	text := strings.TrimRight(r.Stdout, "\n")
	return text[strings.LastIndex(text, "\n")+1:]
}

type outputBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *outputBuffer) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *outputBuffer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// StartProcess starts a program. It is killed if it outlasts the test.
func StartProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, 5*time.Second
	requireNoError(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the exit code.
	}()
	t.Cleanup(func() {
		p.Signal(syscall.SIGKILL)
		<-p.exited
	})
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal does nothing to a program that has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Output returns standard output and then standard error, so far.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// HasExited reports whether the program has ended.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// AwaitOutput waits until the output matches a regular expression, and returns the match with its groups.
func (p *Process) AwaitOutput(pattern string) (match []string) {
	p.t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.Now().Add(DefaultTimeout)
	for ; ; time.Sleep(10 * time.Millisecond) {
		hasExited := p.HasExited() || time.Now().After(deadline)
		if match = wanted.FindStringSubmatch(p.Output()); match != nil {
			return match
		}
		if hasExited {
			p.t.Fatalf("%v never printed %q:\n%s", p.cmd.Args, pattern, p.Output())
		}
	}
}

// Wait waits for the program to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(DefaultTimeout):
		p.t.Fatalf("%v did not end:\n%s", p.cmd.Args, p.Output())
	}
	return Result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// RequireSuccess is Wait for a program that must exit with 0.
func (p *Process) RequireSuccess() Result {
	p.t.Helper()
	result := p.Wait()
	if result.ExitCode != 0 {
		p.t.Fatalf("%v exited with %d:\n%s", p.cmd.Args, result.ExitCode, p.Output())
	}
	return result
}
