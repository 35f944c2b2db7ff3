// Package safetext escapes control characters, so that text from models and tools cannot control a terminal.
package safetext

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"squadwatch/shared/jsonutil"
)

// Sanitize removes carriage returns from text and replaces the other control characters, except newline
// and tab, with visible symbols, so no escape sequence can form, even across calls.
func Sanitize(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~' || r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return '␀' + r
		case isControl(r):
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text)
}

// SanitizeLine is Sanitize after collapsing each run of white space to one space.
func SanitizeLine(text string) string { return Sanitize(strings.Join(strings.Fields(text), " ")) }

// PrintJSON writes value to out as one line of JSON, with all control characters escaped.
func PrintJSON[T any](out io.Writer, value T) {
	line, _ := json.Marshal(value, jsonutil.Lenient, jsontext.EscapeForHTML(true)) // Callers pass plain data.
	_, _ = out.Write(append(escapeJSON(line), '\n'))                               // A closed pipe ends the process with SIGPIPE.
}

// escapeJSON escapes the control characters that JSON allows unescaped.
func escapeJSON(encoded []byte) []byte {
	var escaped []byte
	copiedBytes := 0
	for i, b := range encoded {
		// The UTF-8 encoding of each such character starts with one of these bytes.
		if b < 0x7f || b != 0x7f && b != 0xc2 && b != 0xd8 && b != 0xe2 {
			continue
		}
		if r, size := utf8.DecodeRune(encoded[i:]); isControl(r) {
			escaped, copiedBytes = fmt.Appendf(append(escaped, encoded[copiedBytes:i]...), `\u%04x`, r), i+size
		}
	}
	if copiedBytes == 0 {
		return encoded
	}
	return append(escaped, encoded[copiedBytes:]...)
}

func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
