package process

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func newScriptSpec(text string, stdout io.Writer) Spec {
	return Spec{Args: []string{"sh", "-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}, Stdout: stdout}
}

type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestRunReturnsExitStatus(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, output string
		expected       ExitStatus
	}{
		"both streams in order": {"echo a; echo b >&2; echo c; exit 3", "a\nb\nc\n", ExitStatus{Code: 3}},
		"its own signal":        {"kill -9 $$", "", ExitStatus{Code: 137}},
		"a child left behind":   {"sleep 600 & echo a", "a\n", ExitStatus{}},
		"stopped":               {"trap 'echo tidy; exit 5' TERM; (echo stop; exec sleep 600) & wait", "stop\ntidy\n", ExitStatus{Code: 5, Signal: Terminated}},
		"deaf to SIGTERM":       {"trap '' TERM; echo stop; sleep 600", "stop\n", ExitStatus{Code: 137, Signal: Killed}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var output strings.Builder
			exit, err := Run(ctx, newScriptSpec(c.script, writerFunc(func(p []byte) {
				if output.Write(p); output.String() == "stop\n" {
					stop()
				}
			})))
			if err != nil || exit != c.expected || output.String() != c.output {
				t.Errorf("got %+v, %v, %q; expected %+v, %q", exit, err, output.String(), c.expected, c.output)
			}
		})
	}
}

func TestSlowWriterReceivesAllOutput(t *testing.T) {
	t.Parallel()
	size := 0
	_, err := Run(t.Context(), newScriptSpec("printf a; sleep 0.2; head -c 10000 /dev/zero", writerFunc(func(p []byte) {
		if size == 0 {
			time.Sleep(KillDelay + time.Second)
		}
		size += len(p)
	})))
	if err != nil || size != 10001 {
		t.Errorf("got %d bytes, %v", size, err)
	}
}

func TestGroupIsKilledWithParent(t *testing.T) {
	const role = "PROCESS_TEST_FIFO"
	if fifo := os.Getenv(role); fifo != "" {
		_, _ = Run(t.Context(), newScriptSpec("trap '' TERM; exec >"+fifo+"; sleep 600 & echo up; wait", io.Discard))
		return
	}
	t.Parallel()
	fifo := t.TempDir() + "/fifo"
	if err := exec.CommandContext(t.Context(), "mkfifo", fifo).Run(); err != nil {
		t.Fatal(err)
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"="+fifo)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	fifoReader, err := os.Open(fifo)
	if err != nil {
		t.Fatal(err)
	}
	defer fifoReader.Close()
	_ = fifoReader.SetReadDeadline(time.Now().Add(time.Minute))
	lines := bufio.NewReader(fifoReader)
	if line, err := lines.ReadString('\n'); line != "up\n" {
		t.Fatalf("read %q, %v", line, err)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	// The pipe ends only when the last process that holds it is gone.
	if _, err := io.ReadAll(lines); err != nil {
		t.Errorf("a process is still running: %v", err)
	}
}
