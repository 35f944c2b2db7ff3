package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"squadwatch/server/cli/terminal"
)

var categoryNames = []string{"agent_thought", "tool_call", "step_output", "log"}

func newWatchCommand() *cobra.Command {
	var filter terminal.Filter
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "watch [RUN]",
		Short: "Show thinking, tool calls and output as they stream",
		Long: `Show thinking, tool calls and output as they stream: of one run until it ends,
or of all running and future runs. After a lost connection it goes on where it was.`,
		Example: `  squadwatch watch --role writer
  squadwatch watch --category tool_call --recent 20
  squadwatch watch --role writer --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			filter.RunID = parseRunID(strings.Join(args, ""))
			for i, category := range filter.Categories {
				if filter.Categories[i], err = parseEnumFlag("category", category, categoryNames); err != nil {
					return err
				}
			}
			if asJSON {
				return terminal.StreamJSON(cmd.Context(), newClient(cmd), filter, cmd.OutOrStdout())
			}
			if filter.RunID == "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "Watching running and future runs; Ctrl-C stops.")
			}
			return terminal.Stream(cmd.Context(), newClient(cmd), filter, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Role, "role", "", "only members with this `ROLE`")
	flags.StringSliceVar(&filter.Categories, "category", nil, "only these `KINDS`: "+strings.Join(categoryNames, ", "))
	flags.IntVar(&filter.Recent, "recent", 0, "begin with the `N` newest items of ended runs")
	flags.StringVar(&filter.After, "after", "", "go on from a `CURSOR` that --json printed")
	flags.BoolVar(&asJSON, "json", false, "print each change as a line of JSON")
	return cmd
}
