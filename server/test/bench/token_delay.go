package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"squadwatch/server/agent/llm/script"
)

const (
	streamingMemberCount = 8
	tokensPerSecond      = 50
	frameWindow          = 100 * time.Millisecond
)

// measureTokenDelay times tokens from the model's socket to a subscriber's. Drawing them is the browser benchmark's part.
func (b *bench) measureTokenDelay(ctx context.Context) error {
	period := time.Second / tokensPerSecond
	tokens := schedule{count: int(b.scaleDuration(10*time.Second) / period), period: period}
	requestReceived, begin := make(chan struct{}, streamingMemberCount), make(chan struct{})
	stream := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(data string) error {
			fmt.Fprintf(w, "data: %s\n\n", data)
			return http.NewResponseController(w).Flush()
		}
		select {
		case requestReceived <- struct{}{}:
		case <-r.Context().Done():
		}
		select {
		case <-begin:
		case <-r.Context().Done():
			return
		}
		// A stream that breaks shows as missing frames.
		_ = tokens.sendOnSchedule(r.Context(), func(text string) error { return send(`{"choices":[{"delta":{"content":"` + text + `"}}]}`) })
		_ = send(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`)
		_ = send("[DONE]")
	}
	model := func(script.Request) script.Reply { return script.Reply{Handler: stream} }

	return b.withModel(ctx, model, func(ctx context.Context, d *deployment) error {
		subscribers := make([]*subscriber, streamingMemberCount)
		err := d.nodes[0].runWorkers(ctx, streamingMemberCount, func(_ context.Context, c *conn, i int) error {
			runID, err := c.startRun("solo", "Think aloud")
			if err == nil {
				subscribers[i], err = c.openSubscriber(ctx, watchOperation, runID)
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := awaitFrames(subscribers, 0, newPollDelay(ctx)); err != nil {
			return err
		}
		for range streamingMemberCount {
			select {
			case <-requestReceived:
			case <-ctx.Done():
				return fmt.Errorf("waiting for the model to be called: %w", ctx.Err())
			}
		}
		tokens.start = time.Now()
		close(begin)
		if err := sleepContext(ctx, time.Until(tokens.getScheduledTime(tokens.getEndIndex()))); err != nil {
			return err
		}
		if err := awaitFrames(subscribers, tokens.getEndIndex(), newPollDelay(ctx)); err != nil {
			return err
		}
		var delays []time.Duration
		for _, w := range subscribers {
			delays = append(delays, w.listDelays(tokens)...)
		}
		work := sprintf("Model token to subscriber, %d runs at %d tokens a second: ", streamingMemberCount, tokensPerSecond)
		b.addMeasurement(work+"median", "ms", getPercentile(delays, 50), target{})
		b.addMeasurement(work+"p99", "ms", getPercentile(delays, 99), atMost(toMilliseconds(frameWindow)+50))
		return nil
	})
}
