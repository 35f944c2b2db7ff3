package terminal

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"squadwatch/server/platform/safetext"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// timeSlice is how long one item is printed while others have pending text.
const timeSlice = 2 * time.Second

var categoryNames = map[event.Category]string{
	event.Thought: "thinking", event.ToolCall: "tool call", event.StepOutput: "output", event.Log: "log",
}

// multiplexer prints concurrently streaming items one at a time, each under its heading.
type multiplexer struct {
	*screen
	mu         sync.Mutex
	openBlocks map[string]*block
	// current is being printed, and waiting lists the other blocks with pending text, oldest first.
	current      *block
	queuedBlocks []*block
	// timer is set while blocks wait.
	timer *time.Timer
}

type block struct {
	item item
	text strings.Builder
	// printedBytes is the length of the printed prefix of text.
	printedBytes int
}

func (m *multiplexer) applyChanges(changes []itemChange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range changes {
		b := cmp.Or(m.openBlocks[c.Item.Key], &block{})
		m.openBlocks[c.Item.Key], b.item = b, c.Item
		if c.Replace {
			// A reconnect sends the full text, whose printed prefix is not repeated.
			if !strings.HasPrefix(c.Delta, b.text.String()[:b.printedBytes]) {
				b.printedBytes = 0
				m.closeCurrentBlock()
			}
			b.text.Reset()
		}
		b.text.WriteString(c.Delta)
		if b == m.current {
			m.printPendingText(b)
		} else if !slices.Contains(m.queuedBlocks, b) {
			m.queuedBlocks = append(m.queuedBlocks, b)
		}
		for m.current == nil && len(m.queuedBlocks) > 0 {
			m.openNextBlock()
		}
	}
	if len(m.queuedBlocks) > 0 && m.timer == nil {
		m.timer = time.AfterFunc(timeSlice, func() { m.flushBlocks("") })
	}
}

// flushBlocks prints every waiting block, and then notice.
func (m *multiplexer) flushBlocks(notice string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timer != nil {
		m.timer.Stop()
		m.timer = nil
	}
	for len(m.queuedBlocks) > 0 {
		m.openNextBlock()
	}
	if notice != "" {
		m.closeCurrentBlock()
		m.printText(notice)
	}
}

func (m *multiplexer) openNextBlock() {
	m.closeCurrentBlock()
	b := m.queuedBlocks[0]
	m.current, m.queuedBlocks = b, m.queuedBlocks[1:]
	heading := cmp.Or(b.item.Title, categoryNames[b.item.Category])
	if b.item.Tool != nil {
		heading = b.item.Tool.Name
	}
	if b.printedBytes > 0 {
		heading += ", continued"
	}
	m.printText(m.applyStyle(bold, safetext.SanitizeLine("── "+b.item.Role+" · "+heading)) + m.applyStyle(dim, " · "+formatPreview(b.item.Run.Title)) + "\n")
	m.printPendingText(b)
}

func (m *multiplexer) closeCurrentBlock() {
	if m.current != nil {
		m.printText("\n\n")
		m.current = nil
	}
}

// printPendingText prints b's pending text, and closes b if its item has ended.
func (m *multiplexer) printPendingText(b *block) {
	pendingText := safetext.Sanitize(b.text.String()[b.printedBytes:])
	if b.printedBytes = b.text.Len(); b.item.Category == event.Thought {
		pendingText = m.applyStyle(dim, pendingText)
	}
	m.printText(pendingText)
	if b.item.Status == fold.ItemStreaming {
		return
	}
	statusText := ""
	if b.item.Tool != nil {
		statusText = formatToolCall(b.item.Tool) + " → " + formatPreview(b.item.Tool.Output)
	}
	if b.item.Status != fold.ItemDone {
		statusText = m.applyStyle(red, "["+strings.ToLower(string(b.item.Status))+"] ") + statusText
	}
	if statusText != "" && b.printedBytes > 0 {
		statusText = "\n" + statusText
	}
	m.printText(statusText)
	delete(m.openBlocks, b.item.Key)
	m.closeCurrentBlock()
}
