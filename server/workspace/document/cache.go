package document

import (
	"crypto/sha256"

	lru "github.com/hashicorp/golang-lru/v2"
)

// The limits of the LRU cache of converted documents. Members read one document repeatedly, a few pages per call.
const (
	maxCachedDocuments = 1024
	maxCachedBytes     = 64 << 20
)

var documentCache, _ = lru.New[[sha256.Size]byte, *Document](maxCachedDocuments) // It fails only for a size below 1.

func readWithCache(data []byte, read func() (*Document, error)) (*Document, error) {
	key := sha256.Sum256(data)
	if doc, ok := documentCache.Get(key); ok {
		return doc, nil
	}
	doc, err := read()
	if err != nil {
		return nil, err
	}
	documentCache.Add(key, doc)
	size := 0
	for _, cached := range documentCache.Values() {
		size += len(cached.Text)
	}
	for size > maxCachedBytes {
		_, oldest, ok := documentCache.RemoveOldest()
		if !ok {
			break
		}
		size -= len(oldest.Text)
	}
	return doc, nil
}
