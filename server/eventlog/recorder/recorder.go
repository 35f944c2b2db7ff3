// Package recorder is the only write path to the log. It validates, redacts, truncates and frames the events of every
// source.
package recorder

import (
	"context"
	"time"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/redact"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// A Recorder appends events to runs. It is safe for concurrent use.
type Recorder struct {
	store     *store.Store
	sanitizer sanitizer
	framer    framer
}

// New returns a recorder that applies redactor to every event before it is stored in s.
func New(s *store.Store, redactor *redact.Redactor) *Recorder {
	return &Recorder{store: s, sanitizer: sanitizer{redactor}, framer: framer{redactor}}
}

// Append commits events atomically, and returns the last seq. It does not modify events.
func (r *Recorder) Append(ctx context.Context, target store.Target, events ...event.Event) (lastSeq int, err error) {
	if len(events) > event.MaxBatchSize {
		return 0, apperror.New(errorcode.LimitExceeded, "the batch has %d events; the limit is %d", len(events), event.MaxBatchSize)
	}
	start := time.Now()
	entries, err := r.buildEntries(events)
	if err != nil {
		return 0, err
	}
	if lastSeq, err = r.store.Writer.Append(ctx, target, r.framer, entries); err == nil {
		observeAppend(start, len(events))
	}
	return lastSeq, err
}

func (r *Recorder) buildEntries(events []event.Event) ([]store.Entry, error) {
	entries := make([]store.Entry, len(events))
	for i := range events {
		if err := events[i].Validate(); err != nil {
			return nil, apperror.New(errorcode.Invalid, "events[%d]: %s", i, r.sanitizer.redactText(err.Error()))
		}
		entries[i] = r.sanitizer.buildEntry(events[i])
	}
	return entries, nil
}

// A Tx is a transaction that holds one run's lock.
type Tx struct {
	*store.Tx
	recorder *Recorder
	// stream is set within Stream.Commit, where events may end items that have buffered text.
	stream *Stream
	// eventCount is the number of events that Append has accepted.
	eventCount int
}

// Append appends events to the run atomically.
func (t *Tx) Append(events ...event.Event) error {
	if t.stream != nil {
		events = t.stream.flushWith(events)
	}
	entries, err := t.recorder.buildEntries(events)
	if err != nil {
		return err
	}
	if err = t.Tx.Append(entries); err == nil {
		t.eventCount += len(entries)
	}
	return err
}

// Transact calls fn under the run's lock, and commits unless fn fails.
func (r *Recorder) Transact(ctx context.Context, target store.Target, fn func(*Tx) error) error {
	start, tx := time.Now(), &Tx{recorder: r}
	err := r.store.Writer.Transact(ctx, target, r.framer, func(locked *store.Tx) error {
		tx.Tx = locked
		return fn(tx)
	})
	if err == nil {
		observeAppend(start, tx.eventCount)
	}
	return err
}

// Open creates a run whose first event is description. onCreate, unless nil, continues the
// same transaction. If spec.Key names a run that exists, Open only returns that run.
func (r *Recorder) Open(ctx context.Context, spec store.NewRun, description event.Run, onCreate func(*Tx) error) (*store.Run, error) {
	first := event.Event{Key: spec.Key, At: spec.At, Run: &description}
	if err := first.Validate(); err != nil {
		return nil, apperror.New(errorcode.Invalid, "%s", err)
	}
	first.Key, spec.Key = "", r.sanitizer.redactID(spec.Key)
	start, tx := time.Now(), &Tx{recorder: r}
	run, err := r.store.Writer.CreateRun(ctx, spec, r.framer, func(locked *store.Tx) error {
		tx.Tx = locked
		if err := tx.Append(first); err != nil || onCreate == nil {
			return err
		}
		return onCreate(tx)
	})
	if err == nil {
		observeAppend(start, tx.eventCount)
	}
	return run, err
}

// Redact applies the log's redaction to text, for data that is stored outside the log.
func (r *Recorder) Redact(text string) string { return r.sanitizer.redactText(text) }
