package llm

import "strings"

// A TextSink stores a reply's thinking and text separately, typically as two items.
type TextSink interface {
	AppendThinking(chunk string)
	AppendText(chunk string)
	// DiscardText removes all text appended so far.
	DiscardText()
}

// ApplyDeltas applies deltas to sink, in order. It ignores Arguments deltas.
func ApplyDeltas(sink TextSink, deltas ...Delta) {
	for _, delta := range deltas {
		switch delta.Kind {
		case TextWasThinking:
			sink.DiscardText()
			sink.AppendThinking(delta.Text)
		case Thinking:
			sink.AppendThinking(delta.Text)
		case Text:
			sink.AppendText(delta.Text)
		case ToolArguments:
		}
	}
}

// StripThinking returns content, which must be complete, without its <think> sections.
func StripThinking(content string) string {
	var splitter ThinkSplitter
	var text textBuffer
	ApplyDeltas(&text, append(splitter.Write(content), splitter.Flush()...)...)
	return text.String()
}

// A textBuffer is a TextSink that retains only the text.
type textBuffer struct{ strings.Builder }

func (*textBuffer) AppendThinking(string)     {}
func (b *textBuffer) AppendText(chunk string) { b.WriteString(chunk) }
func (b *textBuffer) DiscardText()            { b.Reset() }
