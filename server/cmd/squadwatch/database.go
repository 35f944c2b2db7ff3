package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"squadwatch/server/platform/discovery"
)

func newDatabaseURLCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "database-url",
		Short:   "Print the URL of the local server's embedded Postgres",
		Long:    "Print the URL of the local server's embedded Postgres, for pg_dump and psql. Its port changes at each start.",
		Example: `  pg_dump --format custom --file squadwatch.dump "$(squadwatch database-url)"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A dump of the wrong server would go unnoticed until a restore, so an ambiguous target is an error.
			if running := discovery.ListServers(); len(running) > 1 && getServerURL(cmd) == "" {
				return fmt.Errorf("%d servers are running here: name one with --url, such as %s for %s", len(running), running[0].URL, running[0].DataDir)
			}
			local, err := newClient(cmd).FindLocalServer()
			if err != nil {
				return err
			}
			if local.DatabaseURL == "" {
				return errors.New("the local server uses a database of your own, not the embedded one")
			}
			fmt.Fprintln(cmd.OutOrStdout(), local.DatabaseURL)
			return nil
		},
	}
}
