// Command squadwatch is the server and its command-line client.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/safetext"
	"squadwatch/server/platform/version"
	"squadwatch/shared/route"
)

// An exitCode is the error of a command that has already printed its messages.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

const exitInterrupted exitCode = 130

func main() {
	// A signal ends the command's context. The command decides what that means.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills, unless the command has asked for signals itself.
	err := newRootCommand().ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil && ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		os.Exit(int(exitInterrupted))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "squadwatch:", safetext.Sanitize(err.Error()))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "squadwatch",
		Short: "Run a squad of LLM agents, or listen to your own, and watch each member work",
		Example: `  squadwatch serve --demo
  squadwatch run "Compare three ways to rate-limit an API"
  squadwatch exec -- claude -p "Fix the tests" --output-format stream-json --verbose`,
		Version:       version.Current,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("url", "", "the server that a client command talks to (default $SQUADWATCH_URL, or the local server)")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		newServeCommand(), newRunnerCommand(), newDatabaseURLCommand(), newRestoreCommand(), newDoctorCommand(),
		newRunCommand(), newWatchCommand(), newApplyCommand(), newExportCommand(),
		newIngestCommand(), newExecCommand(), newDeliverCommand(), newLoginCommand(), newTokenCommand(),
	)
	addUsageToArgumentErrors(root)
	return root
}

// addUsageToArgumentErrors appends the usage line to the argument errors of cmd and its subcommands.
func addUsageToArgumentErrors(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w\nusage: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		addUsageToArgumentErrors(sub)
	}
}

// newClient returns the client for cmd's flags and the environment.
func newClient(cmd *cobra.Command) *client.Client {
	return client.New(getServerURL(cmd), os.Getenv("SQUADWATCH_TOKEN"))
}

// getServerURL returns --url or SQUADWATCH_URL. It is empty for the local server.
func getServerURL(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("url").Value.String(), os.Getenv("SQUADWATCH_URL"))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// parseEnumFlag returns value in upper case, as the API spells it, if it is in choices.
func parseEnumFlag(flag, value string, choices []string) (string, error) {
	if !slices.Contains(choices, strings.ToLower(value)) {
		return "", fmt.Errorf("--%s is one of %s, not %q", flag, strings.Join(choices, ", "), value)
	}
	return strings.ToUpper(value), nil
}

// parseRunID returns the id in an argument that names a run: the id itself, or the link to its page.
func parseRunID(arg string) string {
	if link, err := url.Parse(arg); err == nil {
		return cmp.Or(route.Parse(link.EscapedPath()).Run, arg)
	}
	return arg
}
