// Package redact removes secrets from recorded text: configured secrets by value, well-known key formats by
// pattern, and assigned values by their names.
// It performs no I/O, and text without a secret costs one table lookup per byte and no allocation.
package redact

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"squadwatch/shared/jsonutil"
)

// Mask is the replacement text for a secret.
const Mask = "[redacted]"

const (
	// minSecretBytes is the minimum length of a secret that is masked by value. Shorter values are placeholders, such as
	// "ollama", that occur in ordinary text.
	minSecretBytes = 8
	// maxExposedBytes is how many bytes of a candidate secret, after its public prefix, RedactDelta leaves unmasked.
	maxExposedBytes = 8
	// maxHoldbackBytes is the maximum result of CountUndecidedBytes. A longer candidate is a secret, which is masked.
	maxHoldbackBytes = 512
)

// A Redactor masks secrets. It is safe for concurrent use.
type Redactor struct {
	secretValues       []string
	formatsByFirstByte [256][]*secretFormat
	// prefixBitmap has one bit for each pair of bytes with which a secret can begin.
	prefixBitmap [1 << 16 / 64]uint64
}

// New returns a Redactor for the well-known formats and for secrets, including their JSON-escaped forms. It ignores
// secrets shorter than 8 bytes.
func New(secrets ...string) *Redactor {
	r := &Redactor{}
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= minSecretBytes {
			quoted, _ := json.Marshal(secret, jsonutil.Lenient, jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true)) // A string always marshals.
			r.secretValues = append(r.secretValues, secret, string(quoted[1:len(quoted)-1]), jsonEscaper.Replace(secret))
		}
	}
	slices.Sort(r.secretValues)
	r.secretValues = slices.Compact(r.secretValues)
	for _, value := range r.secretValues {
		r.indexPrefix(value)
	}
	for _, f := range slices.Concat(secretFormats, nameFormats) {
		r.indexPrefix(f.prefix)
		r.formatsByFirstByte[f.prefix[0]] = append(r.formatsByFirstByte[f.prefix[0]], f)
	}
	return r
}

// jsonEscaper escapes text like JSON encoders that do not escape <, > and &.
var jsonEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (r *Redactor) indexPrefix(prefix string) {
	pair := uint(prefix[0])<<8 | uint(prefix[1])
	r.prefixBitmap[pair/64] |= 1 << (pair % 64)
}

// RedactText returns text, which must be complete, with its secrets masked.
func (r *Redactor) RedactText(text string) string {
	s := r.scanText(text, true)
	return s.applyMasks(0)
}

// RedactDelta redacts delta, the next chunk of a text, without buffering. It leaves at most a secret's public prefix and
// maxExposedBytes more bytes unmasked.
//
// state is the nextState of the previous chunk, or "" for the first. It is short printable ASCII, contains no masked
// text, is valid for any Redactor, and is usually "". isLast is true if delta ends the text.
func (r *Redactor) RedactDelta(state, delta string, isLast bool) (output, nextState string) {
	tail, secret := parseState(state)
	if secret.class != classNone {
		size, ended := secret.consumeText(delta)
		if !ended && !isLast {
			return "", secret.String()
		}
		delta = delta[size:]
	}
	s := r.scanText(tail+delta, isLast)
	if !isLast {
		nextState = s.encodeState()
	}
	return s.applyMasks(len(tail)), nextState
}

// CountUndecidedBytes returns the length of the suffix of text that could be the start of a secret. Buffering that
// suffix until the next chunk exposes no part of a secret and masks no truncated ordinary word.
func (r *Redactor) CountUndecidedBytes(text string) int {
	s := r.scanText(text, false)
	// A candidate can begin inside an earlier match, which is then recognized only together with it.
	for _, match := range slices.Backward(s.matches) {
		if match.start < s.undecidedStart && s.undecidedStart < match.end && s.undecidedStart < len(text) {
			s.undecidedStart = match.start
		}
	}
	if byteCount := len(text) - s.undecidedStart; byteCount <= maxHoldbackBytes {
		return byteCount
	}
	return 0
}
