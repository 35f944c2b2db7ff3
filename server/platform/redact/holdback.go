package redact

import "strings"

// A Holdback buffers the suffix of a streaming text that could be the start of a secret. It masks nothing: it moves
// chunk boundaries, so that a later RedactDelta exposes no prefix of a secret and masks no truncated ordinary word.
// The zero value is ready to use.
type Holdback struct{ buffer string }

// Push appends delta and returns the text that cannot be the start of one of redactor's secrets.
func (h *Holdback) Push(redactor *Redactor, delta string) string {
	text := h.buffer + delta
	end := len(text) - redactor.CountUndecidedBytes(text)
	h.buffer = strings.Clone(text[end:])
	return text[:end]
}

// Flush returns the buffered text and empties the buffer.
func (h *Holdback) Flush() string {
	text := h.buffer
	h.buffer = ""
	return text
}
