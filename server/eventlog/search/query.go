package search

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
)

const (
	// maxQueryLength is the most characters that a query may have, once case-folded.
	maxQueryLength = 256
	// testedBitCount is the number of bits that SQL tests in each signature.
	testedBitCount = 24
	// With more candidate blocks than this, it is faster to test the newest runs in turn.
	maxCandidateBlocks = 1000
)

// A Query is a text to find, in any letter case.
type Query struct {
	text string
	bits []uint32
}

// ParseQuery returns the query for text, or an error if text is too long.
func ParseQuery(text string) (Query, error) {
	text = foldCase(text)
	if length := utf8.RuneCountInString(text); length > maxQueryLength {
		return Query{}, apperror.New(errorcode.Invalid, "search must be at most %d characters, and has %d", maxQueryLength, length)
	}
	return Query{text, listGramBits(text)}, nil
}

// Matches reports whether one of texts contains the query.
func (q Query) Matches(texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(foldCase(text), q.text) })
}

// buildBlockCondition returns the SQL that tests a row of search_blocks, and adds its parameters to where.
// The bits are repeated up to testedBitCount, so that all queries share one prepared statement.
func (q Query) buildBlockCondition(where *db.Conditions) string {
	if len(q.bits) == 0 {
		return "true"
	}
	// A long query's bits are sampled from all of its 4-grams, which are the first half of q.bits or more.
	stride := max(1, len(q.bits)/2/testedBitCount)
	tests := make([]string, testedBitCount)
	for i := range tests {
		tests[i] = "get_bit(signature, " + where.AddParameter(q.bits[i*stride%len(q.bits)]) + "::int % (length(signature) * 8)) = 1"
	}
	return "(signature is null or " + strings.Join(tests, " and ") + ")"
}

// AddRunCondition restricts the table runs to those that have a candidate block.
func (q Query) AddRunCondition(ctx context.Context, sql db.Querier, where *db.Conditions) error {
	var scan db.Conditions
	statement := `select run_id from search_blocks where ` + q.buildBlockCondition(&scan) + ` limit ` + scan.AddParameter(maxCandidateBlocks)
	runIDs, err := db.Collect(ctx, sql, pgx.RowTo[string], statement, scan.Args...)
	if len(runIDs) < maxCandidateBlocks {
		slices.Sort(runIDs)
		where.Add("runs.id = any(?)", slices.Compact(runIDs))
	} else {
		where.Add("(select true from search_blocks where run_id = runs.id and " + q.buildBlockCondition(where) + " limit 1)")
	}
	return err
}

// ListCandidates returns the documents of each of the run's blocks that may contain the query, newest block first.
// No document is listed twice.
func (q Query) ListCandidates(ctx context.Context, sql db.Querier, runID string) ([][]int, error) {
	var where db.Conditions
	where.Add("run_id = ?", runID)
	where.Add(q.buildBlockCondition(&where))
	blocks, err := db.Collect(ctx, sql, pgx.RowTo[[]int], `select documents from search_blocks where `+where.String()+` order by ordinal desc`, where.Args...)
	isListed := map[int]bool{}
	for i := range blocks {
		blocks[i] = slices.DeleteFunc(blocks[i], func(document int) bool {
			isDuplicate := isListed[document]
			isListed[document] = true
			return isDuplicate
		})
	}
	return slices.DeleteFunc(blocks, func(documents []int) bool { return len(documents) == 0 }), err
}
