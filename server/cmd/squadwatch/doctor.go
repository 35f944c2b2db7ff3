package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"squadwatch/server/config"
	"squadwatch/server/doctor"
	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/jsonutil"
)

func newDoctorCommand() *cobra.Command {
	var options doctor.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the database, key, model and tool calling, and say how to fix what fails",
		Long: "Check the database, key, model and tool calling, and say how to fix what fails.\n" +
			"Give it the environment and flags that you give serve. Each provider gets two short requests.",
		Example: `  squadwatch doctor
  squadwatch doctor --config-dir /etc/squadwatch --database-url postgres://squadwatch@db/squadwatch`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.DatabaseURL = cmp.Or(options.DatabaseURL, os.Getenv("SQUADWATCH_DATABASE_URL"))
			out := cmd.OutOrStdout()
			healthy := doctor.Run(cmd.Context(), options, func(finding doctor.Finding) {
				if asJSON {
					_ = jsonutil.WriteLine(out, finding)
					return
				}
				fmt.Fprintf(out, "%-8s %-13s %s\n", finding.Status, finding.Check, safetext.SanitizeLine(finding.Detail))
				if finding.Fix != "" {
					fmt.Fprintf(out, "%-22s Fix: %s\n", "", finding.Fix)
				}
			})
			if !healthy && cmd.Context().Err() == nil {
				return exitCode(1)
			}
			return cmd.Context().Err()
		},
	}
	dataDir, _ := datadir.GetDefaultPath() // Without a home, a temporary directory is tried.
	flags := cmd.Flags()
	flags.StringVar(&options.ConfigDir, "config-dir", config.DefaultDir(), "the `DIR` with config.yaml and squads/")
	flags.StringVar(&options.DataDir, "data-dir", dataDir, "the `DIR` of the embedded database")
	flags.StringVar(&options.DatabaseURL, "database-url", "", "the `URL` of a Postgres database (default $SQUADWATCH_DATABASE_URL, or the embedded one)")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object for each check")
	return cmd
}
