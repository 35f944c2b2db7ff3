package event

import "unicode/utf8"

// TruncateEnd returns the longest start of text that has at most size bytes and ends between characters.
func TruncateEnd(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

// TruncateStart returns the longest end of text that has at most size bytes and starts between characters.
func TruncateStart(text string, size int) string {
	start := max(0, len(text)-size)
	for start > 0 && start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}
