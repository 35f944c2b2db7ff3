package loop

import (
	"cmp"
	"context"
	"strings"

	"squadwatch/server/agent/llm"
	"squadwatch/shared/event"
)

// A turn converts the deltas of one model call to events. Each item is journaled when it opens, so that a resumed job
// can discard it.
type turn struct {
	*execution
	// ctx is cancelled on a journal error, since Listener methods cannot return errors.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// thoughtItem and textItem have an empty ID until their first non-blank delta.
	thoughtItem, textItem itemRef
	calls                 []*streamedCall
}

type streamedCall struct {
	itemRef
	toolName  string
	arguments strings.Builder
	// emittedBytes counts the bytes of arguments that have been emitted.
	emittedBytes int
	isMasked     bool
}

// concealPrefixBytes is the length of the prefix of streaming arguments that is passed to Tool.MaskArguments.
const concealPrefixBytes = 4 << 10

func newTurn(ctx context.Context, x *execution) *turn {
	t := &turn{execution: x}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	return t
}

func (t *turn) OnDelta(delta llm.Delta) {
	if delta.Kind == llm.ToolArguments {
		t.appendArguments(delta)
	} else {
		llm.ApplyDeltas(t, delta)
	}
}

func (t *turn) DiscardText() {
	if t.textItem.ID != "" {
		t.abortOnError(t.discardItems(t.ctx, []itemRef{t.textItem}))
		t.textItem = itemRef{}
	}
}

func (t *turn) AppendThinking(chunk string) {
	if t.thoughtItem.ID == "" {
		if chunk = strings.TrimLeft(chunk, " \t\r\n"); chunk == "" {
			return
		}
		t.thoughtItem = t.openItem(event.Thought, nil)
	}
	t.emitDetail(t.thoughtItem, event.Detail{Delta: chunk})
}

func (t *turn) AppendText(chunk string) {
	if t.textItem.ID == "" {
		// The continuation's item replaces that of partialAnswer, so that the answer remains one item.
		if chunk = strings.TrimLeft(t.partialAnswer+chunk, "\r\n"); strings.TrimSpace(chunk) == "" {
			return
		}
		t.closeItem(&t.thoughtItem)
		if t.partialAnswerItemID != "" {
			t.abortOnError(t.discardItems(t.ctx, []itemRef{{event.StepOutput, t.partialAnswerItemID}}))
		}
		t.textItem = t.openItem(event.StepOutput, nil)
	}
	t.closeItem(&t.thoughtItem)
	t.emitDetail(t.textItem, event.Detail{Delta: chunk})
}

func (t *turn) appendArguments(delta llm.Delta) {
	t.closeItem(&t.thoughtItem)
	name := event.TruncateEnd(delta.ToolName, event.MaxIDBytes)
	if delta.CallIndex == len(t.calls) {
		t.calls = append(t.calls, &streamedCall{itemRef: t.openItem(event.ToolCall, &event.Tool{Name: name, Status: event.ToolCalling}), toolName: name})
	}
	call := t.calls[delta.CallIndex]
	if call.toolName != name {
		call.toolName = name
		t.emitDetail(call.itemRef, event.Detail{Tool: &event.Tool{Name: name}})
	}
	isInPrefix := call.arguments.Len() < concealPrefixBytes
	call.arguments.WriteString(delta.Text)
	if isInPrefix {
		call.isMasked = t.concealArguments(delta.ToolName, call.arguments.String()) != ""
	}
	if unemitted := call.arguments.String()[call.emittedBytes:]; unemitted != "" && !call.isMasked {
		call.emittedBytes += len(unemitted)
		t.emitDetail(call.itemRef, event.Detail{Delta: unemitted})
	}
}

// concealArguments returns the text to record instead of arguments, or "".
func (t *turn) concealArguments(tool, arguments string) string {
	if conceal := t.findTool(tool).MaskArguments; conceal != nil {
		return conceal(arguments)
	}
	return ""
}

func (t *turn) OnUsage(callUsage llm.Usage) {
	usage := event.Usage{
		Actor: t.Actor, CallID: newID(), Model: callUsage.Model, CostUSD: callUsage.CostUSD,
		InputTokens: callUsage.InputTokens, CachedTokens: callUsage.CachedTokens, OutputTokens: callUsage.OutputTokens,
	}
	t.usage = append(t.usage, usage)
	t.OnEvent(event.Event{Usage: &usage})
}

func (t *turn) OnRetry(notice string) {
	t.abortOnError(t.discardItems(t.ctx, t.openItems, t.newLogEvent(notice)))
	t.thoughtItem, t.textItem, t.calls = itemRef{}, itemRef{}, nil
}

// commitReply commits reply, after which its items are not discarded on resume.
func (t *turn) commitReply(reply llm.Reply) error {
	entry := &replyEntry{Reply: reply, TextItemID: t.textItem.ID}
	t.closeItem(&t.thoughtItem)
	var events []event.Event
	if reply.Truncated && len(reply.Calls) == 0 {
		// The item stays open, so that the recorder still buffers a secret that the truncation has split.
		events = append(events, t.newLogEvent("The answer was cut off by the model's output limit, and is being continued."))
	} else {
		t.closeItem(&t.textItem)
		t.closeItem(&itemRef{event.StepOutput, t.partialAnswerItemID})
	}
	for i, call := range reply.Calls {
		streamed, input := t.calls[i], call.Arguments
		if call.Malformed {
			input = streamed.arguments.String()
		}
		entry.CallItemIDs = append(entry.CallItemIDs, streamed.ID)
		events = append(events, t.newDetailEvent(streamed.itemRef, event.Detail{
			Content: new(""), Tool: &event.Tool{Name: event.TruncateEnd(call.Name, event.MaxIDBytes), Input: cmp.Or(t.concealArguments(call.Name, input), input)},
		}))
	}
	return t.commitEntry(t.ctx, journalEntry{Reply: entry}, events...)
}

func (t *turn) openItem(category event.Category, tool *event.Tool) itemRef {
	ref := itemRef{category, newID()}
	t.abortOnError(t.commitEntry(t.ctx, journalEntry{OpenedItem: &ref}, t.newDetailEvent(ref, event.Detail{Tool: tool})))
	return ref
}

func (t *turn) closeItem(ref *itemRef) {
	if ref.ID != "" {
		t.emitDetail(*ref, event.Detail{Done: true})
		*ref = itemRef{}
	}
}

// emitDetail emits a detail, unless its item may be missing from the journal.
func (t *turn) emitDetail(ref itemRef, d event.Detail) {
	if t.ctx.Err() == nil {
		t.OnEvent(t.newDetailEvent(ref, d))
	}
}

func (t *turn) abortOnError(err error) {
	if err != nil {
		t.cancel(err)
	}
}
