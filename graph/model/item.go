package model

import (
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// ProcessItem is the GraphQL type ProcessItem.
type ProcessItem struct {
	*fold.Item
	Run *Run
}

// NewItem wraps one of the run's items. It returns nil for nil.
func (r *Run) NewItem(item *fold.Item) *ProcessItem {
	if item == nil {
		return nil
	}
	return &ProcessItem{item, r}
}

// QualifyItemKey prefixes key with the run's id, which makes it unique across runs.
func (r *Run) QualifyItemKey(key string) string { return r.ID + "/" + key }

func (i *ProcessItem) Key() string     { return i.Run.QualifyItemKey(i.Item.Key) }
func (i *ProcessItem) Title() *string  { return NullIfZero(i.Item.Title) }
func (i *ProcessItem) Member() *Member { return i.Run.FindMember(i.Item.Member) }

func (i *ProcessItem) Tool() *ToolCall {
	if i.Item.Tool == nil {
		return nil
	}
	return &ToolCall{i.Item.Tool, store.ToolCallRef{RunID: i.Run.ID, FirstSeq: i.FirstSeq, Seq: i.LastSeq, Tool: i.Item.Tool}}
}

// ToolCall is the GraphQL type ToolCall.
type ToolCall struct {
	*event.Tool
	Ref store.ToolCallRef
}

func (t *ToolCall) Input() *string  { return NullIfZero(t.Tool.Input) }
func (t *ToolCall) Output() *string { return NullIfZero(t.Tool.Output) }
