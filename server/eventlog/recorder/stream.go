package recorder

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const (
	// maxBacklog is the number of uncommitted frames at which Emit blocks.
	maxBacklog = 256
	// These bound a stream's retries while the database is unavailable.
	maxOutageRetries = 60
	outageRetryDelay = 500 * time.Millisecond
)

// A Stream records a live source's events in order, coalescing deltas. After its first error it discards all events. It is
// safe for concurrent use.
type Stream struct {
	recorder   *Recorder
	target     store.Target
	ctx        context.Context
	cancel     context.CancelCauseFunc
	wakeSignal chan struct{}
	stopped    chan struct{}

	// sendMu is held from taking events until they are committed, which keeps them in order.
	sendMu    sync.Mutex
	mu        sync.Mutex
	coalescer Coalescer
}

var errStreamClosed = errors.New("the stream is closed")

// Stream starts a stream into a run. It must be closed.
func (r *Recorder) Stream(ctx context.Context, target store.Target) *Stream {
	s := &Stream{recorder: r, target: target, wakeSignal: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.coalescer.GetHoldbackLength = r.sanitizer.redactor.CountUndecidedBytes
	go s.runSendLoop()
	return s
}

// Context ends when the stream fails, with that failure as its cause, so that the source can stop.
func (s *Stream) Context() context.Context { return s.ctx }

// Emit queues e. It blocks only at maxBacklog uncommitted frames.
func (s *Stream) Emit(e event.Event) {
	if s.ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	s.coalescer.Add(e, time.Now())
	backlog := len(s.coalescer.ready)
	s.mu.Unlock()
	if backlog >= maxBacklog {
		s.sendReadyFrames()
	}
	select {
	case s.wakeSignal <- struct{}{}:
	default:
	}
}

func (s *Stream) runSendLoop() {
	defer close(s.stopped)
	var timer <-chan time.Time
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.wakeSignal:
		case <-timer:
		}
		if next := s.sendReadyFrames(); !next.IsZero() {
			timer = time.After(time.Until(next))
		}
	}
}

func (s *Stream) sendReadyFrames() (next time.Time) {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	s.mu.Lock()
	events, next := s.coalescer.TakeReadyEvents(time.Now())
	s.mu.Unlock()
	s.appendWithRetry(events)
	return next
}

func (s *Stream) appendWithRetry(events []event.Event) {
	for batch := range slices.Chunk(events, event.MaxBatchSize) {
		for attempt := 1; s.ctx.Err() == nil; attempt++ {
			_, err := s.recorder.Append(s.ctx, s.target, batch...)
			if err == nil {
				break
			}
			if !apperror.HasCode(err, errorcode.Unavailable) || errors.Is(err, store.ErrOutcomeUnknown) || attempt == maxOutageRetries {
				s.cancel(err)
			}
			select {
			case <-s.ctx.Done():
			case <-time.After(outageRetryDelay):
			}
		}
	}
}

// Commit appends the emitted events and calls fn, in one transaction. An error also cancels the stream.
func (s *Stream) Commit(fn func(*Tx) error) error {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	err := s.recorder.Transact(s.ctx, s.target, func(tx *Tx) error {
		tx.stream = s
		if err := tx.Append(); err != nil {
			return err
		}
		return fn(tx)
	})
	if err != nil {
		s.cancel(err)
	}
	return err
}

// flushWith adds events to the coalescer, and returns them after the previously buffered events.
func (s *Stream) flushWith(events []event.Event) []event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, e := range events {
		s.coalescer.Add(e, now)
	}
	events, _ = s.coalescer.TakeReadyEvents(now.Add(2 * event.FrameInterval))
	return events
}

// Close appends the buffered events, and returns the stream's first error.
func (s *Stream) Close() error {
	s.sendMu.Lock()
	s.mu.Lock()
	events := s.coalescer.Drain()
	s.mu.Unlock()
	s.appendWithRetry(events)
	s.cancel(errStreamClosed)
	s.sendMu.Unlock()
	<-s.stopped
	if err := context.Cause(s.ctx); !errors.Is(err, errStreamClosed) {
		return err
	}
	return nil
}
