package process

import (
	"os"
	"os/exec"
	"syscall"
)

// The reaper reads a process group id from its input, and kills that group when the
// input closes, as it does however this process dies. The wrapper writes the id
// before it execs the program, so the program never runs unmonitored.
const (
	reaperScript  = `read group || exit; read end; kill -s TERM -- "-$group" && sleep 1 && kill -s KILL -- "-$group"`
	wrapperScript = `echo $$ >&3 && exec "$@" 3>&-`
)

// A reaper is a process that kills a process group when this process dies.
type reaper struct {
	cmd         *exec.Cmd
	controlPipe *os.File
}

func startReaper() (*reaper, error) {
	input, controlPipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd := newSessionCommand(reaperScript)
	cmd.Stdin, cmd.Dir, cmd.Env = input, "/", []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}
	if err := cmd.Start(); err != nil {
		_ = controlPipe.Close()
		return nil, err
	}
	return &reaper{cmd: cmd, controlPipe: controlPipe}, nil
}

// newCommand returns a command that runs program with args under the reaper.
func (r *reaper) newCommand(program string, args []string) *exec.Cmd {
	cmd := newSessionCommand(wrapperScript, append([]string{program}, args...)...)
	cmd.ExtraFiles = []*os.File{r.controlPipe}
	return cmd
}

func (r *reaper) stopProcess() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
	_ = r.controlPipe.Close()
}

// newSessionCommand runs a script in a new session, which has no terminal to read or to type into.
func newSessionCommand(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...) //nolint:noctx // Run ends the whole group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}
