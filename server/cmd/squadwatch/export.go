package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"squadwatch/server/platform/atomicfile"
	"squadwatch/server/platform/safetext"
)

func newExportCommand() *cobra.Command {
	var format, member, output string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "export RUN",
		Short: "Write a run as NDJSON, Markdown or a plain log",
		Long: `Write a run, with all its members and sub-agents, to standard output or a file.

  ndjson      every event, with whole tool texts; "squadwatch ingest" reads it back
  markdown    the task, the answer and each member's work
  report      the answer and its sources
  transcript  a member's work, as Markdown
  log         a member's work, as dated plain text`,
		Example: `  squadwatch export RUN > run.ndjson
  squadwatch export RUN --output run.md
  squadwatch export RUN --format log --member writer`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one run, by its id or the link to its page")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			id := parseRunID(args[0])
			format = cmp.Or(format, inferExportFormat(member, output))
			if asJSON && output == "" && format != "ndjson" {
				return errors.New("--json needs --output, unless the format is ndjson")
			}
			query := url.Values{"format": {format}, "member": {member}}
			response, err := newClient(cmd).Request(cmd.Context(), http.MethodGet, "/api/runs/"+url.PathEscape(id)+"/export?"+query.Encode(), "", nil)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if err := writeOutput(response.Body, output, cmd.OutOrStdout()); err != nil {
				return fmt.Errorf("the export is not complete: %w", err)
			}
			if asJSON {
				safetext.PrintJSON(cmd.OutOrStdout(), struct {
					ID   string `json:"id"`
					File string `json:"file,omitempty"`
				}{id, output})
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "", "the `FORMAT`: ndjson, markdown, report, transcript or log (default by --member and --output, else ndjson)")
	flags.StringVar(&member, "member", "", "the `ID` of the member for a transcript or log (default all)")
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`")
	flags.BoolVar(&asJSON, "json", false, "end with a line of JSON that holds the run's id")
	return cmd
}

func inferExportFormat(member, output string) string {
	switch extension := strings.ToLower(filepath.Ext(output)); {
	case extension == ".log" || extension == ".txt":
		return "log"
	case member != "":
		return "transcript"
	case extension == ".md":
		return "markdown"
	default:
		return "ndjson"
	}
}

// writeOutput copies to the file at path, or to stdout if there is no path.
func writeOutput(content io.Reader, path string, stdout io.Writer) error {
	if path == "" {
		_, err := io.Copy(stdout, content)
		return err
	}
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() && path != "/dev/stdout" && !strings.HasPrefix(path, "/dev/fd/") {
		return atomicfile.Write(atomicfile.Host, path, content, 0o666)
	}
	// A pipe, a device or an inherited descriptor cannot be replaced by a rename.
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
