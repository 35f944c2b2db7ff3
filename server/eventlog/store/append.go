package store

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// Append errors. After any error other than ErrOutcomeUnknown or a context error, nothing was recorded.
var (
	ErrRunEnded       = apperror.New(errorcode.Conflict, "the run has ended")
	ErrFenced         = apperror.New(errorcode.Conflict, "append rejected: the step was taken over or stopped, so the request's epoch is stale")
	ErrOutcomeUnknown = apperror.New(errorcode.Unavailable, "the database connection failed during the commit; send the events again with the same keys")

	errClosed = apperror.New(errorcode.Unavailable, "the server is stopping; send the events again")
)

// A Target is the run that events are appended to, with the conditions of the append.
type Target struct {
	RunID string
	Scope Scope
	// Kind, if set, is the kind that the run must have.
	Kind RunKind
	// Fence, if set, must still hold when the events are committed.
	Fence *Fence
}

// A Fence identifies one attempt of a step. A step's epoch may change only under its run's lock.
type Fence struct {
	StepID string
	Epoch  int
}

// An Entry is a validated and redacted event.
type Entry struct {
	event.Event
	// FullInput and FullOutput are set if the event's tool text is truncated.
	FullInput, FullOutput string

	itemKey string
}

// A Framer does the part of recording that depends on an item's earlier events, and so
// must run under the run's lock.
type Framer interface {
	// AppendFrames appends to frames the events to store for e. redactorState is what it
	// returned for the item's previous event, and is committed with the frames.
	// A run's answer has a redactor state too; isFinalAnswer means that no further part of it can follow.
	AppendFrames(frames []event.Event, e event.Event, redactorState string, isFinalAnswer bool) (_ []event.Event, nextState string)
}

type appendRequest struct {
	target  Target
	entries []Entry
	framer  Framer
	// ctx is the context passed to Append.
	ctx context.Context
	// isRetry is set once the request has been taken from deferredAppends.
	isRetry bool

	lastSeq int
	err     error
	done    chan struct{}
}

func newAppendRequest(target Target, framer Framer, entries []Entry) *appendRequest {
	for i := range entries {
		if detail := entries[i].Detail; detail != nil {
			entries[i].itemKey = detail.ItemKey()
		} else if entries[i].Answer != nil {
			entries[i].itemKey = answerKey
		}
	}
	target.RunID = db.SanitizeText(target.RunID)
	return &appendRequest{target: target, entries: entries, framer: framer, done: make(chan struct{})}
}

// Append commits entries atomically, and returns the last seq. Entries with duplicate keys are skipped. If ctx ends first,
// the entries may still be committed.
func (w *Writer) Append(ctx context.Context, target Target, framer Framer, entries []Entry) (lastSeq int, err error) {
	request := newAppendRequest(target, framer, entries)
	request.ctx = ctx
	select {
	case w.appends <- request:
	case <-w.closed:
		return 0, errClosed
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case <-request.done:
		return request.lastSeq, request.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// minBulkEntries is the entry count from which key lookups cost more than a round trip.
const minBulkEntries = 100

// maxGroupEntries is the entry count at which a group is closed.
const maxGroupEntries = 4000

// runCommitLoop commits, as one group, the requests that arrived during the previous commit. Requests for a run that another
// transaction has locked are deferred, in arrival order.
func (w *Writer) runCommitLoop(ctx context.Context) {
	deferred := deferredAppends{queues: map[string][]*appendRequest{}}
	for {
		var group []*appendRequest
		select {
		case <-ctx.Done():
			deferred.failAll(errClosed)
			return
		case first := <-w.appends:
			group = deferred.enqueueBlocked(w.collectGroup(first))
		case <-deferred.retryTimer:
			group = deferred.takeRetryGroup()
		}
		if len(group) > 0 {
			w.commitGroup(ctx, group)
		}
		deferred.resolveGroup(group)
	}
}

func (w *Writer) collectGroup(first *appendRequest) []*appendRequest {
	group := []*appendRequest{first}
	for entries := len(first.entries); entries < maxGroupEntries; {
		select {
		case next := <-w.appends:
			group = append(group, next)
			entries += len(next.entries)
		default:
			return group
		}
	}
	return group
}

// commitGroup sets each request's result. After errRunLocked, all later requests for that run get it too.
func (w *Writer) commitGroup(ctx context.Context, group []*appendRequest) {
	sent, err := w.tryCommitGroup(ctx, group)
	if err == nil {
		return
	}
	pgErr, isPgErr := errors.AsType[*pgconn.PgError](err)
	switch rolledBack := isPgErr && pgErr.SeverityUnlocalized == "ERROR"; {
	case rolledBack && len(group) > 1:
		// Each request is retried separately, so that one failure does not affect the rest of the group.
		lockedRuns := map[string]bool{}
		for i, request := range group {
			if lockedRuns[request.target.RunID] {
				request.lastSeq, request.err = 0, errRunLocked
				continue
			}
			w.commitGroup(ctx, group[i:i+1])
			lockedRuns[request.target.RunID] = errors.Is(request.err, errRunLocked)
		}
		return
	case sent && !rolledBack:
		slog.WarnContext(ctx, "a commit's outcome is unknown", "error", err)
		err = ErrOutcomeUnknown
	}
	for _, request := range group {
		request.lastSeq, request.err = 0, db.ClassifyError(err)
	}
}

// tryCommitGroup takes two round trips, and one more each for a retry or bulk append and for a packed run. The commit is sent with the writes, so a paused
// node never holds the lock on log_head. It reports whether the commit was sent.
func (w *Writer) tryCommitGroup(ctx context.Context, group []*appendRequest) (sent bool, err error) {
	conn, err := w.commitPool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release() // The pool drops a connection that is still in a transaction.

	pending := newAppendBatch()
	var reads, writes pgx.Batch
	reads.Queue(`begin`)
	pending.queueLocks(&reads, group, skipLocked)
	readable := group
	if group[0].isRetry || len(group[0].entries) >= minBulkEntries {
		// Keys are looked up only once the lock is acquired: a retry's runs are probably
		// still locked, and a bulk append's run is probably packed.
		if err := conn.SendBatch(ctx, &reads).Close(); err != nil {
			return false, err
		}
		reads = pgx.Batch{}
		readable = slices.DeleteFunc(slices.Clone(group), func(request *appendRequest) bool { return pending.runs[request.target.RunID] == nil })
	}
	pending.queueReads(&reads, readable)
	if err := conn.SendBatch(ctx, &reads).Close(); err != nil {
		return false, err
	}
	if err := pending.findLockedRuns(ctx, conn, group); err != nil {
		return false, err
	}
	if err := pending.loadPackedRuns(ctx, conn, group); err != nil {
		return false, err
	}
	for _, request := range group {
		request.lastSeq, request.err = pending.applyRequest(request)
	}
	rows, err := pending.queueWrites(&writes, w.id)
	if err != nil {
		return false, err
	}
	writes.Queue(`commit`)
	if err := conn.SendBatch(ctx, &writes).Close(); err != nil {
		return true, err
	}
	if handle := w.onCommit.Load(); handle != nil {
		(*handle)(rows.listWrittenRows())
	}
	return true, nil
}

// OnCommit makes each of this store's shared commits call handle with its rows, which avoids
// reading them back. Listen does not report those commits. handle must not block.
func (w *Writer) OnCommit(handle func([]LogRow)) { w.onCommit.Store(&handle) }
