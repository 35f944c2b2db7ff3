package external

import (
	"fmt"

	"squadwatch/server/agent/llm"
	"squadwatch/shared/event"
)

// A thinkFilter forwards events, and converts <think> text in step outputs to thought items.
type thinkFilter struct {
	emit       func(event.Event)
	itemsByKey map[string]*splitItem
	// hasOutput is the set of IDs of the members for which output text has been emitted.
	hasOutput map[string]bool
}

// A splitItem is the llm.TextSink that splits a step output item into a thought item and an output item.
type splitItem struct {
	filter   *thinkFilter
	source   event.Detail
	splitter llm.ThinkSplitter
	// revision counts discards. A discarded item's ID cannot be reused, so the ID includes revision.
	revision          int
	startedCategories map[event.Category]bool
}

func newThinkFilter(emit func(event.Event)) *thinkFilter {
	return &thinkFilter{emit: emit, itemsByKey: map[string]*splitItem{}, hasOutput: map[string]bool{}}
}

func (f *thinkFilter) filterEvent(e event.Event) {
	d := e.Detail
	if d == nil || d.Category != event.StepOutput {
		f.emit(e)
		return
	}
	item := f.itemsByKey[d.ItemKey()]
	if item == nil {
		item = &splitItem{filter: f, source: *d, startedCategories: map[event.Category]bool{}}
		f.itemsByKey[d.ItemKey()] = item
	}
	if d.Discard || d.Content != nil {
		item.DiscardText()
		item.splitter = llm.ThinkSplitter{}
	}
	if d.Discard {
		return
	}
	if d.Content != nil {
		llm.ApplyDeltas(item, item.splitter.Write(*d.Content)...)
	}
	llm.ApplyDeltas(item, item.splitter.Write(d.Delta)...)
	if d.EndsItem() {
		llm.ApplyDeltas(item, item.splitter.Flush()...)
		item.updateItems(event.Detail{Done: true, Failed: d.Failed})
	}
}

// flush emits the text buffered in all splitters.
func (f *thinkFilter) flush() {
	for _, item := range f.itemsByKey {
		llm.ApplyDeltas(item, item.splitter.Flush()...)
	}
}

// finishOutput returns answer without its thinking. If the member has emitted no output, it emits answer as item.
func (f *thinkFilter) finishOutput(answer string, item event.Detail) string {
	if f.flush(); !f.hasOutput[item.MemberID()] {
		item.Delta, item.Done = answer, true
		f.filterEvent(event.Event{Detail: &item})
	}
	return llm.StripThinking(answer)
}

func (item *splitItem) AppendThinking(chunk string) { item.appendDelta(event.Thought, chunk) }

func (item *splitItem) AppendText(chunk string) {
	item.filter.hasOutput[item.source.MemberID()] = true
	if item.startedCategories[event.Thought] && !item.startedCategories[event.StepOutput] {
		item.emitDetail(event.Thought, event.Detail{Done: true})
	}
	item.appendDelta(event.StepOutput, chunk)
}

// DiscardText also discards the thought item, since both items derive from the source item's text.
func (item *splitItem) DiscardText() {
	if len(item.startedCategories) > 0 {
		item.updateItems(event.Detail{Discard: true})
		clear(item.startedCategories)
		item.revision++
	}
}

func (item *splitItem) appendDelta(category event.Category, chunk string) {
	item.startedCategories[category] = true
	item.emitDetail(category, event.Detail{Title: item.source.Title, Delta: chunk})
}

// updateItems emits d for the thought item and the output item, if they have started.
func (item *splitItem) updateItems(d event.Detail) {
	for _, category := range []event.Category{event.Thought, event.StepOutput} {
		if item.startedCategories[category] {
			item.emitDetail(category, d)
		}
	}
}

func (item *splitItem) emitDetail(category event.Category, d event.Detail) {
	d.Actor, d.StepID, d.Category = item.source.Actor, item.source.StepID, category
	d.ItemID = fmt.Sprintf("%s~%d", item.source.ItemID, item.revision)
	item.filter.emit(event.Event{Detail: &d})
}
