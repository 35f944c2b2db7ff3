package redact

import (
	"cmp"
	"slices"
	"strings"
)

// A textScan holds the matches in one text.
type textScan struct {
	text string
	// isFinal is true if no more text follows.
	isFinal bool
	spans   []maskSpan
	// matches are the masked assignments, from the name to the end of the value.
	matches []maskSpan
	// undecidedStart is the offset of the first candidate secret that more text could extend, or len(text). pendingStart
	// is the same, for candidates that are not masked yet.
	undecidedStart, pendingStart int
	// openSecret describes how the last span continues, if text ends inside it.
	openSecret openSecret
}

// A maskSpan is a byte range of the text to mask.
type maskSpan struct{ start, end int }

// maxIgnoredPrefixBytes is the maximum length of a partial prefix that is omitted from the state when it ends a word,
// such as a final "s".
const maxIgnoredPrefixBytes = 2

func (r *Redactor) scanText(text string, isFinal bool) textScan {
	s := textScan{text: text, isFinal: isFinal, undecidedStart: len(text), pendingStart: len(text)}
	if text == "" {
		return s
	}
	// The previous chunk may have ended with a partial prefix that was omitted from the state.
	for _, value := range r.secretValues {
		for skippedBytes := 1; skippedBytes <= maxIgnoredPrefixBytes; skippedBytes++ {
			if value[skippedBytes] == text[0] {
				s.matchValue(0, value[skippedBytes:], maxExposedBytes-skippedBytes)
			}
		}
	}
	for offset := r.findNextCandidate(text, 0); offset < len(text); offset = r.findNextCandidate(text, offset+1) {
		for _, value := range r.secretValues {
			if value[0] == text[offset] {
				s.matchValue(offset, value, maxExposedBytes)
			}
		}
		for _, f := range r.formatsByFirstByte[text[offset]] {
			if offset+1 == len(text) || text[offset+1] == f.prefix[1] {
				s.matchFormat(offset, f)
			}
		}
	}
	return s
}

// findNextCandidate returns the first offset, from offset on, at which a secret can begin. The last byte always
// qualifies.
func (r *Redactor) findNextCandidate(text string, offset int) int {
	for ; offset+1 < len(text); offset++ {
		if pair := uint(text[offset])<<8 | uint(text[offset+1]); r.prefixBitmap[pair/64]&(1<<(pair%64)) != 0 {
			break
		}
	}
	return offset
}

func (s *textScan) matchValue(offset int, value string, exposedBytes int) {
	switch suffix := s.text[offset:]; {
	case strings.HasPrefix(suffix, value):
		s.maskRange(offset, offset+len(value))
	case s.isFinal || !strings.HasPrefix(value, suffix):
	case len(suffix) <= exposedBytes:
		s.recordPartialPrefix(offset)
	case classToken.countPrefixBytes(value) == len(value):
		s.maskOpenSecret(offset, offset, openSecret{class: classToken})
	default:
		s.maskOpenSecret(offset, offset, openSecret{class: classCounted, byteCount: len(value) - len(suffix)})
	}
}

func (s *textScan) matchFormat(offset int, f *secretFormat) {
	suffix := s.text[offset:]
	hasPrefix := strings.HasPrefix(suffix, f.prefix)
	switch {
	case !hasPrefix && (s.isFinal || !strings.HasPrefix(f.prefix, suffix)):
	case s.isMasked(offset) || f.continuesWord(s.text[:offset]):
	case !hasPrefix:
		s.recordPartialPrefix(offset)
	case f.name != notName:
		s.matchName(f, offset)
	case f.bodyClass == classPassword:
		s.matchURLPassword(f, offset)
	case f.bodyClass == classPEM:
		s.matchPEM(f, offset)
	default:
		s.matchKey(f, offset)
	}
}

func (s *textScan) isMasked(offset int) bool {
	// Only a URL password is masked ahead of the scan offset, so checking the last two spans suffices.
	for _, span := range s.spans[max(0, len(s.spans)-2):] {
		if span.start <= offset && offset < span.end {
			return true
		}
	}
	return false
}

// canContinue reports whether a match that ends at offset end could continue in the next chunk.
func (s *textScan) canContinue(end int) bool { return !s.isFinal && end == len(s.text) }

// recordPartialPrefix records that the text from offset on is the start of a format prefix or a secret value.
func (s *textScan) recordPartialPrefix(offset int) {
	endsWord := offset >= 2 && classLetter.containsByte(s.text[offset-2]) && classLetter.containsByte(s.text[offset-1]) && 'a' <= s.text[offset] && s.text[offset] <= 'z'
	if len(s.text)-offset > maxIgnoredPrefixBytes || !endsWord || endsInEscape(s.text[:offset]) {
		s.recordCandidate(offset)
	}
}

// recordCandidate records a candidate secret at offset that is too short to mask.
func (s *textScan) recordCandidate(offset int) {
	s.undecidedStart = min(s.undecidedStart, offset)
	if offset < s.pendingStart && !s.isMasked(offset) {
		s.pendingStart = offset
	}
}

func (s *textScan) maskRange(maskStart, maskEnd int) {
	if n := len(s.spans) - 1; n >= 0 && s.spans[n].start <= maskStart && maskStart <= s.spans[n].end {
		s.spans[n].end = max(s.spans[n].end, maskEnd)
	} else {
		s.spans = append(s.spans, maskSpan{maskStart, maskEnd})
	}
	if s.pendingStart < maskEnd {
		s.pendingStart = len(s.text) // The state must not contain masked text.
	}
}

// maskOpenSecret masks the text from maskStart on, for a secret that begins at offset and continues in the next chunk.
func (s *textScan) maskOpenSecret(offset, maskStart int, secret openSecret) {
	s.undecidedStart = min(s.undecidedStart, offset)
	s.maskRange(maskStart, len(s.text))
	if s.openSecret.class == classPEM {
		return // A key can contain the bytes that end any other class.
	}
	if secret.class == classPEM || secret.class > s.openSecret.class || secret.class == s.openSecret.class && secret.byteCount > s.openSecret.byteCount {
		s.openSecret = secret
	}
}

// applyMasks returns the text from start on, with each span replaced by Mask.
func (s *textScan) applyMasks(start int) string {
	if len(s.spans) == 0 {
		return s.text[start:]
	}
	slices.SortFunc(s.spans, func(a, b maskSpan) int { return cmp.Compare(a.start, b.start) })
	var output strings.Builder
	output.Grow(len(s.text) - start)
	copiedEnd := start
	for _, span := range s.spans {
		if span.end <= copiedEnd {
			continue
		}
		if span.start > copiedEnd || output.Len() == 0 {
			output.WriteString(s.text[copiedEnd:max(copiedEnd, span.start)])
			output.WriteString(Mask)
		}
		copiedEnd = span.end
	}
	output.WriteString(s.text[copiedEnd:])
	return output.String()
}
