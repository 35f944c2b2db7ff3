// Package search is a substring index of runs' text. It stores no text: a run's documents
// are grouped in blocks, and each block has a signature that rules out most queries.
// The caller reads the documents of the remaining blocks, and checks them with Query.Matches.
//
// A document is an item, identified by its first seq, or the run itself.
package search

import (
	"context"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/db"
)

// RunDocument identifies the texts of a run that belong to no item.
const RunDocument = 0

const (
	// These bound the work of checking one block whose signature is not full.
	maxBlockBytes     = 64 << 10
	maxBlockDocuments = 256
	// chunkBytes is how much text is added between checks of whether a block is full.
	chunkBytes = 2 << 10
	// overlapBytes of a text are repeated in its next block, so that one block has all n-grams of any match.
	overlapBytes = maxQueryLength * utf8.UTFMax
	// pendingOrdinal is the block of documents that are still growing. It has no signature, so it passes every query.
	pendingOrdinal = -1
)

// A block is a row of search_blocks.
type block struct {
	Ordinal   int
	Documents []int
	TextBytes int
	Signature signature
}

func (b *block) isFull() bool {
	return len(b.Signature) < fullSignatureBytes || b.TextBytes >= maxBlockBytes || len(b.Documents) >= maxBlockDocuments || b.Signature.isFull()
}

// An Update is one transaction's changes to a run's index. The caller must exclude other updates of the run.
type Update struct {
	runID string
	// blocks are the last stored block, if any, and those after it.
	blocks []*block
	// firstChanged is the index in blocks from which they differ from the stored rows.
	firstChanged int

	pending           map[int]bool
	hasPendingChanged bool
}

// StartUpdate reads the blocks of the run that an update can change.
func StartUpdate(ctx context.Context, sql db.Querier, runID string) (*Update, error) {
	stored, err := db.Collect(ctx, sql, pgx.RowToAddrOfStructByPos[block], `
		(select ordinal, documents, text_bytes, signature from search_blocks where run_id = $1 and ordinal = $2) union all
		(select ordinal, documents, text_bytes, signature from search_blocks where run_id = $1 and ordinal > $2 order by ordinal desc limit 1)`,
		runID, pendingOrdinal)
	update := &Update{runID: runID, pending: map[int]bool{}}
	for _, b := range stored {
		if b.Ordinal != pendingOrdinal {
			update.blocks, update.firstChanged = []*block{b}, 1
			continue
		}
		for _, document := range b.Documents {
			update.pending[document] = true
		}
	}
	return update, err
}

// MarkPending makes document a candidate for every query until it is added.
func (u *Update) MarkPending(document int) {
	u.hasPendingChanged = u.hasPendingChanged || !u.pending[document]
	u.pending[document] = true
}

// ListPending returns the pending documents in ascending order.
func (u *Update) ListPending() []int { return slices.Sorted(maps.Keys(u.pending)) }

// AddDocument indexes the complete texts of document. Its earlier texts stay in
// their signatures, where they only add candidates.
func (u *Update) AddDocument(document int, texts []string) {
	u.hasPendingChanged = u.hasPendingChanged || u.pending[document]
	delete(u.pending, document)
	var current *block
	for _, text := range texts {
		text = foldCase(text)
		for start := 0; start < len(text); start += chunkBytes {
			from := max(0, start-3) // A 4-gram can span two chunks.
			if current == nil || start > 0 && current.isFull() {
				current, from = u.addToLastBlock(document), max(0, start-overlapBytes)
			}
			chunk := text[from:min(start+chunkBytes, len(text))]
			current.Signature.addText(chunk)
			current.TextBytes += len(chunk)
		}
	}
}

// addToLastBlock adds document to the last block, or to a new one if that is full.
func (u *Update) addToLastBlock(document int) *block {
	if count := len(u.blocks); count == 0 || u.blocks[count-1].isFull() {
		next := &block{Signature: make(signature, fullSignatureBytes)}
		if count > 0 {
			next.Ordinal = u.blocks[count-1].Ordinal + 1
		}
		u.blocks = append(u.blocks, next)
	}
	u.firstChanged = min(u.firstChanged, len(u.blocks)-1)
	last := u.blocks[len(u.blocks)-1]
	last.Documents = append(last.Documents, document)
	return last
}

// QueueWrites stores the update. With isIdle, no further documents are expected, so the last signature is shrunk too.
func (u *Update) QueueWrites(batch *pgx.Batch, isIdle bool) {
	if isIdle {
		u.firstChanged = 0
	}
	for i := u.firstChanged; i < len(u.blocks); i++ {
		b := u.blocks[i]
		if isIdle || i < len(u.blocks)-1 {
			b.Signature = b.Signature.shrink()
		}
		u.queueBlock(batch, b)
	}
	switch {
	case u.hasPendingChanged && len(u.pending) > 0:
		u.queueBlock(batch, &block{Ordinal: pendingOrdinal, Documents: u.ListPending()})
	case u.hasPendingChanged:
		batch.Queue(`delete from search_blocks where run_id = $1 and ordinal = $2`, u.runID, pendingOrdinal)
	}
}

func (u *Update) queueBlock(batch *pgx.Batch, b *block) {
	batch.Queue(`insert into search_blocks (run_id, ordinal, documents, text_bytes, signature) values ($1, $2, $3, $4, $5)
		on conflict (run_id, ordinal) do update
		set documents = excluded.documents, text_bytes = excluded.text_bytes, signature = excluded.signature`,
		u.runID, b.Ordinal, b.Documents, b.TextBytes, []byte(b.Signature))
}

// QueueDelete removes the run's index.
func QueueDelete(batch *pgx.Batch, runID string) {
	batch.Queue(`delete from search_blocks where run_id = $1`, runID)
}
