// Package randomid generates identifiers.
package randomid

import (
	"crypto/rand"
	"strings"
)

// New returns length lower-case base32 characters from a cryptographic source. They are safe in paths and URLs.
// Length must be at most 26.
func New(length int) string { return strings.ToLower(rand.Text()[:length]) }
