package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"squadwatch/server/cli/upload"
)

// ingestRetryTimeout bounds the retries while the server is unavailable.
const ingestRetryTimeout = time.Minute

func newIngestCommand() *cobra.Command {
	var output uploadOutput
	var follow, reimport bool
	cmd := &cobra.Command{
		Use:   "ingest [FILE|DIR|-]...",
		Short: "Put what another agent printed or saved on the page",
		Long: `Read the output of Claude Code, Codex, pi or Zero, AG-UI events, OpenTelemetry traces
or Squadwatch's own events, from files, folders or standard input.

The format is recognised from the content. Sub-agents' files join their run.
Ingesting a source again adds only what is new in it.
A source whose run was deleted is skipped, unless you pass --reimport.`,
		Example: `  squadwatch ingest session.jsonl
  squadwatch ingest --follow ~/.claude/projects
  codex exec --json "Fix the tests" | squadwatch ingest`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && isTerminal(os.Stdin) {
				return errors.New("name a file or folder, or pipe an agent's output in; see `squadwatch ingest --help`")
			}
			if len(args) == 0 {
				args = []string{"-"}
			}
			r, err := output.newUploader(ingestRetryTimeout, follow)
			if err == nil {
				err = r.CheckConnection(cmd.Context())
			}
			if err != nil {
				return err
			}
			r.Reimport = reimport
			if directory, err := os.UserCacheDir(); err == nil {
				r.CacheDirectory = filepath.Join(directory, "squadwatch")
			}
			defer output.clearProgress()
			return ingestAll(cmd.Context(), r, args, follow)
		},
	}
	output.addFlags(cmd)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep reading as files grow and appear, until Ctrl-C")
	cmd.Flags().BoolVar(&reimport, "reimport", false, "also import sources whose runs were deleted (not with --follow)")
	cmd.MarkFlagsMutuallyExclusive("follow", "reimport")
	return cmd
}

func ingestAll(ctx context.Context, r *upload.Uploader, args []string, follow bool) (failures error) {
	var paths []string
	for _, arg := range args {
		switch info, err := os.Stat(arg); {
		case arg == "-":
			failures = errors.Join(failures, r.UploadStream(ctx, "standard input", os.Stdin))
		case err == nil && !info.IsDir() && !info.Mode().IsRegular():
			failures = errors.Join(failures, ingestPipe(ctx, r, arg))
		default:
			paths = append(paths, arg)
		}
	}
	switch {
	case len(paths) == 0:
		return failures
	case follow:
		return errors.Join(failures, r.FollowFiles(ctx, paths))
	default:
		return errors.Join(failures, r.UploadFiles(ctx, paths))
	}
}

func ingestPipe(ctx context.Context, r *upload.Uploader, path string) error {
	pipe, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pipe.Close()
	return r.UploadStream(ctx, path, pipe)
}
