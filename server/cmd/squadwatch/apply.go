package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"squadwatch/server/cli/gitsync"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/jsonutil"
)

func newApplyCommand() *cobra.Command {
	var dir string
	var asJSON, printOnly bool
	cmd := &cobra.Command{
		Use:   "apply RUN",
		Short: "Bring a run's changes back into your repository",
		Long: `Apply writes what a run changed in its copy to your work tree, unstaged.
It merges them with what you have changed since.
If anything conflicts with your own changes, it names the files and changes nothing.`,
		Example: `  squadwatch run --squad coder --repo . "Fix the failing test"
  squadwatch apply RUN --print
  squadwatch apply RUN`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id := parseRunID(args[0])
			if printOnly {
				return printPatch(cmd, id)
			}
			applied, err := gitsync.ApplyChanges(cmd.Context(), newClient(cmd), id, dir)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			switch {
			case asJSON:
				return jsonutil.WriteLine(out, struct {
					ID string `json:"id"`
					gitsync.ApplyResult
				}{id, applied})
			case len(applied.Files) == 0:
				fmt.Fprintln(out, "The run changed nothing.")
			case applied.AlreadyApplied:
				fmt.Fprintln(out, "The run's changes are already applied.")
			default:
				fmt.Fprintln(out, "Applied the run's changes to:")
				for _, path := range applied.Files {
					fmt.Fprintln(out, " ", safetext.SanitizeLine(path))
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "repo", ".", "a folder in the repository to change")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as a line of JSON")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the changes as a patch, and change nothing")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	return cmd
}

// printPatch writes the run's patch. It is sanitized only for a terminal, because git needs the exact bytes.
func printPatch(cmd *cobra.Command, id string) error {
	patch, err := gitsync.FetchPatch(cmd.Context(), newClient(cmd), id)
	if err != nil {
		return err
	}
	if isTerminal(os.Stdout) {
		patch = []byte(safetext.Sanitize(string(patch)))
	}
	_, err = cmd.OutOrStdout().Write(patch)
	return err
}
