// Package otlp receives OpenTelemetry traces, and records each that holds an agent's work as a run.
package otlp

import (
	"context"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"slices"
	"time"

	otlpadapter "squadwatch/server/adapter/otlp"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// Timeouts, counted from a trace's latest span.
const (
	// completeTimeout is for late spans once the root has arrived. Exporters batch for 5 seconds by default.
	completeTimeout = 10 * time.Second
	// rootlessTimeout applies to a complete trace whose root span is in another service.
	rootlessTimeout = 30 * time.Second
	// incompleteTimeout is for a trace with spans missing. Its run is then interrupted.
	incompleteTimeout = 5 * time.Minute
	// interruptedRetention is how long an interrupted trace can be resumed.
	interruptedRetention = 24 * time.Hour
)

// A Receiver records each trace that has agent spans as a run. Spans are buffered in Postgres until their ancestors arrive,
// so they may arrive in any order and at any node.
type Receiver struct {
	store    traceStore
	writer   *store.Writer
	recorder *recorder.Recorder
}

// NewReceiver returns the handler for /v1/traces. Runs end only while RunTimeouts is running on some node.
func NewReceiver(s *store.Store, rec *recorder.Recorder) *Receiver {
	return &Receiver{store: traceStore{s.DB.Pool}, writer: s.Writer, recorder: rec}
}

// RunTimeouts finishes traces whose deadline has passed, until ctx ends.
func (t *Receiver) RunTimeouts(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		expired, err := t.store.claimExpiredTraces(ctx, completeTimeout)
		for _, trace := range expired {
			err = errors.Join(err, t.finishTrace(ctx, trace))
		}
		if err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot end traces; will try again", "error", err)
		}
	}
}

func (t *Receiver) addSpans(ctx context.Context, key traceKey, spans []otlpadapter.Span) error {
	trace, encoded, hasAgent := openTrace{traceKey: key}, make([]storedSpan, len(spans)), false
	var earliest *otlpadapter.Span
	for i := range spans {
		span := &spans[i]
		encoded[i] = t.encodeSpan(span)
		trace.HasRoot = trace.HasRoot || span.Parent == ""
		hasAgent = hasAgent || span.Kind == otlpadapter.AgentSpan
		if span.Content != nil && (earliest == nil || span.Start.Before(earliest.Start)) {
			earliest = span
		}
	}
	if earliest != nil {
		spec := store.NewRun{Scope: store.Unrestricted, Kind: store.KindExternal, Project: key.Project, Key: otlpadapter.FormatRunKey(key.ID), At: earliest.Start, UnlessDeleted: true}
		run, err := t.recorder.Open(ctx, spec, earliest.DescribeRun(), nil)
		if err != nil {
			return err
		}
		if trace.RunID = run.ID; run.Status.Ended() {
			return store.ErrRunEnded
		}
	} else if err := t.writer.CheckKeyNotDeleted(ctx, key.Project, otlpadapter.FormatRunKey(key.ID)); err != nil {
		return err
	}
	trace, err := t.store.addSpans(ctx, trace, encoded, completeTimeout, incompleteTimeout)
	if err != nil || trace.RunID == "" {
		return err
	}
	if !hasAgent && !trace.HasRoot {
		// These spans produce no events yet, so a heartbeat event resets the run's inactivity timeout.
		return t.appendEvents(ctx, trace, []event.Event{{Key: spans[0].ID + ":alive", At: spans[0].End, Run: &event.Run{}}})
	}
	return t.recordReadySpans(ctx, trace)
}

// recordReadySpans records the spans whose ancestors have arrived. Concurrent requests each read after committing their
// spans, so the last one reads every span.
func (t *Receiver) recordReadySpans(ctx context.Context, trace openTrace) error {
	spans, err := t.loadSpans(ctx, trace, false)
	if err != nil {
		return err
	}
	assembled := otlpadapter.NewTrace(spans, false)
	events, recordedIDs := assembled.BuildEvents()
	if err := t.appendEvents(ctx, trace, events); err != nil {
		return err
	}
	if !trace.HasRoot && assembled.IsComplete() {
		err = t.store.extendDeadline(ctx, trace.traceKey, rootlessTimeout, false)
	}
	return errors.Join(err, t.store.markSpansRecorded(ctx, trace.traceKey, recordedIDs))
}

// finishTrace ends the run of a trace that has timed out, or interrupts it if spans are missing.
func (t *Receiver) finishTrace(ctx context.Context, trace openTrace) error {
	if trace.RunID == "" || trace.IsInterrupted {
		return t.store.deleteTrace(ctx, trace.traceKey)
	}
	spans, err := t.loadSpans(ctx, trace, true)
	if err != nil || len(spans) == 0 {
		return err
	}
	assembled := otlpadapter.NewTrace(spans, true)
	events, _ := assembled.BuildEvents()
	isComplete := assembled.IsComplete()
	if isComplete {
		events = append(events, assembled.BuildFinalEvents()...)
	} else {
		events = append(events, event.Event{At: spans[0].End, Status: &event.StatusChange{Status: event.Interrupted}})
	}
	switch err := t.appendEvents(ctx, trace, events); {
	case err == nil && !isComplete:
		return t.store.extendDeadline(ctx, trace.traceKey, interruptedRetention, true)
	case err == nil || slices.Contains([]errorcode.Code{errorcode.Conflict, errorcode.NotFound, errorcode.LimitExceeded}, apperror.FromError(err).Code):
		return t.store.deleteTrace(ctx, trace.traceKey)
	default:
		return err
	}
}

func (t *Receiver) appendEvents(ctx context.Context, trace openTrace, events []event.Event) error {
	for batch := range slices.Chunk(events, event.MaxBatchSize) {
		if _, err := t.recorder.Append(ctx, store.Target{Scope: store.Unrestricted, RunID: trace.RunID, Kind: store.KindExternal}, batch...); err != nil {
			return err
		}
	}
	return nil
}

// encodeSpan redacts a span, since it is stored outside the log.
func (t *Receiver) encodeSpan(span *otlpadapter.Span) storedSpan {
	encoded := storedSpan{ID: span.ID}
	span.Error = t.recorder.Redact(span.Error)
	encoded.Metadata, _ = json.Marshal(span, jsonutil.Lenient) // Span has only strings, integers and validated times, so Marshal cannot fail.
	if c := span.Content; c != nil {
		c.Input, c.Output = t.recorder.Redact(c.Input), t.recorder.Redact(c.Output)
		for i, thought := range c.Thoughts {
			c.Thoughts[i] = t.recorder.Redact(thought)
		}
		encoded.Content, _ = json.Marshal(c, jsonutil.Lenient) // Marshal cannot fail for the content either.
	}
	return encoded
}

func (t *Receiver) loadSpans(ctx context.Context, trace openTrace, includeRecorded bool) ([]otlpadapter.Span, error) {
	stored, err := t.store.listSpans(ctx, trace.traceKey, includeRecorded)
	spans := make([]otlpadapter.Span, len(stored))
	for i, span := range stored {
		err = errors.Join(err, json.Unmarshal(span.Metadata, &spans[i], jsonutil.Lenient))
		if span.Content != nil {
			err = errors.Join(err, json.Unmarshal(span.Content, &spans[i].Content, jsonutil.Lenient))
		}
	}
	return spans, err
}
