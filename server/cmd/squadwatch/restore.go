package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"squadwatch/server/platform/datadir"
	"squadwatch/server/platform/embeddedpg"
)

func newRestoreCommand() *cobra.Command {
	dataDir, _ := datadir.GetDefaultPath() // Without a home, the flag is needed.
	cmd := &cobra.Command{
		Use:   "restore DUMP",
		Short: "Load a dump into the embedded Postgres of a data directory",
		Long: `Load a dump that "pg_dump --format custom" made into a new embedded Postgres.
The data directory must hold the files that were backed up with the dump, and no database.`,
		Example: "  squadwatch restore squadwatch.dump --data-dir restored",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := restoreDump(cmd.Context(), args[0], dataDir)
			if err == nil {
				cmd.PrintErrln("Restored. Start it with: squadwatch serve --data-dir", dataDir)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", dataDir, "the `DIR` with the restored files")
	return cmd
}

func restoreDump(ctx context.Context, dumpPath, dataDir string) error {
	dump, err := os.Open(dumpPath)
	if err != nil {
		return err
	}
	defer dump.Close()
	if _, err := os.Stat(filepath.Join(dataDir, "id")); err != nil {
		return fmt.Errorf("%s is not a data directory: unpack the files that belong with the dump there first", dataDir)
	}
	dir, err := datadir.Open(dataDir)
	if err != nil {
		return err
	}
	database, err := embeddedpg.StartInDataDir(ctx, dir.Path)
	if err != nil {
		return err
	}
	defer database.Stop()
	if err = database.Restore(ctx, dump); errors.Is(err, embeddedpg.ErrNotEmpty) {
		return fmt.Errorf("%w: move %s away first", err, filepath.Join(dir.Path, "postgres"))
	}
	return err
}
