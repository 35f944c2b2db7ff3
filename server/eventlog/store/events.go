package store

import (
	"context"
	"errors"
	"math"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// A SeqRange is the events of a run whose seqs are in (AfterSeq, LastSeq].
type SeqRange struct {
	RunID             string
	AfterSeq, LastSeq int
}

// ReadEvents returns up to limit of a run's events that follow afterSeq. It checks no scope.
func (l *Log) ReadEvents(ctx context.Context, runID string, afterSeq, limit int) ([]event.Event, error) {
	afterSeq = min(afterSeq, math.MaxInt32)
	eventsByRange, err := readRanges(ctx, l.pool, SeqRange{runID, afterSeq, min(afterSeq+limit, math.MaxInt32)})
	return eventsByRange[0], err
}

// readRanges returns each range's events, in one query or, if all are empty, none.
func readRanges(ctx context.Context, sql db.Querier, ranges ...SeqRange) ([][]event.Event, error) {
	eventsByRange := make([][]event.Event, len(ranges))
	var runs []string
	var indexes, afterSeqs, lastSeqs []int
	for i, seqRange := range ranges {
		if seqRange.AfterSeq < seqRange.LastSeq {
			indexes, runs = append(indexes, i), append(runs, seqRange.RunID)
			afterSeqs, lastSeqs = append(afterSeqs, seqRange.AfterSeq), append(lastSeqs, seqRange.LastSeq)
		}
	}
	if len(runs) == 0 {
		return eventsByRange, nil
	}
	rows, err := sql.Query(ctx, `select i, first_seq, events, compressed_events
		from unnest($1::int[], $2::text[], $3::int[], $4::int[]) as span (i, run, after, up_to), lateral (
			select first_seq, events, compressed_events from log where run_id = run and last_seq > after and last_seq <= coalesce(
				(select min(last_seq) from log where run_id = run and last_seq >= up_to), up_to)
			order by last_seq) as part`, indexes, runs, afterSeqs, lastSeqs)
	if err != nil {
		return eventsByRange, err
	}
	var i, firstSeq int
	var plain, compressed []byte
	_, err = pgx.ForEachRow(rows, []any{&i, &firstSeq, &plain, &compressed}, func() error {
		lines, err := decompressIfSet(plain, compressed)
		if err == nil {
			eventsByRange[i], err = decodeEvents(eventsByRange[i], lines, firstSeq, ranges[i].AfterSeq, ranges[i].LastSeq)
		}
		return err
	})
	return eventsByRange, err
}

// A ToolField is one of a tool call's two texts.
type ToolField string

// The texts of a tool call.
const (
	ToolInput  ToolField = "input"
	ToolOutput ToolField = "output"
)

// A ToolCallRef identifies one version of a tool call.
type ToolCallRef struct {
	RunID string
	// FirstSeq is the item's first seq. Seq is the event's, or the item's last.
	FirstSeq, Seq int
	Tool          *event.Tool
}

// ReadFullToolText returns call's input or output without truncation. It checks no scope.
func (l *Log) ReadFullToolText(ctx context.Context, call ToolCallRef, field ToolField) (string, error) {
	return readFullToolText(ctx, l.pool, call, field)
}

func readFullToolText(ctx context.Context, sql db.Querier, call ToolCallRef, field ToolField) (string, error) {
	text, size := call.Tool.Input, call.Tool.InputBytes
	if field == ToolOutput {
		text, size = call.Tool.Output, call.Tool.OutputBytes
	}
	if size <= event.MaxInlineToolTextBytes {
		return text, nil
	}
	var body, compressed []byte
	err := sql.QueryRow(ctx, `select body, compressed_body from tool_texts
		where run_id = $1 and first_seq = $2 and field = $3 and seq <= $4 order by seq desc limit 1`,
		call.RunID, call.FirstSeq, field, call.Seq).Scan(&body, &compressed)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", apperror.New(errorcode.NotFound, "the run has been deleted")
	}
	if err == nil {
		body, err = decompressIfSet(body, compressed)
	}
	return string(body), err
}
