// Package ingest serves the route by which external programs report events as NDJSON,
// and interrupts external runs whose reporters have stopped.
package ingest

import (
	"bytes"
	"fmt"
	"net/http"

	"squadwatch/server/adapter/native"
	"squadwatch/server/api/auth"
	"squadwatch/server/api/reqbody"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// NewEventsHandler serves POST /api/runs/{run}/events. It appends the body's lines atomically.
func NewEventsHandler(rec *recorder.Recorder) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lastSeq, err := appendLines(rec, w, r)
		if err != nil {
			apperror.WriteResponse(w, r, db.ClassifyError(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "{\"lastSeq\":%d}\n", lastSeq)
	})
}

var errTooManyEvents = apperror.New(errorcode.LimitExceeded, "a request may hold at most %d events", event.MaxBatchSize)

func appendLines(rec *recorder.Recorder, w http.ResponseWriter, r *http.Request) (lastSeq int, err error) {
	content, body, err := reqbody.ReadContent(w, r)
	if err != nil {
		return 0, err
	}
	defer body.Release()
	events := make([]event.Event, 0, min(bytes.Count(content, []byte("\n"))+1, event.MaxBatchSize))
	lineNumber := 0
	for line := range bytes.Lines(content) {
		lineNumber++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(events) == event.MaxBatchSize {
			return 0, errTooManyEvents
		}
		events = append(events, event.Event{})
		if err := native.ParseEvent(line, &events[len(events)-1]); err != nil {
			return 0, apperror.New(errorcode.Invalid, "line %d: %s", lineNumber, rec.Redact(err.Error()))
		}
	}
	target := store.Target{RunID: r.PathValue("run"), Scope: auth.GetPrincipal(r.Context()).Scope(), Kind: store.KindExternal}
	return rec.Append(r.Context(), target, events...)
}
