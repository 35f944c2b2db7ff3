package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// corpus is made-up words with English's letter frequencies, used as unevenly as
// a language's, so that it compresses and indexes about as prose does.
var corpus = func() string {
	const letters = "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvk"
	random := rand.New(rand.NewPCG(1, 1))
	words := make([][]byte, 20_000)
	for i := range words {
		for range 2 + random.IntN(7) {
			words[i] = append(words[i], letters[random.IntN(len(letters))])
		}
	}
	var text strings.Builder
	for rank := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1)); text.Len() < 4<<20; {
		text.Write(words[rank.Uint64()])
		text.WriteByte(' ')
	}
	return text.String()
}()

// getSampleText returns the nth piece of the corpus with that size. It needs no escaping in JSON.
func getSampleText(n, size int) string {
	start := n * size % (len(corpus) - size)
	return corpus[start : start+size]
}

// deltaSize is about what a model writes in one frame.
const deltaSize = 40

// encodeDelta encodes an event that adds text to an item.
func encodeDelta(category, role string, item int, text string, done bool) []byte {
	end := ""
	if done {
		end = `,"done":true`
	}
	return fmt.Appendf(nil, `{"detail":{"category":"%s","role":"%s","stepId":"work","itemId":"i%d","delta":"%s"%s}}`, category, role, item, text, end)
}

func encodeThought(item int, text string, done bool) []byte {
	return encodeDelta("AGENT_THOUGHT", "writer", item, text, done)
}
