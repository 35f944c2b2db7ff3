// Package upload sends external agents' output to a server, from files, directories, pipes and child processes.
//
// Events pass through an on-disk spool, so reading a stream never blocks on the server. An upload first
// indexes the run's recorded events, so uploading all or part of a source again is idempotent.
package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"squadwatch/server/adapter"
	"squadwatch/server/cli/client"
	"squadwatch/shared/event"
)

// An Uploader sends sources to one server. All callbacks must be set, and may be called concurrently.
type Uploader struct {
	Client *client.Client
	// Format overrides detection by content.
	Format adapter.Format
	// Title overrides the title that a source gives.
	Title string
	// Reimport recreates deleted runs, whose sources are otherwise skipped. It must be false for FollowFiles.
	Reimport bool
	// CacheDirectory, if set, stores which files were uploaded, so that unchanged ones are not read again.
	CacheDirectory string
	// RetryTimeout is how long a failing request is retried after the source has ended.
	RetryTimeout time.Duration

	// OnOpen is called when a run is opened, and OnResult when its source is finished.
	OnOpen   func(Run)
	OnResult func(Result)
	// OnWarning is called for each non-fatal error, such as an invalid line.
	OnWarning func(message string)
	// OnProgress is called with the number of bytes read and the total size of the files.
	OnProgress func(done, total int64)
}

// A Result summarizes the upload of one source.
type Result struct {
	Run    Run
	Source string
	Format adapter.Format
	// EventCount is the number of events sent, excluding those already recorded.
	EventCount int
	// SpanCount is set instead for a trace, which the server converts to events.
	SpanCount        int
	InvalidLineCount int
	// UnknownCounts counts the lines that were skipped, by type.
	UnknownCounts map[string]int
	// Deleted is set if the source was skipped because its run was deleted. Run is then zero.
	Deleted bool
	// EndsMidLine is set if the output that RunProgram forwarded did not end with a newline.
	EndsMidLine bool
}

// An UnsentError reports that Err prevented an upload, and that the events are saved at Path.
type UnsentError struct {
	Path string
	Err  error
}

func (e *UnsentError) Error() string {
	return fmt.Sprintf("%v; the events are saved; run `squadwatch ingest %s` to send them", e.Err, e.Path)
}

func (e *UnsentError) Unwrap() error { return e.Err }

func (r *Uploader) emitWarning(format string, args ...any) { r.OnWarning(fmt.Sprintf(format, args...)) }

// CheckConnection returns an error unless the server responds and accepts the token.
func (r *Uploader) CheckConnection(ctx context.Context) error {
	return r.Client.Do(ctx, `{ viewer { name } }`, nil, nil)
}

// UploadStream uploads input until EOF or until ctx ends. The writer of input never blocks on the server.
func (r *Uploader) UploadStream(ctx context.Context, name string, input io.Reader) error {
	j := &job{uploader: r, sourceName: name, defaultTitle: name, isLive: true}
	defer j.close()
	d := j.addDecoder(ctx, name, adapter.Options{Live: true}, func(e event.Event) { j.addEvent(ctx, e) })
	// A read from a terminal or an OS pipe cannot be interrupted, but a read from an io.Pipe can.
	pipeReader, pipeWriter := io.Pipe()
	go func() {
		_, err := io.Copy(pipeWriter, input)
		pipeWriter.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { _ = pipeWriter.Close() })()
	_, readErr := io.Copy(flushingWriter{d, j}, pipeReader)
	readErr = errors.Join(readErr, d.Close())
	return errors.Join(readErr, j.saveUnsentEvents(j.finishUpload(ctx, j.computeOutcome(), nil)))
}

// A flushingWriter writes to decoder and flushes job after each write.
type flushingWriter struct {
	decoder *adapter.Decoder
	job     *job
}

func (f flushingWriter) Write(p []byte) (int, error) {
	defer f.job.flush()
	return f.decoder.Write(p)
}
