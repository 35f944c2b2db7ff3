package feed

import (
	"sync"

	"squadwatch/server/eventlog/store"
)

// An inbox holds a topic's pending input: rows that this node committed, or a request to read the log.
type inbox struct {
	// ready has capacity 1, which coalesces all signals since the topic's last receive.
	ready chan struct{}

	mu        sync.Mutex
	rows      []store.LogRow
	needsRead bool
}

// requestRead discards the pending rows and makes the topic read the log.
func (in *inbox) requestRead() {
	in.mu.Lock()
	in.rows, in.needsRead = nil, true
	in.mu.Unlock()
	in.signalReady()
}

func (in *inbox) addRows(rows ...store.LogRow) {
	in.mu.Lock()
	if in.needsRead = in.needsRead || len(in.rows)+len(rows) > store.MaxRowsPerRead; !in.needsRead {
		in.rows = append(in.rows, rows...)
	}
	in.mu.Unlock()
	in.signalReady()
}

func (in *inbox) signalReady() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// drainRows empties the inbox. rows may include rows that the topic has already read, and omits other nodes' rows.
func (in *inbox) drainRows() (rows []store.LogRow, needsRead bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	rows, needsRead, in.rows, in.needsRead = in.rows, in.needsRead, nil, false
	return rows, needsRead
}
