package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func passesSignature(query Query, s signature) bool {
	return !slices.ContainsFunc(query.bits, func(index uint32) bool {
		index %= uint32(len(s) * 8)
		return s[index/8]&(1<<(index%8)) == 0
	})
}

func generateText(random *rand.Rand, length int) []rune {
	alphabet := []rune("abcdefghijklmnopqrstuvwxyzÉß 合规数据🦊")
	text := make([]rune, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return text
}

func TestEverySubstringPassesABlockOfItsDocument(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	update := &Update{pending: map[int]bool{}}
	var documents [][]rune
	for document := range 40 {
		documents = append(documents, generateText(random, 1+random.IntN(10<<random.IntN(12))))
		update.AddDocument(document, []string{"title", string(documents[document])})
	}
	for _, b := range update.blocks {
		b.Signature = b.Signature.shrink()
	}
	for range 5000 {
		document := random.IntN(len(documents))
		text := documents[document]
		start := random.IntN(len(text))
		substring := string(text[start:min(len(text), start+1+random.IntN(maxQueryLength/2))])
		query, err := ParseQuery(strings.ToUpper(substring))
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(update.blocks, func(b *block) bool {
			return slices.Contains(b.Documents, document) && passesSignature(query, b.Signature)
		}) {
			t.Fatalf("no block of document %d passes %q at offset %d", document, substring, start)
		}
	}
}

func TestAnAbsentWordPassesFewBlocks(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	update := &Update{pending: map[int]bool{}}
	update.AddDocument(1, []string{string(generateText(random, 500_000))})
	passCount, testCount := 0, 0
	for number := range 100 {
		query, _ := ParseQuery(fmt.Sprint("error", 1000+number*37))
		for _, b := range update.blocks {
			if testCount++; passesSignature(query, b.Signature) {
				passCount++
			}
		}
	}
	if passCount*100 > testCount {
		t.Errorf("%d of %d tests passed, expected at most 1%%", passCount, testCount)
	}
}

// Stored signatures are useless after a change to the hash, unless a migration rebuilds them.
func TestGramBitsMatchTheStoredFormat(t *testing.T) {
	if actual, expected := listGramBits("squad"), []uint32{0x1cf9, 0x1acc, 0x3cad, 0x3fc6, 0x1844, 0x41df}; !slices.Equal(actual, expected) {
		t.Errorf("the bits are %#v, expected %v", actual, expected)
	}
}
