package upload

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"sync"

	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// A batch has at most maxBatchEvents events, and ends with the event that reaches maxBatchBytes.
const (
	maxBatchEvents = 2000
	maxBatchBytes  = 1 << 20
)

// A spool queues events in an unlinked temporary file, so that the producer never blocks on the
// server and memory use is constant. It supports one producer and one consumer goroutine.
type spool struct {
	file    *os.File
	pending bytes.Buffer
	// changed is signalled when size, closed or err changes.
	changed chan struct{}

	mu     sync.Mutex
	size   int64
	closed bool
	err    error
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "squadwatch-spool-")
	if err != nil {
		return nil, err
	}
	return &spool{file: file, changed: make(chan struct{}, 1)}, os.Remove(file.Name())
}

// addEvent buffers e. The consumer can read it after the next flush.
func (s *spool) addEvent(e event.Event) {
	if err := jsonutil.WriteLine(&s.pending, &e); err != nil {
		s.mu.Lock()
		s.err = cmp.Or(s.err, err)
		s.mu.Unlock()
		notifyChannel(s.changed)
	}
	if s.pending.Len() >= maxBatchBytes {
		s.flush(false)
	}
}

// flush writes the buffered events to the file. If isFinal is set, it marks the spool as closed.
func (s *spool) flush(isFinal bool) {
	if s.pending.Len() == 0 && !isFinal {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		if _, s.err = s.file.Write(s.pending.Bytes()); s.err == nil {
			s.size += int64(s.pending.Len())
		}
	}
	s.pending.Reset()
	s.closed = isFinal
	notifyChannel(s.changed)
}

// notifyChannel sends to c unless its buffer is full.
func notifyChannel(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *spool) loadState() (size int64, closed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size, s.closed, s.err
}

// readBatch returns one batch of the events between the byte offsets offset and size.
func (s *spool) readBatch(offset, size int64) (events []event.Event, nextOffset int64, err error) {
	lines := bufio.NewReaderSize(io.NewSectionReader(s.file, offset, size-offset), 64<<10)
	for nextOffset = offset; nextOffset < size && nextOffset-offset < maxBatchBytes && len(events) < maxBatchEvents; {
		line, err := lines.ReadBytes('\n')
		events = append(events, event.Event{})
		if err := errors.Join(err, json.Unmarshal(line, &events[len(events)-1], jsonutil.Lenient)); err != nil {
			return nil, 0, err
		}
		nextOffset += int64(len(line))
	}
	return events, nextOffset, nil
}
