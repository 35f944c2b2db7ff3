package redact

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// An encoded state has one of two forms. A quoted string is a suffix of the previous text, which is scanned again with
// the next chunk. Three integers are the fields of an openSecret.

// An openSecret describes how to find the end of a secret whose start is already masked.
type openSecret struct {
	class byteClass
	// byteCount is the number of remaining bytes for classCounted, and of bytes since the last line of key data for
	// classPEM.
	byteCount int
	// runLength is, for classPEM, the length of the current run of base64 bytes, or -1 after a hyphen.
	runLength int
}

func (r *openSecret) String() string {
	return fmt.Sprintf("%d %d %d", r.class, r.byteCount, r.runLength)
}

// parseState decodes state. An invalid state is treated as empty.
func parseState(state string) (tail string, secret openSecret) {
	if state == "" {
		return "", openSecret{}
	}
	if tail, err := strconv.Unquote(state); err == nil {
		return tail, openSecret{}
	}
	var kind byteClass
	var count, run int
	if _, err := fmt.Sscan(state, &kind, &count, &run); err != nil || kind >= classCount || count < 0 {
		return "", openSecret{}
	}
	return "", openSecret{kind, count, run}
}

// consumeText returns the length of the prefix of text that belongs to the secret, and whether the secret ends in
// text.
func (r *openSecret) consumeText(text string) (size int, ended bool) {
	switch r.class {
	case classPEM:
		size, _ = r.consumePEM(text)
	case classCounted:
		size = min(r.byteCount, len(text))
		r.byteCount -= size
		for size < len(text) && !utf8.RuneStart(text[size]) {
			size++
		}
	default:
		size = r.class.countPrefixBytes(text)
	}
	return size, size < len(text)
}

func (s *textScan) encodeState() string {
	if s.openSecret.class != classNone {
		secret := s.openSecret
		return secret.String()
	}
	maskStart := s.findTailStart()
	for _, span := range s.spans {
		maskStart = max(maskStart, span.end)
	}
	if maskStart == len(s.text) {
		return ""
	}
	return strconv.QuoteToASCII(s.text[maskStart:])
}

// findTailStart returns the offset of the suffix to store in the state: a candidate secret, and the preceding bytes
// that determine whether it starts a word.
func (s *textScan) findTailStart() int {
	before := s.text[:s.pendingStart]
	if offset := findEscapeStart(before); offset >= 0 {
		return offset
	}
	if last := len(before) - 1; last >= 0 && classLetter.containsByte(before[last]) {
		// Even without a candidate, the next chunk may extend these letters to "task-" or "risk-".
		if s.pendingStart < len(s.text) || before[last] == 'a' || before[last] == 'i' {
			return last
		}
	}
	return s.pendingStart
}

const escapeBytes = len(`\u0000`)

// findEscapeStart returns the offset of the complete or partial \uXXXX escape that ends text, or -1.
func findEscapeStart(text string) int {
	for offset := len(text) - 1; offset >= max(0, len(text)-escapeBytes); offset-- {
		if text[offset] == '\\' && (offset == len(text)-1 || text[offset+1] == 'u') {
			return offset
		}
	}
	return -1
}

func endsInEscape(text string) bool {
	return len(text) >= escapeBytes && findEscapeStart(text) == len(text)-escapeBytes
}
