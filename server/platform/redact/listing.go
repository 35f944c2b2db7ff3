package redact

import "strings"

// A SearchOutputFilter masks the lines of private files in the output of a multi-file search, such as "./.env:3:PASSWORD=…". It
// buffers no output, since the path precedes the content. The zero value is ready to use.
type SearchOutputFilter struct {
	// path is the prefix of the current line, while state is inPath.
	path  []byte
	state lineState
}

type lineState int

const (
	inPath lineState = iota
	inPublicLine
	inPrivateLine
)

// MaskChunk returns chunk, the next part of the output, with the lines of private files masked.
func (l *SearchOutputFilter) MaskChunk(chunk string) string {
	const maxPathBytes = 1024
	var output strings.Builder
	output.Grow(len(chunk))
	for _, b := range []byte(chunk) {
		if b == '\n' {
			l.path, l.state = l.path[:0], inPath
		}
		if l.state != inPrivateLine {
			output.WriteByte(b)
		}
		switch {
		case l.state != inPath || b == '\n':
		// A context line has "-" instead of ":" after its path, so it is detected at its first "=".
		case (b == ':' || b == '=') && IsPrivateFile(string(l.path)):
			l.state = inPrivateLine
			output.WriteString(Mask)
		case b == ':' || b == '=' || b == ' ' || len(l.path) == maxPathBytes:
			l.state = inPublicLine
		default:
			l.path = append(l.path, b)
		}
	}
	return output.String()
}
