package llm

import "strings"

const (
	openTag  = "<think>"
	closeTag = "</think>"
)

type splitState int

const (
	// stateBeforeText means that only whitespace has been read, so an opening tag is recognized.
	stateBeforeText splitState = iota
	stateThinking
	// stateAmbiguousText is text that a closing tag would reclassify as thinking, since a chat template can supply the
	// opening tag.
	stateAmbiguousText
	stateText
)

// A ThinkSplitter separates thinking in <think> tags from the surrounding text in a stream. It buffers only a possible
// tag prefix. The zero value is ready to use.
type ThinkSplitter struct {
	state  splitState
	buffer string
	// hasThinking is true once thinking has been read, in tags or in a reasoning field.
	hasThinking   bool
	hasTags       bool
	ambiguousText strings.Builder
	deltas        []Delta
}

// Write consumes chunk and returns the resulting Thinking, Text and TextWasThinking deltas.
func (s *ThinkSplitter) Write(chunk string) []Delta {
	s.buffer += chunk
	s.deltas = nil
	for s.buffer != "" && s.consumeBuffer() {
	}
	return s.deltas
}

// Flush returns the buffered text at the end of the stream.
func (s *ThinkSplitter) Flush() []Delta {
	s.deltas = nil
	if s.state == stateThinking {
		s.emitPrefix(Thinking, len(s.buffer))
	} else {
		s.emitPrefix(Text, len(s.buffer))
	}
	return s.deltas
}

// consumeBuffer consumes a prefix of buffer, and reports whether it must be called again.
func (s *ThinkSplitter) consumeBuffer() bool {
	switch {
	case s.state == stateBeforeText:
		return s.consumeBeforeText()
	case s.state == stateThinking:
		thinking, suffix, closed := strings.Cut(s.buffer, closeTag)
		if !closed {
			thinking = s.buffer[:findPartialTag(s.buffer, closeTag)]
		}
		s.emitPrefix(Thinking, len(strings.TrimRight(thinking, "\r\n")))
		if closed {
			s.buffer, s.state = suffix, stateBeforeText
		}
		return closed
	case s.state == stateAmbiguousText && !s.hasThinking:
		return s.consumeAmbiguousText()
	default:
		s.emitPrefix(Text, len(s.buffer))
		return false
	}
}

func (s *ThinkSplitter) consumeBeforeText() bool {
	trimmed := strings.TrimLeft(s.buffer, " \t\r\n")
	if s.hasTags {
		s.buffer = trimmed
	}
	switch {
	case strings.HasPrefix(trimmed, openTag):
		s.buffer, s.state, s.hasThinking, s.hasTags = trimmed[len(openTag):], stateThinking, true, true
	case strings.HasPrefix(trimmed, closeTag):
		s.buffer, s.hasThinking, s.hasTags = trimmed[len(closeTag):], true, true
	case strings.HasPrefix(openTag, trimmed) || strings.HasPrefix(closeTag, trimmed):
		return false
	default:
		s.state = stateAmbiguousText
	}
	return true
}

func (s *ThinkSplitter) consumeAmbiguousText() bool {
	text, suffix, closed := strings.Cut(s.buffer, closeTag)
	if !closed {
		text = s.buffer[:findPartialTag(s.buffer, closeTag)]
		s.ambiguousText.WriteString(text)
		s.emitPrefix(Text, len(text))
		return false
	}
	before := s.ambiguousText.String() + text
	// A closing tag after a quoted opening tag, or inside Markdown code, is literal text.
	if strings.Contains(before, openTag) || strings.Count(before, "`")%2 == 1 {
		s.state = stateText
		return true
	}
	s.deltas = append(s.deltas, Delta{Kind: TextWasThinking, Text: strings.TrimSpace(before)})
	s.buffer, s.state, s.hasThinking, s.hasTags = suffix, stateBeforeText, true, true
	return true
}

func (s *ThinkSplitter) emitPrefix(kind DeltaKind, length int) {
	if length > 0 {
		s.deltas = append(s.deltas, Delta{Kind: kind, Text: s.buffer[:length]})
		s.buffer = s.buffer[length:]
	}
}

// findPartialTag returns the offset of a prefix of tag that ends text, or len(text).
func findPartialTag(text, tag string) int {
	if index := strings.LastIndexByte(text, '<'); index >= 0 && strings.HasPrefix(tag, text[index:]) {
		return index
	}
	return len(text)
}
