package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"squadwatch/server/cli/client"
	"squadwatch/server/cli/gitsync"
	"squadwatch/server/cli/terminal"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/retry"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const (
	cancelTimeout       = 10 * time.Second
	maxStartRetries     = 3
	initialStartBackoff = 250 * time.Millisecond
)

type runFlags struct {
	input struct {
		Task      string `json:"task"`
		Squad     string `json:"squad,omitempty"`
		Title     string `json:"title,omitempty"`
		SessionID string `json:"sessionId,omitempty"`
		Project   string `json:"project,omitempty"`
		Limits    struct {
			Turns   int `json:"turns,omitzero"`
			Tokens  int `json:"tokens,omitzero"`
			Seconds int `json:"seconds,omitzero"`
		} `json:"limits,omitzero"`
		IdempotencyKey string `json:"idempotencyKey"`
	}
	maxTime        time.Duration
	files          []string
	repositoryDir  string
	asJSON, detach bool
}

// A runJSON is the first and the last line of --json.
type runJSON struct {
	ID        string          `json:"id"`
	SessionID string          `json:"sessionId"`
	Path      string          `json:"path"`
	Status    event.RunStatus `json:"status"`
	Output    string          `json:"output,omitempty"`
	Error     string          `json:"error,omitempty"`
	Limit     event.Limit     `json:"limit,omitempty"`
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run TASK",
		Short: "Give a squad a task, and follow it to its answer",
		Long: `Give a squad a task, and follow it to its answer. A TASK of - is read from standard input.

Progress and requests for approval go to standard error, and the answer to standard output.
Ctrl-C cancels the run. The exit code is 0 if the run succeeded.`,
		Example: `  squadwatch run "Compare three ways to rate-limit an API"
  squadwatch run --file regulations/ "Which of these rules apply to a battery importer?" > report.md
  squadwatch run --squad coder --repo . "Fix the failing test"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New(`say what to do, as in: squadwatch run "Compare three ways to rate-limit an API"`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.input.Task = strings.Join(args, " "); f.input.Task == "-" {
				task, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), event.MaxPromptBytes+1))
				if err != nil {
					return err
				}
				f.input.Task = string(task)
			}
			c := newClient(cmd)
			requestedSessionID := f.input.SessionID
			started, err := f.startRun(cmd.Context(), c)
			if err != nil {
				if f.input.SessionID != requestedSessionID {
					discardSession(cmd.Context(), c, f.input.SessionID)
				}
				return err
			}
			return f.followRun(cmd, c, started)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.input.Squad, "squad", "standard", "the squad's `NAME`: solo, standard, researcher, coder or one of your own")
	flags.StringArrayVar(&f.files, "file", nil, "attach a file or folder at `PATH`; may be repeated")
	flags.StringVar(&f.repositoryDir, "repo", "", "work on a copy of the git repository in `DIR`")
	flags.StringVar(&f.input.SessionID, "session", "", "go on in the session with this `ID`, with its files and last answer")
	flags.StringVar(&f.input.Project, "project", "", "the `PROJECT` of the new session")
	flags.StringVar(&f.input.Title, "title", "", "the run's `TITLE` (default the start of the task)")
	flags.IntVar(&f.input.Limits.Turns, "max-turns", 0, "stop after `N` model calls")
	flags.IntVar(&f.input.Limits.Tokens, "max-tokens", 0, "stop after `N` tokens")
	flags.DurationVar(&f.maxTime, "max-time", 0, "stop after a working `TIME` such as 20m")
	flags.BoolVar(&f.detach, "detach", false, "print the run's id and leave it running")
	flags.BoolVar(&f.asJSON, "json", false, "print each event as a line of JSON, and last the run")
	return cmd
}

func (f *runFlags) startRun(ctx context.Context, c *client.Client) (runJSON, error) {
	f.input.Limits.Seconds = int((f.maxTime + time.Second - 1) / time.Second)
	if err := f.uploadInputs(ctx, c); err != nil {
		return runJSON{}, err
	}
	// With the key, a retry after a lost response returns the run that was started.
	f.input.IdempotencyKey = rand.Text()
	delays := retry.NewBackoff(initialStartBackoff, time.Second)
	for retryCount := 0; ; retryCount++ {
		var data struct{ StartRun runJSON }
		err := c.Do(ctx, `mutation($input: StartRunInput!) { startRun(input: $input) { id sessionId path status } }`, client.Variables{"input": f.input}, &data)
		if !apperror.HasCode(err, errorcode.Unavailable) || retryCount == maxStartRetries {
			return data.StartRun, err
		}
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return runJSON{}, context.Cause(ctx)
		}
	}
}

// uploadInputs sends the files and the repository to the run's session, which it creates if necessary.
func (f *runFlags) uploadInputs(ctx context.Context, c *client.Client) error {
	attachments, err := client.ListAttachments(f.files)
	if err != nil || len(attachments) == 0 && f.repositoryDir == "" {
		return err
	}
	if f.input.SessionID == "" {
		var data struct{ CreateSession struct{ ID string } }
		if err := c.Do(ctx, `mutation($project: String) { createSession(project: $project) { id } }`, client.Variables{"project": f.input.Project}, &data); err != nil {
			return err
		}
		f.input.SessionID = data.CreateSession.ID
	}
	for _, attachment := range attachments {
		if err := c.Attach(ctx, f.input.SessionID, attachment); err != nil {
			return err
		}
	}
	if f.repositoryDir == "" {
		return nil
	}
	return gitsync.UploadRepository(ctx, c, f.input.SessionID, f.repositoryDir)
}

// discardSession removes what was uploaded for a run that did not start.
func discardSession(ctx context.Context, c *client.Client, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_ = c.Do(ctx, `mutation($id: ID!) { deleteSession(sessionId: $id) }`, client.Variables{"id": id}, nil) // The first failure is the one to report.
}

func (f *runFlags) followRun(cmd *cobra.Command, c *client.Client, line runJSON) error {
	out := cmd.OutOrStdout()
	follower := terminal.Follower{Client: c, Out: cmd.ErrOrStderr(), Input: cmd.InOrStdin()}
	cmd.PrintErrln("Watch it at", safetext.SanitizeLine(c.BuildURL(line.Path)))
	switch {
	case f.asJSON:
		follower.JSON = out
		safetext.PrintJSON(out, line)
	case f.detach:
		fmt.Fprintln(out, safetext.SanitizeLine(line.ID))
	}
	if f.detach {
		return nil
	}

	run, err := follower.Follow(cmd.Context(), line.ID)
	line.Status, line.Output, line.Error, line.Limit = run.Status, run.Output, run.Error, run.Limit
	if err != nil && cmd.Context().Err() != nil {
		line.Status, err = cancelRun(cmd, c, run)
	}
	if f.asJSON {
		safetext.PrintJSON(out, line)
	} else if run.Output != "" {
		cmd.PrintErrln()
		fmt.Fprintln(out, safetext.Sanitize(strings.TrimRight(run.Output, "\n")))
	}
	if run.Repository {
		cmd.PrintErrln("\nTo bring its changes into your repository: squadwatch apply", safetext.SanitizeLine(line.ID))
	}
	if err == nil && run.Status != event.Succeeded {
		return exitCode(1)
	}
	return err
}

// cancelRun cancels run after an interrupt, and returns its status.
func cancelRun(cmd *cobra.Command, c *client.Client, run *fold.Run) (event.RunStatus, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), cancelTimeout)
	defer cancel()
	var data struct{ CancelRun runJSON }
	if err := c.Do(ctx, `mutation($id: ID!) { cancelRun(runId: $id) { status } }`, client.Variables{"id": run.ID}, &data); err != nil {
		return run.Status, fmt.Errorf("the run could not be cancelled, and goes on: %w", err)
	}
	cmd.PrintErrln("\nThe run was cancelled.")
	return data.CancelRun.Status, exitInterrupted
}
