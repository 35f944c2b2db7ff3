package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/native"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

const (
	// pollInterval is the interval between an idle upload's checks for cancellation.
	pollInterval = time.Second
	// pollTimeout bounds one status query.
	pollTimeout = 10 * pollInterval
	// heartbeatInterval is below the 5 minutes of inactivity after which the server marks a run as interrupted.
	heartbeatInterval = 4 * time.Minute
	// maxBacklogBytes bounds the spooled but unsent events of a file.
	maxBacklogBytes = 4 * maxBatchBytes
)

// ErrCancelled is the error for a run that a user cancelled or deleted.
var ErrCancelled = errors.New("the run was cancelled")

// errDeleted is the ErrCancelled of a run that was deleted.
var errDeleted = fmt.Errorf("%w and deleted", ErrCancelled)

// An upload sends one source's events to its run, in the background and in order.
type upload struct {
	uploader *Uploader
	// defaultTitle is used if the source has no title.
	defaultTitle string
	// isLive enables delta coalescing, and disables the retry timeout until the spool is closed.
	isLive bool
	runKey string
	spool  *spool

	deletionCheckedAt time.Time

	cancel context.CancelFunc
	// sentOffset is the spool offset that the server has acknowledged. offsetAdvanced is signalled when it changes.
	sentOffset     atomic.Int64
	offsetAdvanced chan struct{}

	// Only the sending goroutine accesses these fields until done is closed.
	resolver       runResolver
	announcedRunID string
	sentEventCount int
	lastAppendAt   time.Time
	err            error
	done           chan struct{}
}

func (r *Uploader) startUpload(ctx context.Context, runKey, defaultTitle string, isLive bool) (*upload, error) {
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	u := &upload{
		uploader: r, defaultTitle: defaultTitle, isLive: isLive, runKey: runKey, spool: spool,
		offsetAdvanced: make(chan struct{}, 1), lastAppendAt: time.Now(), done: make(chan struct{}),
	}
	u.resolver = runResolver{upload: u, runKey: runKey}
	// Cancelling ctx stops only the input. Spooled events are still sent.
	ctx, u.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(u.done)
		u.err = u.runSendLoop(ctx)
	}()
	return u, nil
}

func (u *upload) retryRequest(ctx context.Context, request func(context.Context) error) error {
	return u.uploader.retryRequest(ctx, func() bool {
		_, closed, _ := u.spool.loadState()
		return closed || !u.isLive
	}, request)
}

func (u *upload) runSendLoop(ctx context.Context) error {
	for ticks := time.Tick(pollInterval); ; {
		size, closed, err := u.spool.loadState()
		switch {
		case err != nil:
		case u.sentOffset.Load() < size:
			err = u.sendBatch(ctx, size)
		case closed:
			u.announceRun()
			return nil
		default:
			select {
			case <-u.spool.changed:
			case <-ticks:
				err = u.pollRunStatus(ctx)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

func (u *upload) sendBatch(ctx context.Context, size int64) error {
	events, nextOffset, err := u.spool.readBatch(u.sentOffset.Load(), size)
	if err == nil {
		events, err = u.resolver.filterEvents(ctx, events)
	}
	if err == nil && (len(events) > 0 || u.resolver.run.LastSeq == 1) {
		u.announceRun()
		err = u.appendBatch(ctx, events)
	}
	if apperror.HasCode(err, errorcode.NotFound) && u.resolver.run != nil {
		return errDeleted
	}
	if apperror.HasCode(err, errorcode.Conflict) {
		// Unless the run was cancelled, another uploader ended it, so its events must be indexed again.
		if cancelErr := u.pollRunStatus(ctx); cancelErr != nil {
			return cancelErr
		}
		err = errRunKeyConflict
	}
	if errors.Is(err, errRunKeyConflict) {
		u.resolver.reset()
		nextOffset, err = 0, nil
	}
	if err != nil {
		return err
	}
	u.sentOffset.Store(nextOffset)
	notifyChannel(u.offsetAdvanced)
	if lastIndex := len(events) - 1; u.isLive && nextOffset == size && lastIndex >= 0 && isPlainDelta(&events[lastIndex]) {
		time.Sleep(event.FrameInterval - time.Since(u.lastAppendAt))
	}
	return nil
}

func (u *upload) announceRun() {
	if run := u.resolver.run; run != nil && run.ID != u.announcedRunID {
		u.announcedRunID = run.ID
		u.uploader.OnOpen(*run)
	}
}

func (u *upload) appendBatch(ctx context.Context, events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	if u.isLive {
		events = coalesceDeltas(events)
	}
	run := u.resolver.run
	u.lastAppendAt = time.Now()
	err := u.retryRequest(ctx, func(ctx context.Context) error { return appendEvents(ctx, u.uploader.Client, run.ID, events) })
	if err != nil {
		return err
	}
	for i := range events {
		run.Status = run.Status.ApplyEvent(&events[i])
	}
	u.sentEventCount += len(events)
	return nil
}

// pollRunStatus returns ErrCancelled or errDeleted if the run was cancelled or deleted, and sends
// a heartbeat if one is due. It ignores request errors, since the next poll retries.
func (u *upload) pollRunStatus(ctx context.Context) error {
	run := u.resolver.run
	if run == nil || run.Status.Ended() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	status, err := fetchRunStatus(ctx, u.uploader.Client, run.ID)
	switch {
	case err != nil:
	case status == "":
		return errDeleted
	case status == event.Cancelled:
		run.Status = event.Cancelled
		return ErrCancelled
	case u.isLive && !status.Ended() && (status == event.Interrupted || time.Since(u.lastAppendAt) > heartbeatInterval):
		heartbeat := event.Event{Status: &event.StatusChange{Status: event.Running}}
		if appendEvents(ctx, u.uploader.Client, run.ID, []event.Event{heartbeat}) == nil {
			u.lastAppendAt = time.Now()
		}
	}
	return nil
}

// isDeleted reports whether the upload has stopped and its run was deleted. A deletion
// cancels the run first, so a cancelled run is queried again, at most once per pollInterval.
func (u *upload) isDeleted(ctx context.Context) bool {
	select {
	case <-u.done:
	default:
		return false
	}
	if errors.Is(u.err, ErrCancelled) && !errors.Is(u.err, errDeleted) && time.Since(u.deletionCheckedAt) >= pollInterval {
		u.deletionCheckedAt = time.Now()
		ctx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		if status, err := fetchRunStatus(ctx, u.uploader.Client, u.resolver.run.ID); err == nil && status == "" {
			u.err = errDeleted
		}
	}
	return errors.Is(u.err, errDeleted)
}

// waitForBacklog blocks until at most maxBacklogBytes are unsent, or the upload or ctx ends.
func (u *upload) waitForBacklog(ctx context.Context) error {
	for {
		select {
		case <-u.done:
			return u.err
		default:
		}
		if size, _, _ := u.spool.loadState(); size-u.sentOffset.Load() <= maxBacklogBytes {
			return ctx.Err()
		}
		select {
		case <-u.offsetAdvanced:
		case <-u.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// finishSending spools outcome and closes the spool. It blocks until all events are sent or deadline, which may be nil, fires.
func (u *upload) finishSending(outcome adapter.Outcome, deadline <-chan time.Time) error {
	for _, e := range outcome.Events() {
		u.spool.addEvent(e)
	}
	u.spool.flush(true)
	select {
	case <-u.done:
		return u.err
	case <-deadline:
		u.cancel()
		if <-u.done; u.err == nil {
			return nil
		}
		return errServerTimeout
	}
}

// saveEvents saves every event to a file that `squadwatch ingest` can send later.
func (u *upload) saveEvents() (path string, err error) {
	cacheDirectory, err := os.UserCacheDir()
	directory := filepath.Join(cacheDirectory, "squadwatch", "unsent")
	if err != nil || os.MkdirAll(directory, 0o700) != nil {
		directory = os.TempDir()
	}
	file, err := os.CreateTemp(directory, "run-*.ndjson")
	if err != nil {
		return "", err
	}
	size, _, _ := u.spool.loadState()
	err = jsonutil.WriteLine(file, native.Header{RunKey: u.runKey})
	if err == nil {
		_, err = io.Copy(file, io.NewSectionReader(u.spool.file, 0, size))
	}
	return file.Name(), errors.Join(err, file.Close())
}

func (u *upload) close() {
	u.cancel()
	<-u.done
	_ = u.spool.file.Close() // The file is unlinked and no longer read.
}
