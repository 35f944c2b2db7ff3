// Package subprocess runs a job in a child process and decodes its output.
package subprocess

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/agent/external"
	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/process"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// A program is an operator-configured command. It runs in the workspace with the server's privileges, outside the
// sandbox.
type program struct{ external.Settings }

// New returns a backend that runs settings.Command.
func New(settings external.Settings) loop.Backend {
	return external.Backend{Execute: program{settings}.execute}
}

func (p program) execute(ctx context.Context, a *external.Attempt) (string, error) {
	format, err := p.ParseFormat()
	if err != nil {
		return "", err
	}
	home, err := os.MkdirTemp("", "squadwatch-home-")
	if err != nil {
		return "", err
	}
	defer func() { _ = workspace.Directory(home).Remove() }() // Best-effort cleanup.
	env := map[string]string{"PATH": os.Getenv("PATH"), "LANG": "C.UTF-8", "HOME": home}
	maps.Copy(env, sandbox.BuildNoHooksGitEnv())
	maps.Copy(env, p.ResolveEnv())

	decoder, stderr := a.NewDecoder(format), new(tailBuffer)
	spec := process.Spec{Args: slices.Clone(p.Command), Dir: a.Workspace, Env: process.FormatEnvironment(env), Stdout: decoder, Stderr: stderr}
	var exit process.ExitStatus
	if p.UsesRPC() {
		exit, err = runRPCSession(ctx, a, spec)
	} else {
		exit, err = runWithPrompt(ctx, spec, formatPrompt(a))
	}
	_ = decoder.Close() // Invalid input is reported to OnInvalidLine.
	if err != nil {
		return "", apperror.New(errorcode.FailedPrecondition, "%s could not be run: %v", p.getName(), err)
	}
	return p.checkResult(decoder, exit, stderr.String())
}

func (p program) getName() string { return filepath.Base(p.Command[0]) }

// checkResult checks both the decoded status and the exit code, since some programs exit with 0 after a failure.
func (p program) checkResult(decoder *adapter.Decoder, exit process.ExitStatus, stderr string) (string, error) {
	result := decoder.Outcome()
	var reason string
	switch {
	case result.Status == event.Succeeded && exit.Code == 0:
		return result.Answer, nil
	case result.Status == event.Failed || result.Status == event.Cancelled:
		reason, stderr = "failed", cmp.Or(result.Error, stderr)
	case exit.Code != 0:
		reason = fmt.Sprintf("exited with code %d", exit.Code)
	case decoder.Origin().Format == "":
		reason = "printed no output in a known format (" + formats.JoinNames() + ")"
	default:
		reason = "exited before completing its answer"
	}
	return "", apperror.New(errorcode.FailedPrecondition, "%s", strings.TrimSuffix(p.getName()+" "+reason+": "+stderr, ": "))
}

// runWithPrompt runs spec with prompt as the {prompt} argument or, if there is none, on stdin.
func runWithPrompt(ctx context.Context, spec process.Spec, prompt string) (process.ExitStatus, error) {
	if index := slices.Index(spec.Args, external.PromptArgument); index > 0 {
		spec.Args[index] = prompt
		return process.Run(ctx, spec)
	}
	stdin, writer, err := os.Pipe()
	if err != nil {
		return process.ExitStatus{}, err
	}
	defer stdin.Close()
	go func() {
		defer writer.Close()
		_, _ = writer.WriteString(prompt) // The program may exit without reading stdin.
	}()
	spec.Stdin = stdin
	return process.Run(ctx, spec)
}

// formatPrompt formats a's job as one prompt. It starts with a heading, so that no program parses it as an option or a
// command.
func formatPrompt(a *external.Attempt) string {
	var text strings.Builder
	if a.Instructions != "" {
		fmt.Fprintf(&text, "# Instructions\n\n%s\n\n", a.Instructions)
	}
	for _, exchange := range a.PreviousExchanges {
		fmt.Fprintf(&text, "# Earlier task\n\n%s\n\n# Earlier answer\n\n%s\n\n", exchange.Prompt, exchange.Answer)
	}
	return text.String() + "# Task\n\n" + a.Prompt
}

// A tailBuffer retains the last MaxErrorBytes of a program's stderr, for error messages.
type tailBuffer struct{ text string }

func (w *tailBuffer) Write(p []byte) (int, error) {
	w.text = event.TruncateStart(w.text+string(p), external.MaxErrorBytes)
	return len(p), nil
}

func (w *tailBuffer) String() string { return strings.TrimSpace(strings.ToValidUTF8(w.text, "\uFFFD")) }
