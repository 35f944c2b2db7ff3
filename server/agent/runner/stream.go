package runner

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

const (
	// writeTimeout cancels a step whose client has stopped reading.
	writeTimeout = time.Minute
	// KeepAliveInterval is the interval between empty events, which prevent proxy idle timeouts.
	KeepAliveInterval = 15 * time.Second
)

func (rn *Runner) serveStream(ctx context.Context, w http.ResponseWriter, stepRequest *Request) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no")
	controller := http.NewResponseController(w)
	sendLine := func(line StreamLine) {
		_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout))
		if jsonutil.WriteLine(w, line) != nil || controller.Flush() != nil {
			cancel()
		}
	}
	sendEvents := func(events ...jsontext.Value) {
		for _, encoded := range events {
			sendLine(StreamLine{Type: EventLine, Event: encoded})
		}
	}

	events, resultBody := make(chan event.Event), make(chan []byte)
	go func() { resultBody <- rn.runStep(ctx, stepRequest, func(e event.Event) { events <- e }) }()
	redactor := newEventRedactor(rn.Redactor)
	for ticks := time.Tick(KeepAliveInterval); ; {
		select {
		case e := <-events:
			sendEvents(redactor.redactEvent(e)...)
		case <-ticks:
			sendEvents(encodeEvent(event.Event{}))
		case body := <-resultBody:
			sendEvents(redactor.flushPending(func(*event.Detail) bool { return true })...)
			sendLine(StreamLine{Type: ResultLine, Body: body})
			return
		}
	}
}
