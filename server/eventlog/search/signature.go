package search

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"squadwatch/server/platform/db"
)

const (
	// fullSignatureBytes lets three rows share a Postgres page, and can be halved down to minSignatureBytes.
	fullSignatureBytes = 2560
	minSignatureBytes  = 40
	// maxDensityPercent is the share of set bits at which a signature is full. It is
	// the probability that an absent n-gram passes.
	maxDensityPercent = 30
)

// A signature is a Bloom filter, with one hash function, of a text's 2-grams and 4-grams of bytes.
// Bit n is bit n%8 of byte n/8, as for get_bit in SQL. The hash is part of the stored format.
type signature []byte

// foldCase makes text the same in every letter case, whatever the database's locale.
func foldCase(text string) string {
	text = db.SanitizeText(text)
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return cases.Fold().String(text)
		}
	}
	return strings.ToLower(text)
}

// hashGram returns the bit of gram in a full signature.
func hashGram(gram uint32) uint32 {
	const goldenRatio = 0x9E3779B97F4A7C15
	return uint32((uint64(gram) * goldenRatio >> 32) * (fullSignatureBytes * 8) >> 32)
}

// addText sets the bits of text, which must be case-folded. s must have fullSignatureBytes.
func (s signature) addText(text string) {
	var window uint32
	for i := range len(text) {
		window = window<<8 | uint32(text[i])
		if i >= 1 {
			s.setBit(hashGram(window & 0xFFFF))
		}
		if i >= 3 {
			s.setBit(hashGram(window))
		}
	}
}

func (s signature) setBit(index uint32) { s[index/8] |= 1 << (index % 8) }

func (s signature) isFull() bool {
	count := 0
	for _, value := range s {
		count += bits.OnesCount8(value)
	}
	return count*100 >= len(s)*8*maxDensityPercent
}

// shrink halves s for as long as the result is not full. Bit n moves to n modulo the new length.
func (s signature) shrink() signature {
	for len(s) > minSignatureBytes {
		half := slices.Clone(s[:len(s)/2])
		for i := range half {
			half[i] |= s[len(half)+i]
		}
		if half.isFull() {
			break
		}
		s = half
	}
	return s
}

// listGramBits returns the bits that addText sets for text, those of 4-grams first, as they are more selective.
func listGramBits(text string) (indexes []uint32) {
	for _, length := range []int{4, 2} {
		for start := 0; start+length <= len(text); start++ {
			var gram uint32
			for _, value := range []byte(text[start : start+length]) {
				gram = gram<<8 | uint32(value)
			}
			if index := hashGram(gram); !slices.Contains(indexes, index) {
				indexes = append(indexes, index)
			}
		}
	}
	return indexes
}
