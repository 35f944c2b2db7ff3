package upload

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"squadwatch/server/adapter"
	"squadwatch/shared/event"
)

// A childProcess is the program that RunProgram runs.
type childProcess struct {
	cmd         *exec.Cmd
	hasOwnGroup bool
	exited      chan struct{}
	// interrupted is set after SIGINT, SIGQUIT, SIGTERM or SIGHUP.
	interrupted bool
}

func (c *childProcess) startProcess() (output *os.File, err error) {
	output, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = os.Stdin, writer, os.Stderr
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: c.hasOwnGroup}
	if err := c.cmd.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	c.exited = make(chan struct{})
	go func() {
		_ = c.cmd.Wait() // ProcessState holds the exit status.
		close(c.exited)
	}()
	return output, nil
}

// superviseProcess forwards signals until the process exits, and terminates it if the run of u is cancelled.
func (c *childProcess) superviseProcess(signals <-chan os.Signal, u *upload) {
	var killTimer <-chan time.Time
	for uploadDone := u.done; ; {
		select {
		case <-c.exited:
			if killTimer != nil && c.hasOwnGroup {
				c.sendSignal(syscall.SIGKILL)
			}
			return
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			isKeyboardSignal := number == syscall.SIGINT || number == syscall.SIGQUIT
			c.interrupted = c.interrupted || isKeyboardSignal || number == syscall.SIGTERM || number == syscall.SIGHUP
			if number != syscall.SIGPIPE && (c.hasOwnGroup || !isKeyboardSignal) {
				c.sendSignal(number)
			}
		case <-uploadDone:
			if uploadDone = nil; errors.Is(u.err, ErrCancelled) {
				u.uploader.emitWarning("the run was cancelled; stopping the program")
				c.sendSignal(syscall.SIGTERM)
				killTimer = time.After(killGracePeriod)
			} else {
				u.uploader.emitWarning("%v; the program continues to run", u.err)
			}
		case <-killTimer:
			c.sendSignal(syscall.SIGKILL)
		}
	}
}

// sendSignal signals the process, or its group if hasOwnGroup is set. It has no effect after they have exited.
func (c *childProcess) sendSignal(number syscall.Signal) {
	if c.hasOwnGroup {
		_ = syscall.Kill(-c.cmd.Process.Pid, number)
	} else {
		_ = c.cmd.Process.Signal(number)
	}
}

// exitCode returns the exit code, or 128 plus the signal number if a signal terminated the process, as a shell does.
func (c *childProcess) exitCode() int {
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return c.cmd.ProcessState.ExitCode()
}

// resolveOutcome combines the reported outcome with the exit status. A failure in either fails the run.
func (c *childProcess) resolveOutcome(reported adapter.Outcome) adapter.Outcome {
	switch code := c.exitCode(); {
	case c.interrupted && reported.Status != event.Succeeded:
		reported.StatusChange = event.StatusChange{Status: event.Cancelled}
	case code != 0 && !c.interrupted:
		reported.Status, reported.Answer = event.Failed, ""
		reported.Error = cmp.Or(reported.Error, fmt.Sprintf("The program exited with code %d.", code))
	case reported.Status == "":
		reported.Status = event.Succeeded
	}
	return reported
}

// A drainReader reads pipe, with drainTimeout for each read after exited is closed, since a descendant process may keep pipe open.
type drainReader struct {
	pipe   *os.File
	exited <-chan struct{}
}

func (l drainReader) Read(p []byte) (int, error) {
	select {
	case <-l.exited:
		_ = l.pipe.SetReadDeadline(time.Now().Add(drainTimeout)) // Pipes support deadlines.
	default:
	}
	return l.pipe.Read(p)
}
