package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"squadwatch/server/platform/safetext"
)

func newLoginCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "login",
		Short:   "Print a link that logs one browser in",
		Long:    "Print a link that logs one browser in with your token. It works once, within a day.",
		Example: "  squadwatch login",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, err := newClient(cmd).CreateLoginLink(cmd.Context())
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), safetext.SanitizeLine(link))
			}
			return err
		},
	}
}
