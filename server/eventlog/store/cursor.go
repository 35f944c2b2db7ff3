package store

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// A Cursor is a position in the log of all runs. The zero value is before everything.
type Cursor struct {
	Position   int64
	generation int64
}

const cursorBase = 36

func (c Cursor) String() string {
	return strconv.FormatInt(c.Position, cursorBase) + "." + strconv.FormatInt(c.generation, cursorBase)
}

// ParseCursor reads what Cursor.String wrote.
func ParseCursor(text string) (Cursor, error) {
	positionText, generationText, _ := strings.Cut(text, ".")
	position, positionErr := strconv.ParseUint(positionText, cursorBase, 63)
	generation, generationErr := strconv.ParseUint(generationText, cursorBase, 63)
	if positionErr != nil || generationErr != nil {
		return Cursor{}, apperror.New(errorcode.Invalid, `invalid argument "after": %.40q is not a cursor; expected the "cursor" field of a subscription message`, text)
	}
	return Cursor{Position: int64(position), generation: int64(generation)}, nil
}

func (l *Log) startGeneration(ctx context.Context) error {
	_, err := l.pool.Exec(ctx, `with ending as (select generation, position from log_head for update),
			ended as (insert into log_generations select * from ending)
		update log_head set generation = $1 from ending`, 1+rand.Int64N(1<<48))
	return err
}

// IsCursorValid reports whether c is in this database's log, as opposed to a part that a restore has discarded.
func (l *Log) IsCursorValid(ctx context.Context, c Cursor) (isValid bool, err error) {
	err = l.pool.QueryRow(ctx, `select exists (select from log_head where generation = $1 and position >= $2)
		or exists (select from log_generations where generation = $1 and last_position >= $2)`, c.generation, c.Position).Scan(&isValid)
	return isValid, err
}

// GetHead returns the cursor of the log's end.
func (l *Log) GetHead(ctx context.Context) (c Cursor, err error) {
	err = l.pool.QueryRow(ctx, `select position, generation from log_head`).Scan(&c.Position, &c.generation)
	return c, err
}
