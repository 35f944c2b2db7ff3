package shell

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"

	"squadwatch/shared/event"
)

// The limits of a command's retained output.
const (
	commandHeadBytes = 1 << 20
	taskHeadBytes    = 4 << 20
	tailBytes        = 32 << 10
	// maxOutputBytes is the output size above which a command is killed.
	maxOutputBytes = 256 << 20
)

// Once the head is full, Write sleeps for throttleDelay after every throttleIntervalBytes, so that a command with
// unbounded output blocks on its pipe instead of saturating a core.
const (
	throttleIntervalBytes = 1 << 20
	throttleDelay         = 10 * time.Millisecond
)

// An outputBuffer retains the first headBytes of a UTF-8 stream, and then only its tail. The retained text is
// append-only and equals what was passed to emit, so offsets are the same for the model and in the log.
type outputBuffer struct {
	headBytes int
	emit      func(text string)
	// onOverflow is called when more than maxOutputBytes have been written.
	onOverflow func()

	mu           sync.Mutex
	retained     strings.Builder
	writtenBytes int
	isHeadFull   bool
	// tail is a suffix of the pendingBytes that were written since the head filled or flushTail last ran.
	tail         []byte
	pendingBytes int
}

// Write requires that p contain only complete UTF-8 sequences.
func (o *outputBuffer) Write(p []byte) (int, error) {
	if o.appendBytes(bytes.ReplaceAll(p, []byte{0}, []byte("\uFFFD"))) {
		time.Sleep(throttleDelay)
	}
	return len(p), nil
}

func (o *outputBuffer) appendBytes(p []byte) (shouldThrottle bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.writtenBytes += len(p); o.writtenBytes > maxOutputBytes {
		o.onOverflow()
	}
	if !o.isHeadFull {
		head := takeHeadLines(string(p), o.headBytes-o.retained.Len())
		o.retainText(head)
		if p = p[len(head):]; len(p) == 0 {
			return false
		}
		o.isHeadFull = true
		o.retainText(fmt.Sprintf("\n[The output has passed %d MiB. From here on only its end is kept.]\n", o.headBytes>>20))
	}
	o.pendingBytes += len(p)
	if o.tail = append(o.tail, p...); len(o.tail) > 4*tailBytes {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-2*tailBytes:]...)
	}
	return o.writtenBytes%throttleIntervalBytes < len(p)
}

func (o *outputBuffer) retainText(text string) {
	if text == "" {
		return
	}
	o.retained.WriteString(text)
	o.emit(text)
}

// flushTail retains the last tailBytes of the pending output, and returns all retained text.
func (o *outputBuffer) flushTail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail := takeTailLines(string(o.tail), tailBytes)
	o.retainText(formatOmissionNote(o.pendingBytes-len(tail)) + tail)
	o.tail, o.pendingBytes = o.tail[:0], 0
	return o.retained.String()
}

func (o *outputBuffer) getText() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.retained.String()
}

func formatOmissionNote(size int) string {
	if size == 0 {
		return ""
	}
	return fmt.Sprintf("[%d bytes left out]\n", size)
}

// takeHeadLines returns at most size bytes from the start of text. It cuts at a line boundary where possible, because
// redaction does not recognize a partial secret.
func takeHeadLines(text string, size int) string {
	head := event.TruncateEnd(text, size)
	if end := strings.LastIndexByte(head, '\n'); len(head) < len(text) && end >= len(head)/2 {
		return head[:end+1]
	}
	return head
}

// takeTailLines is takeHeadLines for the end of text.
func takeTailLines(text string, size int) string {
	tail := event.TruncateStart(text, size)
	if end := strings.IndexByte(tail, '\n'); len(tail) < len(text) && end >= 0 && end < len(tail)/2 {
		return tail[end+1:]
	}
	return tail
}
