package store

import (
	"context"
	"slices"

	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// ListToolCalls returns a run's successful calls of the named tools, ordered by first seq, with untruncated input and
// output. It checks no scope.
func (s *Store) ListToolCalls(ctx context.Context, runID string, names ...string) ([]*fold.Item, error) {
	run, err := s.GetRun(ctx, Unrestricted, runID)
	if err != nil {
		return nil, err
	}
	var calls []*fold.Item
	for page := (pagination.Page{First: pagination.MaxSize}); ; {
		items, err := s.ListItems(ctx, Unrestricted, run.Run, ItemFilter{Categories: []event.Category{event.ToolCall}}, page)
		if err != nil {
			return nil, err
		}
		for _, item := range items.Nodes {
			if item.Tool == nil || item.Tool.Status != event.ToolSucceeded || !slices.Contains(names, item.Tool.Name) {
				continue
			}
			expanded, err := expandToolTexts(ctx, s.pool, runID, item)
			if err != nil {
				return nil, err
			}
			calls = append(calls, expanded)
		}
		if !items.HasNextPage {
			return calls, nil
		}
		page.After = items.EndCursor
	}
}

// expandToolTexts returns a copy of item with untruncated tool input and output.
func expandToolTexts(ctx context.Context, sql db.Querier, runID string, item *fold.Item) (_ *fold.Item, err error) {
	expanded, tool := *item, *item.Tool
	expanded.Tool = &tool
	ref := ToolCallRef{RunID: runID, FirstSeq: item.FirstSeq, Seq: item.LastSeq, Tool: item.Tool}
	if tool.Input, err = readFullToolText(ctx, sql, ref, ToolInput); err == nil {
		tool.Output, err = readFullToolText(ctx, sql, ref, ToolOutput)
	}
	return &expanded, err
}
