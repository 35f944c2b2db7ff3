// Package db connects to Postgres, builds queries and classifies their errors. It owns no table.
package db

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"squadwatch/server/platform/pagination"
)

// Querier is a pool or a transaction.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// Conditions builds a where clause whose values are all parameters.
type Conditions struct {
	terms []string
	Args  []any
}

// AddParameter adds a parameter and returns its placeholder.
func (c *Conditions) AddParameter(value any) string {
	c.Args = append(c.Args, value)
	return "$" + strconv.Itoa(len(c.Args))
}

// Add appends a term in which each ? stands for the next value.
func (c *Conditions) Add(term string, values ...any) {
	for _, value := range values {
		term = strings.Replace(term, "?", c.AddParameter(value), 1)
	}
	c.terms = append(c.terms, term)
}

// AddEqual requires column to have the value, unless that is empty.
func (c *Conditions) AddEqual(column, value string) {
	if value != "" {
		c.Add(column+" = ?", SanitizeText(value))
	}
}

func (c *Conditions) String() string {
	return strings.Join(append([]string{"true"}, c.terms...), " and ")
}

// Collect runs a query and scans each row.
func Collect[T any](ctx context.Context, querier Querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := querier.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// AddOlderThan requires columns, a time and an id, to sort before cursor, unless cursor is empty.
func (c *Conditions) AddOlderThan(columns, cursor string) error {
	if cursor == "" {
		return nil
	}
	timestamp, id, err := pagination.DecodeTimeCursor(cursor)
	if err == nil {
		c.Add("("+columns+") < (?, ?)", timestamp, SanitizeText(id))
	}
	return err
}

// SanitizeText returns text as a text column can hold it.
func SanitizeText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// BuildRetryTimeSQL returns the SQL for an exponential backoff of 2 to 256 seconds, given the column that counts earlier failures.
func BuildRetryTimeSQL(failureCount string) string {
	return `clock_timestamp() + interval '2 seconds' * 2 ^ least(` + failureCount + `, 7)`
}

// Clone returns a copy that can be extended independently of c.
func (c *Conditions) Clone() Conditions {
	return Conditions{slices.Clone(c.terms), slices.Clone(c.Args)}
}
