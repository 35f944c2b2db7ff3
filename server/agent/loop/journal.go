package loop

import (
	"slices"
	"strings"

	"squadwatch/server/agent/llm"
	"squadwatch/shared/event"
)

// A journalEntry is one stored change to a jobState.
type journalEntry struct {
	// OpenedItem is an item of the model call in progress, and DiscardedItemIDs lists such items to discard.
	OpenedItem       *itemRef    `json:"opened,omitzero"`
	DiscardedItemIDs []string    `json:"discarded,omitempty"`
	Reply            *replyEntry `json:"replied,omitzero"`
	// StartedCallItemID is the item ID of a tool call that is about to run.
	StartedCallItemID string      `json:"intent,omitempty"`
	CallResult        *callResult `json:"returned,omitzero"`
	SteeringMessages  []string    `json:"steered,omitempty"`
	// TruncationSizes maps a history index to the new size of that tool result, or of each argument of that reply's calls.
	TruncationSizes map[int]int `json:"shortened,omitempty"`
}

type itemRef struct {
	Category event.Category `json:"category"`
	ID       string         `json:"id"`
}

type replyEntry struct {
	Reply llm.Reply `json:"reply"`
	// TextItemID is the item of the reply's text, and CallItemIDs has the item of each call.
	TextItemID  string   `json:"textItem,omitempty"`
	CallItemIDs []string `json:"callItems,omitempty"`
}

type callResult struct {
	ItemID  string `json:"item"`
	Text    string `json:"text"`
	IsFinal bool   `json:"final,omitzero"`
}

type pendingCall struct {
	llm.Call
	itemID  string
	started bool
	result  *callResult
}

const continuationPrompt = "Your answer was cut off by the output limit. Continue exactly where it stopped, with no introduction and without repeating anything."

// jobState is a job's state. Only entries change it, so replaying a journal restores it.
type jobState struct {
	history []llm.Message
	// openItems holds the items of a model call that has not replied.
	openItems []itemRef
	// pendingCalls holds the last reply's calls, until each has a result.
	pendingCalls  []*pendingCall
	steeringCount int
	// partialAnswer is the accumulated text of a truncated answer, and partialAnswerItemID is its item.
	partialAnswer, partialAnswerItemID string
	// output is non-nil if the job is complete.
	output *string
}

func (s *jobState) applyEntry(e journalEntry) {
	s.openItems = slices.DeleteFunc(s.openItems, func(ref itemRef) bool { return slices.Contains(e.DiscardedItemIDs, ref.ID) })
	if slices.Contains(e.DiscardedItemIDs, s.partialAnswerItemID) {
		s.partialAnswerItemID = ""
	}
	switch {
	case e.OpenedItem != nil:
		s.openItems = append(s.openItems, *e.OpenedItem)
	case e.Reply != nil:
		s.applyReply(e.Reply)
	case e.StartedCallItemID != "":
		s.findPendingCall(e.StartedCallItemID).started = true
	case e.CallResult != nil:
		s.findPendingCall(e.CallResult.ItemID).result = e.CallResult
		s.closeTurn()
	case e.SteeringMessages != nil:
		s.history = append(s.history, llm.Message{Role: llm.User, Text: strings.Join(e.SteeringMessages, "\n\n")})
		s.steeringCount += len(e.SteeringMessages)
		s.output = nil
	case e.TruncationSizes != nil:
		for index, size := range e.TruncationSizes {
			s.history[index] = truncateMessage(s.history[index], size)
		}
	}
}

func (s *jobState) applyReply(r *replyEntry) {
	text := strings.TrimLeft(s.partialAnswer+r.Reply.Text, "\r\n")
	if r.Reply.Text == "" && len(r.Reply.Calls) == 0 {
		s.history = s.history[:len(s.history)-1] // Remove continuationPrompt: the continuation is empty, and providers reject an empty message.
	} else {
		s.history = append(s.history, r.Reply.Message)
	}
	s.openItems, s.partialAnswer, s.partialAnswerItemID = nil, "", ""
	for i, call := range r.Reply.Calls {
		s.pendingCalls = append(s.pendingCalls, &pendingCall{Call: call, itemID: r.CallItemIDs[i]})
	}
	switch {
	case len(s.pendingCalls) > 0:
	case r.Reply.Truncated:
		s.partialAnswer, s.partialAnswerItemID = text, r.TextItemID
		s.history = append(s.history, llm.Message{Role: llm.User, Text: continuationPrompt})
	default:
		s.output = &text
	}
}

func (s *jobState) findPendingCall(itemID string) *pendingCall {
	return s.pendingCalls[slices.IndexFunc(s.pendingCalls, func(call *pendingCall) bool { return call.itemID == itemID })]
}

// closeTurn appends the results to history in call order, if every pending call has one.
func (s *jobState) closeTurn() {
	if slices.ContainsFunc(s.pendingCalls, func(call *pendingCall) bool { return call.result == nil }) {
		return
	}
	for _, call := range s.pendingCalls {
		s.history = append(s.history, llm.Message{Role: llm.ToolResult, CallID: call.ID, Text: call.result.Text})
		if call.result.IsFinal {
			s.output = &call.result.Text
		}
	}
	s.pendingCalls = nil
}
