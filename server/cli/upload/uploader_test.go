package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"squadwatch/shared/event"
)

const (
	testRetryTimeout = 30 * time.Second
	turnStartLines   = `{"type":"thread.started","thread_id":"t"}` + "\n" + `{"type":"turn.started"}` + "\n"
	turnEndLine      = `{"type":"turn.completed"}` + "\n"
)

func formatMessageLine(text string) string {
	return fmt.Sprintf(`{"type":"item.completed","item":{"type":"agent_message","text":%q}}`+"\n", text)
}

func formatTurn(text string) string { return turnStartLines + formatMessageLine(text) + turnEndLine }

// A fixture is an uploader with a fake server. The server's mutex guards results and warnings.
type fixture struct {
	*fakeServer
	uploader *Uploader
	path     string
	results  []Result
	warnings []string
}

// runWithFixture calls test in a synctest bubble.
func runWithFixture(t *testing.T, test func(*testing.T, *fixture)) {
	directory := t.TempDir()
	t.Setenv("HOME", directory)
	t.Setenv("XDG_CACHE_HOME", directory)
	synctest.Test(t, func(t *testing.T) {
		server, serverClient := newFakeServer(t)
		f := &fixture{fakeServer: server, path: filepath.Join(directory, "run.jsonl")}
		f.uploader = &Uploader{
			Client: serverClient, RetryTimeout: testRetryTimeout, OnOpen: func(Run) {}, OnProgress: func(_, _ int64) {},
			OnResult:  func(result Result) { f.withLock(func() { f.results = append(f.results, result) }) },
			OnWarning: func(message string) { f.withLock(func() { f.warnings = append(f.warnings, message) }) },
		}
		test(t, f)
	})
}

// writeFile sets the modification time from the fake clock, which FollowFiles compares it with.
func (f *fixture) writeFile(content string) {
	f.t.Helper()
	if err := errors.Join(os.WriteFile(f.path, []byte(content), 0o600), os.Chtimes(f.path, time.Now(), time.Now())); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) uploadFile(content string) Result {
	f.t.Helper()
	f.writeFile(content)
	if err := f.uploader.UploadFiles(f.t.Context(), []string{f.path}); err != nil {
		f.t.Fatal(err)
	}
	return f.results[len(f.results)-1]
}

// startStream starts a stream upload. closeStream ends the input and waits for the upload.
func (f *fixture) startStream() (writeLines func(string), closeStream func()) {
	reader, writer := io.Pipe()
	done := make(chan error)
	go func() { done <- f.uploader.UploadStream(f.t.Context(), "stream", reader) }()
	writeLines = func(lines string) {
		if _, err := io.WriteString(writer, lines); err != nil {
			f.t.Fatal(err)
		}
		synctest.Wait()
	}
	return writeLines, func() {
		if err := errors.Join(writer.Close(), <-done); err != nil {
			f.t.Error(err)
		}
	}
}

func TestUploadResumesWithoutDuplicates(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		prefix := turnStartLines + formatMessageLine("one")
		f.uploadFile(prefix)
		f.checkRuns("INTERRUPTED: one")
		complete := prefix + formatMessageLine("two") + turnEndLine
		f.uploadFile(complete)
		for _, content := range []string{complete, prefix} {
			if result := f.uploadFile(content); result.EventCount != 0 {
				t.Errorf("repeated upload sent %d events, expected 0", result.EventCount)
			}
		}
		f.checkRuns("SUCCEEDED: one two")
	})
}

func TestEventsAfterRunEndOpenContinuation(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		first := f.uploadFile(formatTurn("one")).Run
		second := f.uploadFile(formatTurn("one") + formatTurn("two")).Run
		f.checkRuns("SUCCEEDED: one", "SUCCEEDED: two")
		if second.SessionID != first.SessionID || second.Title != first.Title+" (continued)" {
			t.Errorf("run %+v is not a continuation of %+v", second, first)
		}
	})
}

func TestRunKeyConflictOpensSeparateRun(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		first, second := f.uploadFile(formatTurn("one")).Run, f.uploadFile(formatTurn("two")).Run
		f.uploadFile(formatTurn("two"))
		f.checkRuns("SUCCEEDED: one", "SUCCEEDED: two")
		if second.SessionID == first.SessionID {
			t.Errorf("both runs are in session %q", first.SessionID)
		}
	})
}

func TestRetryAfterLostAckRecordsEventsOnce(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.dropNextAck = true
		f.uploadFile(formatTurn("one"))
		f.checkRuns("SUCCEEDED: one")
		if len(f.warnings) != 1 {
			t.Errorf("warnings are %q, expected one", f.warnings)
		}
	})
}

func TestLiveStreamRetriesBeyondTimeout(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		f.failureStatus = http.StatusServiceUnavailable
		writeLines, closeStream := f.startStream()
		writeLines(turnStartLines + formatMessageLine("one"))
		time.Sleep(10 * testRetryTimeout)
		writeLines(formatMessageLine("two") + turnEndLine)
		f.withLock(func() { f.failureStatus = 0 })
		closeStream()
		f.checkRuns("SUCCEEDED: one two")
	})
}

func TestRetryTimeoutSavesStreamForLaterUpload(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.failureStatus = http.StatusServiceUnavailable
		start := time.Now()
		err := f.uploader.UploadStream(t.Context(), "stream", strings.NewReader(formatTurn("one")))
		unsent, ok := errors.AsType[*UnsentError](err)
		if elapsed := time.Since(start); !ok || elapsed < testRetryTimeout || elapsed > testRetryTimeout+2*maxBackoff {
			t.Fatalf("error %v after %v, expected an UnsentError after %v", err, elapsed, testRetryTimeout)
		}
		f.failureStatus = 0
		if err := f.uploader.UploadFiles(t.Context(), []string{unsent.Path}); err != nil {
			t.Fatal(err)
		}
		f.uploadFile(formatTurn("one"))
		f.checkRuns("SUCCEEDED: one")
	})
}

func TestIdleStreamSendsHeartbeat(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		writeLines, closeStream := f.startStream()
		defer closeStream()
		writeLines(turnStartLines)
		var initialSeq int
		f.withLock(func() { initialSeq = f.runs[0].LastSeq })
		time.Sleep(heartbeatInterval + 2*pollInterval)
		f.withLock(func() {
			if added := f.runs[0].events[initialSeq:]; len(added) != 1 || added[0].Status == nil || added[0].Status.Status != event.Running {
				t.Errorf("idle stream sent %+v, expected one RUNNING status", added)
			}
		})
	})
}

func TestCancelledRunReceivesNoMoreEvents(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		writeLines, closeStream := f.startStream()
		writeLines(turnStartLines + formatMessageLine("one"))
		f.withLock(func() { f.runs[0].Status = event.Cancelled })
		writeLines(formatMessageLine("two") + turnEndLine)
		closeStream()
		f.checkRuns("CANCELLED: one")
		if len(f.results) != 1 || f.results[0].Run.Status != event.Cancelled {
			t.Errorf("results are %+v, expected one cancelled run", f.results)
		}
	})
}

func TestDeletedRunIsSkippedUnlessReimported(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.uploadFile(formatTurn("one"))
		f.runs[0].deleted = true
		if result := f.uploadFile(formatTurn("one")); !result.Deleted {
			t.Errorf("result is %+v, expected Deleted", result)
		}
		f.checkRuns()
		f.uploader.Reimport = true
		f.uploadFile(formatTurn("one"))
		f.checkRuns("SUCCEEDED: one")
	})
}

func TestFollowReportsDeletionOnce(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		content := turnStartLines + formatMessageLine("one")
		f.writeFile(content)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- f.uploader.FollowFiles(ctx, []string{f.path}) }()
		synctest.Wait()
		f.checkRuns("RUNNING: one")
		f.withLock(func() { f.runs[0].deleted = true })
		for range 3 {
			content += formatMessageLine("more")
			f.writeFile(content)
			time.Sleep(2 * pollInterval)
			synctest.Wait()
		}
		cancel()
		if err := <-done; err != nil || len(f.results) != 1 || !f.results[0].Deleted {
			t.Errorf("error %v and results %+v, expected one Deleted result", err, f.results)
		}
		f.checkRuns()
	})
}
