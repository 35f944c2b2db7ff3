package external

import (
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestThinkTagsAreSplitForEveryChunkSize(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"<think>思考</think>\nAnswer <b>", "思考</think>Answer <b>"} {
		for size := 1; size <= len(text); size++ {
			state := fold.New("run")
			recordEvent := func(e event.Event) {
				if err := e.Validate(); err != nil {
					t.Error(err)
				}
				e.Seq = state.Run.Seq + 1
				state.Fold(e)
			}
			joinTexts := func(category event.Category) string { return strings.Join(llmtest.ListItemTexts(state, category), "|") }
			filter, item := newThinkFilter(recordEvent), event.Detail{Actor: event.Actor{Role: "writer"}, StepID: "s", Category: event.StepOutput, ItemID: "i"}
			for remaining := text; remaining != ""; remaining = remaining[len(item.Delta):] {
				item.Delta = event.TruncateEnd(remaining, size+2)
				filter.filterEvent(event.Event{Detail: new(item)})
			}
			item.ItemID = "result"
			if output := filter.finishOutput(text, item); output != "Answer <b>" || joinTexts(event.StepOutput) != output || joinTexts(event.Thought) != "思考" {
				t.Fatalf("%q in chunks of %d bytes: answer = %q, output items = %q, thought items = %q", text, size, output, joinTexts(event.StepOutput), joinTexts(event.Thought))
			}
		}
	}
}
