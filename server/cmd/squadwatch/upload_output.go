package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/cli/upload"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/event"
)

// uploadOutput holds the flags and the printing that ingest and exec share.
type uploadOutput struct {
	cmd           *cobra.Command
	format, title string
	asJSON        bool

	mu sync.Mutex
	// progressDrawnAt is zero while the progress bar is not on the screen.
	progressDrawnAt time.Time
}

// A uploadResultJSON is what --json prints for each run.
type uploadResultJSON struct {
	ID           string          `json:"id"`
	SessionID    string          `json:"sessionId"`
	Path         string          `json:"path"`
	Status       event.RunStatus `json:"status"`
	Source       string          `json:"source,omitempty"`
	Format       adapter.Format  `json:"format,omitempty"`
	Events       int             `json:"events"`
	Spans        int             `json:"spans,omitzero"`
	BrokenLines  int             `json:"brokenLines"`
	UnknownTypes map[string]int  `json:"unknownTypes,omitempty"`
	Deleted      bool            `json:"deleted,omitzero"`
}

func (output *uploadOutput) addFlags(cmd *cobra.Command) {
	output.cmd = cmd
	cmd.Flags().StringVar(&output.format, "format", "", "the `FORMAT`, if the content is not to decide: "+formats.JoinNames())
	cmd.Flags().StringVar(&output.title, "title", "", "the run's `TITLE` (default the start of its first prompt)")
	cmd.Flags().BoolVar(&output.asJSON, "json", false, "print a line of JSON for each run")
}

// newUploader returns an uploader that prints messages to standard error. With printOnOpen, --json also prints each run as it opens.
func (output *uploadOutput) newUploader(retryTimeout time.Duration, printOnOpen bool) (*upload.Uploader, error) {
	format, err := formats.ParseName(output.format)
	c := newClient(output.cmd)
	return &upload.Uploader{
		Client: c, Format: format, Title: event.TruncateEnd(output.title, event.MaxLineBytes), RetryTimeout: retryTimeout,
		OnWarning:  func(message string) { output.printMessage("squadwatch: " + message) },
		OnResult:   output.printResult,
		OnProgress: output.drawProgress,
		OnOpen: func(run upload.Run) {
			if output.printMessage("Watch it at " + c.BuildURL(run.Path)); printOnOpen {
				output.printJSON(upload.Result{Run: run})
			}
		},
	}, err
}

func (output *uploadOutput) printMessage(line string) {
	output.clearProgress()
	output.cmd.PrintErrln(safetext.SanitizeLine(line))
}

func (output *uploadOutput) printJSON(r upload.Result) {
	if output.asJSON && r.EndsMidLine {
		fmt.Fprintln(output.cmd.OutOrStdout())
	}
	if output.asJSON {
		safetext.PrintJSON(output.cmd.OutOrStdout(), uploadResultJSON{
			ID: r.Run.ID, SessionID: r.Run.SessionID, Path: r.Run.Path, Status: r.Run.Status,
			Source: r.Source, Format: r.Format, Events: r.EventCount, Spans: r.SpanCount, BrokenLines: r.InvalidLineCount, UnknownTypes: r.UnknownCounts,
			Deleted: r.Deleted,
		})
	}
}

func (output *uploadOutput) printResult(r upload.Result) {
	if r.Deleted {
		message := r.Source + ": skipped, because its run was deleted"
		if output.cmd.Flags().Lookup("reimport") != nil {
			message += "; `squadwatch ingest --reimport` with this source imports it again"
		}
		output.printMessage(message)
		output.printJSON(r)
		return
	}
	uploadSummary := fmt.Sprintf("%d new events", r.EventCount)
	if r.SpanCount > 0 {
		uploadSummary = fmt.Sprintf("%d spans of work", r.SpanCount)
	}
	summary := fmt.Sprintf("%s: run %s is %s; %s", r.Source, r.Run.ID, r.Run.Status, uploadSummary)
	if r.InvalidLineCount > 0 {
		summary += fmt.Sprintf("; broken lines skipped: %d", r.InvalidLineCount)
	}
	var unknown []string
	for _, kind := range slices.Sorted(maps.Keys(r.UnknownCounts)) {
		unknown = append(unknown, fmt.Sprintf("%s (%d)", kind, r.UnknownCounts[kind]))
	}
	if len(unknown) > 0 {
		summary += "; unknown types skipped: " + strings.Join(unknown, ", ")
	}
	output.printMessage(summary)
	output.printJSON(r)
}

func (output *uploadOutput) drawProgress(done, total int64) {
	const width, megabyte = 30, 1e6
	output.mu.Lock()
	defer output.mu.Unlock()
	if total == 0 || time.Since(output.progressDrawnAt) < 100*time.Millisecond || !isTerminal(os.Stderr) {
		return
	}
	output.progressDrawnAt = time.Now()
	fraction := min(1, float64(done)/float64(total))
	filled := int(fraction * width)
	output.cmd.PrintErrf("\r%s%s %3.0f%%  %.1f of %.1f MB", strings.Repeat("█", filled), strings.Repeat("░", width-filled),
		100*fraction, float64(done)/megabyte, float64(total)/megabyte)
}

func (output *uploadOutput) clearProgress() {
	output.mu.Lock()
	defer output.mu.Unlock()
	if !output.progressDrawnAt.IsZero() {
		output.progressDrawnAt = time.Time{}
		output.cmd.PrintErr("\r\x1b[K")
	}
}
