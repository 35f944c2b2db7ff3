package loop

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

const (
	// stubSize is the number of bytes retained from an old tool result or argument.
	stubSize      = 200
	resultElision = "\n[… shortened to fit the context; repeat the call if you need the rest …]\n"
	// argumentElision is worded so that the model neither repeats a write nor copies the stub into a file.
	argumentElision = "\n[… left out here to fit the context; the tool was given the whole text …]\n"
	// minTruncatableSize is the size above which truncation reduces a text's length.
	minTruncatableSize = stubSize + max(len(resultElision), len(argumentElision))
)

// planTruncation returns new sizes by history index, for a history that exceeds the context window. The oldest tool
// results and arguments become stubs until their total size has halved. Results not yet sent to the model are
// truncated last, and only by half. The map is empty if nothing can be truncated.
func planTruncation(history []llm.Message) map[int]int {
	excessBytes, lastReplyIndex := 0, 0
	for index, m := range history {
		excessBytes += countRemovableBytes(m) / 2
		if m.Role == llm.Assistant {
			lastReplyIndex = index
		}
	}
	sizes := map[int]int{}
	for index, m := range history {
		if excessBytes <= 0 || index == lastReplyIndex+1 && len(sizes) > 0 {
			break
		}
		switch removableBytes := countRemovableBytes(m); {
		case removableBytes == 0:
		case index > lastReplyIndex:
			sizes[index] = max(stubSize, len(m.Text)/2)
			excessBytes -= len(m.Text) - sizes[index]
		default:
			sizes[index] = stubSize
			excessBytes -= removableBytes
		}
	}
	return sizes
}

// countRemovableBytes returns the number of bytes that truncating m to stubs would remove.
func countRemovableBytes(m llm.Message) (removableBytes int) {
	addRemovable := func(text string) {
		if len(text) > minTruncatableSize {
			removableBytes += len(text) - stubSize
		}
	}
	if m.Role == llm.ToolResult {
		addRemovable(m.Text)
	}
	for _, call := range m.Calls {
		for _, value := range gjson.Parse(call.Arguments).Map() {
			addRemovable(value.String())
		}
	}
	return removableBytes
}

func truncateMessage(m llm.Message, size int) llm.Message {
	if m.Role == llm.ToolResult {
		m.Text = truncateMiddle(m.Text, size, resultElision)
	}
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		arguments := map[string]any{}
		for name, value := range gjson.Parse(call.Arguments).Map() {
			if arguments[name] = jsontext.Value(value.Raw); len(value.String()) > minTruncatableSize {
				arguments[name] = truncateMiddle(value.String(), size, argumentElision)
			}
		}
		truncated, _ := json.Marshal(arguments, jsonutil.Lenient) // Strings, and JSON that has been parsed, always marshal.
		m.Calls[i].Arguments = string(truncated)
	}
	return m
}

func truncateMiddle(text string, size int, elision string) string {
	return event.TruncateEnd(text, size/2) + elision + event.TruncateStart(text, size/2)
}
