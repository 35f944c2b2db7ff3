// Package pagination holds the request and result types of paged lists.
package pagination

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// MaxSize is the most that one page of a list may hold.
const MaxSize = 500

// A Page asks for part of a list.
type Page struct {
	First int
	// After is the EndCursor of the page before.
	After string
}

// A List is one page of results.
type List[T any] struct {
	Nodes       []T
	HasNextPage bool
	EndCursor   string
}

// NewList makes a page from up to page.First+1 rows; the last of those only shows that more follow.
func NewList[T any](rows []T, page Page, cursor func(T) string) List[T] {
	list := List[T]{Nodes: rows[:min(len(rows), page.First)], HasNextPage: len(rows) > page.First}
	if len(list.Nodes) > 0 {
		list.EndCursor = cursor(list.Nodes[len(list.Nodes)-1])
	}
	return list
}

var ErrInvalidCursor = apperror.New(errorcode.Invalid, "after is not a cursor of this list; pass the endCursor of the page before")

// EncodeTimeCursor marks a row in a list that is ordered by a time and an id.
func EncodeTimeCursor(at time.Time, id string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(at.UnixMicro(), 10) + " " + id))
}

// DecodeTimeCursor parses a result of EncodeTimeCursor. Its error is ErrInvalidCursor.
func DecodeTimeCursor(cursor string) (timestamp time.Time, id string, err error) {
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	digits, id, _ := strings.Cut(string(decoded), " ")
	microseconds, err := strconv.ParseInt(digits, 10, 64)
	timestamp = time.UnixMicro(microseconds)
	if decodeErr != nil || err != nil || timestamp.Year() < 0 { // Postgres can represent every later time.
		return time.Time{}, "", ErrInvalidCursor
	}
	return timestamp, id, nil
}
