package feed

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/retry"
)

// A topic buffers its newest updates within these limits, and always at least one.
const (
	maxBufferedUpdates  = 64
	maxBufferedLogBytes = 4 << 20
	// A rendered update can be much larger than its events, since a query may select an item's full text.
	maxBufferedRenderedBytes = 16 << 20
)

// A position is the progress of a topic or a subscriber through the log.
type position struct {
	cursor store.Cursor
	// updateCount is the number of updates that the topic has published up to cursor.
	updateCount int
	// run is the run's state at cursor. It is nil in the allRuns topic.
	run     *store.Run
	deleted bool
}

// isFinal reports whether the run has ended or is deleted, so that no update can follow.
func (p position) isFinal() bool { return p.deleted || p.run != nil && p.run.Status.Ended() }

// A bufferEntry is an update and the position after it.
type bufferEntry struct {
	position
	update   *Update
	logBytes int
}

// A topic reads and folds the log of one run, or of all runs.
type topic struct {
	store  *store.Store
	runID  string
	cancel context.CancelFunc
	inbox  inbox
	// subscriberCount is guarded by Feed.mu.
	subscriberCount int

	// started is closed once head or startErr is set.
	started  chan struct{}
	startErr error

	mu     sync.Mutex
	head   position
	buffer []bufferEntry
	// headChanged is closed and replaced whenever head changes.
	headChanged     chan struct{}
	liveSubscribers []*liveSubscriber
}

func newTopic(s *store.Store, runID string, cancel context.CancelFunc) *topic {
	return &topic{
		store: s, runID: runID, cancel: cancel,
		inbox: inbox{ready: make(chan struct{}, 1)}, started: make(chan struct{}), headChanged: make(chan struct{}),
	}
}

func (t *topic) runReadLoop(ctx context.Context) {
	t.head, t.startErr = t.loadHead(ctx)
	close(t.started)
	if t.startErr != nil {
		return
	}
	cache := newStateCache(t.store, t.head.run)
	for current := t.head; !current.isFinal(); {
		select {
		case <-ctx.Done():
			return
		case <-t.inbox.ready:
		}
		next, err := t.publishNextRows(ctx, cache, current)
		if err == nil {
			current = next
			continue
		}
		cache = newStateCache(t.store, current.run)
		if retry.Sleep(ctx, retryDelay) {
			slog.WarnContext(ctx, "reading the log failed; retrying", "run", t.runID, "error", err)
			t.inbox.requestRead()
		}
	}
}

func (t *topic) loadHead(ctx context.Context) (head position, err error) {
	if t.runID == allRuns {
		head.cursor, err = t.store.Log.GetHead(ctx)
		return head, err
	}
	var seq int
	if head.cursor, seq, err = t.store.Log.GetRunCursor(ctx, t.runID, math.MaxInt64); err == nil {
		head.run, err = t.store.GetRunAt(ctx, t.runID, seq)
	}
	return head, err
}

// readNextRows returns the rows directly after current: from the inbox if they are contiguous, else from the log.
func (t *topic) readNextRows(ctx context.Context, current position) (rows []store.LogRow, err error) {
	if rows, needsRead := t.inbox.drainRows(); !needsRead && t.areRowsContiguous(current, rows) {
		return rows, nil
	}
	if t.runID == allRuns {
		rows, err = t.store.Log.ListRowsAfter(ctx, current.cursor.Position)
	} else {
		rows, err = t.store.Log.ListRunRowsAfter(ctx, t.runID, current.run.Seq)
	}
	if len(rows) == store.MaxRowsPerRead {
		t.inbox.requestRead()
	}
	return rows, err
}

// areRowsContiguous reports whether rows start directly after current and have no gap.
func (t *topic) areRowsContiguous(current position, rows []store.LogRow) bool {
	if t.runID == allRuns {
		return len(rows) == 0 || rows[0].Cursor.Position == current.cursor.Position+1 &&
			rows[len(rows)-1].Cursor.Position == current.cursor.Position+int64(len(rows))
	}
	seq := current.run.Seq
	for _, row := range rows {
		if row.FirstSeq != seq+1 {
			return false
		}
		seq = row.LastSeq
	}
	return true
}

// publishNextRows publishes the rows after current, if any, and returns the new position.
func (t *topic) publishNextRows(ctx context.Context, cache *stateCache, current position) (position, error) {
	rows, err := t.readNextRows(ctx, current)
	if err != nil || len(rows) == 0 {
		return current, err
	}
	next := bufferEntry{position: position{cursor: rows[len(rows)-1].Cursor, updateCount: current.updateCount + 1, run: current.run}}
	if next.update, err = cache.foldRows(ctx, rows); err != nil {
		return current, err
	}
	next.update.Cursor = next.cursor.String()
	for _, row := range rows {
		next.logBytes += row.Size()
	}
	if t.runID != allRuns {
		next.deleted = len(next.update.Deletions) > 0
		if len(next.update.Runs) > 0 {
			next.run = next.update.Runs[0].Run
		}
	}
	if runs := next.update.Runs; len(runs) > 0 {
		deliveryLagHistogram.Observe(time.Since(runs[0].Events[0].RecordedAt).Seconds())
	}
	t.publishEntry(next)
	return next.position, nil
}

func (t *topic) publishEntry(next bufferEntry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head, t.buffer = next.position, trimBuffer(append(t.buffer, next))
	close(t.headChanged)
	t.headChanged = make(chan struct{})
	if len(t.liveSubscribers) > 0 {
		go (&broadcast{topic: t, entry: next, subscribers: t.liveSubscribers}).runWorker()
		t.liveSubscribers = make([]*liveSubscriber, 0, len(t.liveSubscribers))
	}
}

// trimBuffer removes the oldest entries until the remainder is within the maxBuffered limits.
func trimBuffer(entries []bufferEntry) []bufferEntry {
	var logBytes, renderedBytes int
	for i := len(entries) - 1; i >= 0; i-- {
		logBytes, renderedBytes = logBytes+entries[i].logBytes, renderedBytes+int(entries[i].update.renderedBytes.Load())
		if entryCount := len(entries) - i; entryCount > 1 && (entryCount > maxBufferedUpdates || logBytes > maxBufferedLogBytes || renderedBytes > maxBufferedRenderedBytes) {
			clear(entries[:i+1])
			return entries[i+1:]
		}
	}
	return entries
}

// waitForStart blocks until t.started is closed, and returns t.head.
func (t *topic) waitForStart(ctx context.Context) (position, error) {
	select {
	case <-ctx.Done():
		return position{}, context.Cause(ctx)
	case <-t.started:
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.head, t.startErr
}

// waitForNextEntry blocks until there is an entry after current. If that entry has been
// evicted, it returns t.head with a nil update, and the caller must catch up from the store.
func (t *topic) waitForNextEntry(ctx context.Context, current position) (bufferEntry, error) {
	for {
		t.mu.Lock()
		next, headChanged := bufferEntry{position: t.head}, t.headChanged
		lag := t.head.updateCount - current.updateCount
		if 0 < lag && lag <= len(t.buffer) {
			next = t.buffer[len(t.buffer)-lag]
		}
		t.mu.Unlock()
		if lag > 0 {
			return next, nil
		}
		select {
		case <-ctx.Done():
			return bufferEntry{}, context.Cause(ctx)
		case <-headChanged:
		}
	}
}
