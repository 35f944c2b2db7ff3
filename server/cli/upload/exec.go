package upload

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/shared/event"
	"squadwatch/shared/textutil"
)

const (
	// killGracePeriod is the delay between SIGTERM and SIGKILL after a cancellation.
	killGracePeriod = 5 * time.Second
	// drainTimeout is the read timeout for the program's output after it exits.
	drainTimeout = time.Second
	// finalSendTimeout bounds the wait for unsent events after the program exits.
	finalSendTimeout = 15 * time.Second
)

// RunProgram runs args with this process's environment and standard streams, uploads its output as a
// new run, and returns its exit code. err is an upload error, unless code is 126 or 127.
func (r *Uploader) RunProgram(ctx context.Context, args []string) (code int, err error) {
	program := filepath.Base(args[0])
	j := &job{uploader: r, sourceName: program + "'s output", isLive: true}
	defer j.close()
	if j.upload, err = r.startUpload(ctx, "exec:"+rand.Text(), program, true); err != nil {
		return 1, err
	}
	// On a terminal, the child must stay in the foreground process group, which receives input and keyboard signals.
	child := &childProcess{cmd: exec.Command(args[0], args[1:]...), hasOwnGroup: !term.IsTerminal(int(os.Stdin.Fd()))} //nolint:noctx // superviseProcess terminates it.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE)
	defer signal.Stop(signals)
	output, err := child.startProcess()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return 127, err
	} else if err != nil {
		return 126, err
	}

	prompt := event.TruncateEnd(findPromptArgument(args), event.MaxPromptBytes)
	j.addEvent(ctx, event.Event{Key: "exec", At: time.Now(), Run: &event.Run{Title: textutil.FormatPreview(prompt, adapter.MaxTitleLength), Task: prompt}})
	j.flush()
	d := j.addDecoder(ctx, j.sourceName, adapter.Options{Live: true}, func(e event.Event) { j.addEvent(ctx, e) })
	copyDone := make(chan struct{})
	go func() {
		defer close(copyDone)
		// If standard output is closed, closing the pipe propagates SIGPIPE to the program.
		defer output.Close()
		_, _ = io.Copy(io.MultiWriter(flushingWriter{d, j}, stdoutWriter{j}), drainReader{output, child.exited})
	}()
	child.superviseProcess(signals, j.upload)
	_ = output.SetReadDeadline(time.Now().Add(drainTimeout)) // Fails if the output has ended.
	<-copyDone
	if err := d.Close(); err != nil || d.Origin().Format == "" {
		r.emitWarning("%s is not in a known format (%s); see `squadwatch exec --help` for the flags it needs", j.sourceName, formats.JoinNames())
	}
	return child.exitCode(), j.saveUnsentEvents(j.finishUpload(ctx, child.resolveOutcome(d.Outcome()), time.After(finalSendTimeout)))
}

// A stdoutWriter forwards the program's output to os.Stdout, and updates job.endsMidLine.
type stdoutWriter struct{ job *job }

func (p stdoutWriter) Write(output []byte) (int, error) {
	p.job.endsMidLine = !bytes.HasSuffix(output, []byte("\n"))
	return os.Stdout.Write(output)
}

// settingFlagPattern matches the flags whose values are instructions or settings, which are not to be recorded.
var settingFlagPattern = regexp.MustCompile(`(?i)^-(c|e|H|.*(system|instruction|config|setting|agents|schema|tools|header|key|token).*)$`)

// findPromptArgument returns the element of args that is probably the prompt, or "". Most programs do not print their prompt.
func findPromptArgument(args []string) string {
	for i := 1; i < len(args); i++ {
		afterPromptFlag := args[i-1] == "-p" || args[i-1] == "--print" || args[i-1] == "--prompt"
		if !strings.HasPrefix(args[i], "-") && (afterPromptFlag || isSentence(args[i]) && !settingFlagPattern.MatchString(args[i-1])) {
			return args[i]
		}
	}
	return ""
}

func isSentence(arg string) bool {
	_, statErr := os.Stat(arg)
	return strings.Contains(arg, " ") && statErr != nil
}
