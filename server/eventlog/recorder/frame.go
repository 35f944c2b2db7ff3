package recorder

import (
	"squadwatch/server/platform/redact"
	"squadwatch/shared/event"
)

// maxFrameTextBytes is the maximum JSON-encoded size of a frame's text. The remainder of 8 KB is for the other fields.
const maxFrameTextBytes = 7 << 10

// A framer redacts items' texts and answers across appends, and splits long texts between characters.
type framer struct{ redactor *redact.Redactor }

// AppendFrames implements store.Framer. It may change e.Detail, which the store has copied.
func (f framer) AppendFrames(frames []event.Event, e event.Event, redactorState string, isFinalAnswer bool) ([]event.Event, string) {
	if e.Answer != nil {
		// A rolled-back commit frames the same entry again, so e.Answer must not change.
		answer := new(*e.Answer)
		e.Answer = answer
		if !answer.Append {
			redactorState = ""
		}
		answer.Text, redactorState = f.redactor.RedactDelta(redactorState, answer.Text, isFinalAnswer)
		return appendAnswerFrames(frames, e), redactorState
	}
	d := e.Detail
	if d == nil {
		return append(frames, e), redactorState
	}
	text := d.Delta
	if d.Content != nil {
		text, redactorState = *d.Content+d.Delta, ""
	}
	if text != "" {
		// A discarded text is incomplete, and may end within a secret.
		text, redactorState = f.redactor.RedactDelta(redactorState, text, d.EndsItem() && !d.Discard)
	}

	part, remainder := splitFrame(text)
	d.Delta = part
	if d.Content != nil {
		d.Content, d.Delta = new(part), ""
	}
	if remainder == "" {
		return append(frames, e), redactorState
	}
	// The first frame begins the item and the last one ends it.
	last := event.Detail{Tool: d.Tool, Done: d.Done, Failed: d.Failed, Discard: d.Discard}
	d.Tool, d.Done, d.Failed, d.Discard = nil, false, false, false
	frames = append(frames, e)
	for e.Key = ""; remainder != ""; frames = append(frames, e) {
		var next event.Detail
		if part, remainder = splitFrame(remainder); remainder == "" {
			next = last
		}
		next.Actor, next.Category, next.StepID, next.ItemID, next.FirstSeq = d.Actor, d.Category, d.StepID, d.ItemID, d.FirstSeq
		next.Delta, e.Detail = part, &next
	}
	return frames, redactorState
}

func appendAnswerFrames(frames []event.Event, e event.Event) []event.Event {
	for remainder, isAppend := e.Answer.Text, e.Answer.Append; ; e.Key, isAppend = "", true {
		e.Answer = &event.Answer{Append: isAppend}
		e.Answer.Text, remainder = splitFrame(remainder)
		if frames = append(frames, e); remainder == "" {
			return frames
		}
	}
}

// splitFrame returns the longest prefix of text within maxFrameTextBytes, and the remainder.
func splitFrame(text string) (frame, remainder string) {
	const maxEscapeBytes = len(`\u0000`)
	if len(text)*maxEscapeBytes <= maxFrameTextBytes {
		return text, ""
	}
	size := 0
	for i := range len(text) {
		switch char := text[i]; {
		case char == '"' || char == '\\' || char == '\n':
			size += len(`\n`)
		case char < ' ':
			size += maxEscapeBytes
		default:
			size++
		}
		if size > maxFrameTextBytes {
			frame = event.TruncateEnd(text, i)
			return frame, text[len(frame):]
		}
	}
	return text, ""
}
