package llm

import (
	"bytes"
	"regexp"
)

// A provider that splits text in UTF-16 code units may end one chunk's string with a high surrogate and start the next
// with the low surrogate. Decoded separately, both are invalid.
var (
	// An even number of backslashes must precede the escape; otherwise its backslash is a literal.
	highSurrogatePattern = regexp.MustCompile(`(?i)([^\\](?:\\\\)*)(\\ud[89ab][0-9a-f]{2})"`)
	lowSurrogatePattern  = regexp.MustCompile(`(?i)"(\\ud[c-f][0-9a-f]{2})`)
)

// A surrogateJoiner moves a trailing high surrogate to the chunk with its low surrogate. The zero value is ready to
// use.
type surrogateJoiner struct{ highSurrogate []byte }

func (j *surrogateJoiner) joinSurrogates(chunk []byte) []byte {
	if !bytes.Contains(chunk, []byte(`\ud`)) && !bytes.Contains(chunk, []byte(`\uD`)) {
		return chunk
	}
	chunk = lowSurrogatePattern.ReplaceAll(chunk, []byte(`"`+string(j.highSurrogate)+`$1`))
	if match := highSurrogatePattern.FindSubmatch(chunk); match != nil {
		j.highSurrogate = bytes.Clone(match[2])
		chunk = highSurrogatePattern.ReplaceAll(chunk, []byte(`$1"`))
	}
	return chunk
}
