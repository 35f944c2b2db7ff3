package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"squadwatch/server/cli/upload"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	// execRetryTimeout bounds how long an unavailable server delays the exit.
	execRetryTimeout = 3 * time.Second
	// deliverRetryTimeout bounds how long the background process then retries.
	deliverRetryTimeout = time.Hour
)

func newExecCommand() *cobra.Command {
	var output uploadOutput
	cmd := &cobra.Command{
		Use:   "exec -- PROGRAM [ARG]...",
		Short: "Run another agent, and show its work live",
		Long: `Run a program that prints its work as JSON lines, and show that on a page.

Its input, output, signals and exit code pass through. Cancel on the page stops it.
If the server is away the program goes on, and its events are sent when the server is back.`,
		Example: `  squadwatch exec -- claude -p "Fix the tests" --output-format stream-json --verbose
  squadwatch exec -- codex exec --json "Fix the tests"
  squadwatch exec -- pi --mode json "Fix the tests"
  squadwatch exec -- zero exec --output-format stream-json "Fix the tests"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the program to run; see `squadwatch exec --help`")
			}
			r, err := output.newUploader(execRetryTimeout, false)
			if err != nil {
				return err
			}
			code, err := r.RunProgram(cmd.Context(), args)
			unsent, isSpooled := errors.AsType[*upload.UnsentError](err)
			if isSpooled && apperror.HasCode(err, errorcode.Unavailable) && startBackgroundUpload(cmd, unsent.Path) == nil {
				output.printMessage("squadwatch: the server is away; a background process sends " + unsent.Path + " if it is back within an hour")
			} else if err != nil {
				output.printMessage("squadwatch: " + err.Error())
			}
			return exitCode(code)
		},
	}
	output.addFlags(cmd)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func startBackgroundUpload(cmd *cobra.Command, path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	deliver := exec.Command(self, "deliver", "--url", cmd.Flag("url").Value.String(), path) //nolint:noctx // It must outlive this process.
	deliver.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return deliver.Start()
}

func newDeliverCommand() *cobra.Command {
	var output uploadOutput
	cmd := &cobra.Command{
		Use:    "deliver FILE",
		Short:  "Send the events that exec could not, and delete their file",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// The upload ignores context cancellation, so a signal must terminate the process.
			signal.Reset()
			r, err := output.newUploader(deliverRetryTimeout, false)
			if err == nil {
				err = r.UploadFiles(cmd.Context(), args)
			}
			if err != nil {
				return err
			}
			return os.Remove(args[0])
		},
	}
	output.cmd = cmd
	return cmd
}
