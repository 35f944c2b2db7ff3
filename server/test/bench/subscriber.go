package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// formatFrame returns the text of a stream's nth delta. It carries its number, so a
// watcher can tell what it has received without decoding JSON.
func formatFrame(n, size int) string { return fmt.Sprintf("~%07d %s ", n, getSampleText(n, size-10)) }

// A subscriber is one subscriber on its own WebSocket.
type subscriber struct {
	mu sync.Mutex
	// isEstablished is set by the first message.
	isEstablished bool
	// arrivalTimes holds the time at which each frame came.
	arrivalTimes []time.Time
	err          error
}

// openSubscriber subscribes to a run until ctx ends.
func (n *node) openSubscriber(ctx context.Context, operation, runID string) (*subscriber, error) {
	socket, _, err := websocket.Dial(ctx, "ws://"+n.host+"/graphql", &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	if err := wsjson.Write(ctx, socket, variables{"type": "connection_init", "payload": variables{"Authorization": "Bearer " + n.token}}); err != nil {
		return nil, err
	}
	if _, _, err := socket.Read(ctx); err != nil {
		return nil, fmt.Errorf("no connection_ack: %w", err)
	}
	request := variables{"query": operation, "variables": variables{"runId": runID}}
	if err := wsjson.Write(ctx, socket, variables{"type": "subscribe", "id": "1", "payload": request}); err != nil {
		return nil, err
	}
	w := &subscriber{}
	go func() {
		err := w.readMessages(socket)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.err = err
	}()
	return w, nil
}

func (w *subscriber) readMessages(socket *websocket.Conn) error {
	for message := new(bytes.Buffer); ; message.Reset() {
		_, reader, err := socket.Reader(context.Background()) // A context that can end would cost more on every read.
		if err != nil {
			return err
		}
		if _, err := message.ReadFrom(reader); err != nil {
			return err
		}
		if err := w.recordFrames(message.Bytes(), time.Now()); err != nil {
			return err
		}
	}
}

// recordFrames records the frames in message. Each must arrive once and in order, unless the text is replaced.
func (w *subscriber) recordFrames(message []byte, now time.Time) error {
	if !bytes.Contains(message, []byte(`"changes":`)) {
		if bytes.Contains(message, []byte(`"error`)) {
			return fmt.Errorf("the subscription failed: %.300s", message)
		}
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isEstablished = true
	for rest := message; ; {
		var found bool
		if _, rest, found = bytes.Cut(rest, []byte(`"delta":"`)); !found {
			return nil
		}
		var text []byte
		text, rest, _ = bytes.Cut(rest, []byte(`"`))
		replaces := bytes.HasPrefix(rest, []byte(`,"replace":true`))
		for _, text, found = bytes.Cut(text, []byte("~")); found; _, text, found = bytes.Cut(text, []byte("~")) {
			digits, _, _ := bytes.Cut(text, []byte(" "))
			switch n, err := strconv.Atoi(string(digits)); {
			case err == nil && n == len(w.arrivalTimes):
				w.arrivalTimes = append(w.arrivalTimes, now)
			case err != nil || n > len(w.arrivalTimes) || !replaces:
				return fmt.Errorf("frame %s came where %d was due", digits, len(w.arrivalTimes))
			}
		}
	}
}

// hasFrames reports whether the subscription is in place and has had that many frames. It fails if it never will.
func (w *subscriber) hasFrames(frames int) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isEstablished && len(w.arrivalTimes) >= frames {
		return true, nil
	}
	return false, w.err
}

// listDelays returns how long after its due time each frame came, from the schedule's first on.
func (w *subscriber) listDelays(s schedule) (delays []time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n := s.firstIndex; n < s.getEndIndex(); n++ {
		delays = append(delays, w.arrivalTimes[n].Sub(s.getScheduledTime(n)))
	}
	return delays
}

// frameTimeout is how long frames may be outstanding before they count as lost.
const frameTimeout = time.Minute

// awaitFrames waits until each watcher has had that many frames. It calls idle while one has not.
func awaitFrames(subscribers []*subscriber, frames int, idle func() error) error {
	for deadline := time.Now().Add(frameTimeout); len(subscribers) > 0; {
		switch done, err := subscribers[0].hasFrames(frames); {
		case err != nil:
			return err
		case done:
			subscribers = subscribers[1:]
		case time.Now().After(deadline):
			return errors.New("a subscriber still lacks frames after " + frameTimeout.String())
		default:
			if err := idle(); err != nil {
				return err
			}
		}
	}
	return nil
}

func newPollDelay(ctx context.Context) func() error {
	return func() error { return sleepContext(ctx, 20*time.Millisecond) }
}

// A schedule says when frames are due. Delays count from then and not from the
// sending, which avoids coordinated omission.
type schedule struct {
	firstIndex, count int
	start             time.Time
	period            time.Duration
}

func (s schedule) getEndIndex() int { return s.firstIndex + s.count }

func (s schedule) getScheduledTime(n int) time.Time {
	return s.start.Add(time.Duration(n-s.firstIndex) * s.period)
}

// sendOnSchedule sends each frame when it is due.
func (s schedule) sendOnSchedule(ctx context.Context, send func(text string) error) error {
	for n := s.firstIndex; n < s.getEndIndex(); n++ {
		if err := sleepContext(ctx, time.Until(s.getScheduledTime(n))); err != nil {
			return err
		}
		if err := send(formatFrame(n, deltaSize)); err != nil {
			return err
		}
	}
	return nil
}
