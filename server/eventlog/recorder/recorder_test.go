package recorder_test

import (
	"encoding/json/v2"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

var newDelta = eventlogtest.NewDelta

func readLogText(t *testing.T, log *eventlogtest.Log, run string) string {
	t.Helper()
	return string(eventlogtest.Must(json.Marshal(log.ReadEvents(run), jsonutil.Lenient))(t))
}

func TestLongTextsAreSplitIntoBoundedFrames(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, text := log.OpenRun(), strings.Repeat("抹茶🍵\x00\"a", 80_000)
	longDelta := newDelta("long", text)
	longDelta.Key, longDelta.Detail.Done = "k", true
	last := log.Append(run, longDelta, event.Event{Answer: &event.Answer{Text: text}})
	if retrySeq := log.Append(run, longDelta); retrySeq != last {
		t.Errorf("a retry changed the last seq from %d to %d", last, retrySeq)
	}
	state := fold.New(run)
	for _, e := range log.ReadEvents(run) {
		if frame := eventlogtest.Must(json.Marshal(e, jsonutil.Lenient))(t); len(frame) > 8<<10 || e.Detail != nil && !utf8.ValidString(e.Detail.Delta) {
			t.Fatalf("frame %d has %d bytes, or invalid UTF-8", e.Seq, len(frame))
		}
		for _, change := range state.Fold(e) {
			if done := change.Item.Status == fold.ItemDone; done != (change.Item.Text == text) {
				t.Fatalf("at frame %d the item is %s with %d of %d bytes", e.Seq, change.Item.Status, len(change.Item.Text), len(text))
			}
		}
	}
	if state.Items()[0].Text != text || state.Run.Output != text {
		t.Error("the concatenated frames differ from the appended text")
	}
}

func TestContentLongerThanAFrameIsStoredIntact(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, e := log.OpenRun(), newDelta("i", "suffix")
	e.Detail.Content = new(strings.Repeat("a ", 2500) + strings.Repeat("b ", 2500))
	log.Append(run, newDelta("i", "replaced"), e)
	if text := log.FoldRun(run).Items()[0].Text; text != *e.Detail.Content+"suffix" {
		t.Errorf("the text has %d bytes and starts with %.20q", len(text), text)
	}
}

func TestMalformedBatchIsRejectedAtomically(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	_, err := log.Recorder.Append(t.Context(), store.Target{Scope: store.Unrestricted, RunID: run}, newDelta("good", "x"), newDelta("", "x"))
	if !apperror.HasCode(err, errorcode.Invalid) || !strings.Contains(err.Error(), "events[1]: detail.itemId") || len(log.ReadEvents(run)) != 1 {
		t.Errorf("got %v, and %d events", err, len(log.ReadEvents(run)))
	}
}

func TestToolTextIsRedactedThenTruncatedAndStoredInFull(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, call := log.OpenRun(), newDelta("call", "")
	call.Detail.Tool = &event.Tool{Output: strings.Repeat("x ", 1000) + eventlogtest.Secret + strings.Repeat(" 茶", 5000) + "end"}
	log.Append(run, call)
	item := log.FoldRun(run).Items()[0]
	fullText := eventlogtest.Must(log.Store.Log.ReadFullToolText(t.Context(), store.ToolCallRef{RunID: run, FirstSeq: item.FirstSeq, Seq: item.LastSeq, Tool: item.Tool}, store.ToolOutput))(t)
	if truncatedText := item.Tool.Output; len(truncatedText) > event.MaxInlineToolTextBytes || !strings.HasSuffix(truncatedText, "茶end") || strings.Contains(truncatedText+fullText, "hunter2") {
		t.Errorf("the log holds %d bytes: %q", len(truncatedText), truncatedText)
	}
	if len(fullText) != item.Tool.OutputBytes || strings.Count(fullText, "茶") != 5000 {
		t.Errorf("the full text has %d bytes; OutputBytes is %d", len(fullText), item.Tool.OutputBytes)
	}
}

func TestSecretSplitAcrossAppendsAndNodesIsRedacted(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	nodes, run := []*eventlogtest.Log{log, log.OpenPeer()}, log.OpenRun()
	for i, char := range "key sk-proj-Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z and " + eventlogtest.Secret + " end" {
		nodes[i%2].Append(run, newDelta("i", string(char)))
	}
	text := log.FoldRun(run).Items()[0].Text
	if strings.Contains(text, "Ab3dEf6hI") || strings.Contains(text, "hunter2-c") || strings.Contains(text, "Xy4z") || !strings.HasSuffix(text, " end") {
		t.Errorf("the text is %q", text)
	}
}

// fillStrings sets every field of type string in value to text, and allocates every pointer and slice.
func fillStrings(value reflect.Value, text string) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fillStrings(value.Elem(), text)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fillStrings(value.Index(0), text)
	case reflect.Struct:
		for i := range value.NumField() {
			fillStrings(value.Field(i), text)
		}
	case reflect.String:
		required := map[string]string{"Category": "LOG", "MemberStatus": "DONE", "RunStatus": "RUNNING", "string": text}
		value.SetString(required[value.Type().Name()])
	default:
	}
}

func TestEveryStringFieldIsRedacted(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, kindCount := log.OpenRun(), 0
	for field := range reflect.TypeFor[event.Event]().Fields() {
		if field.Type.Kind() == reflect.Pointer {
			e := event.Event{Key: field.Name + " " + eventlogtest.Secret}
			fillStrings(reflect.ValueOf(&e).Elem().FieldByIndex(field.Index), eventlogtest.Secret+" ")
			log.Append(run, e)
			kindCount++
		}
	}
	if text := readLogText(t, log, run); strings.Contains(text, "hunter2") || len(log.ReadEvents(run)) != kindCount+1 {
		t.Errorf("the log of %d event kinds contains the secret or has the wrong length: %s", kindCount, text)
	}
}

func TestStreamRedactsSplitSecretAndFailsAfterRunEnds(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	stream := log.Recorder.Stream(t.Context(), store.Target{Scope: store.Unrestricted, RunID: run})
	for _, part := range []string{"use " + eventlogtest.Secret[:7], eventlogtest.Secret[7:], " here, hunt"} {
		stream.Emit(newDelta("i", part))
	}
	if err := stream.Close(); err != nil {
		t.Fatal(err)
	}
	if text := log.FoldRun(run).Items()[0].Text; strings.Contains(text, "hunter") || !strings.HasSuffix(text, " here, hunt") {
		t.Errorf("the text is %q", text)
	}

	log.Append(run, eventlogtest.NewSuccessEvent())
	stream = log.Recorder.Stream(t.Context(), store.Target{Scope: store.Unrestricted, RunID: run})
	stream.Emit(newDelta("late", "x"))
	<-stream.Context().Done()
	if err := stream.Close(); !errors.Is(err, store.ErrRunEnded) {
		t.Errorf("Close returned %v, expected ErrRunEnded", err)
	}
}

func TestCommitThatEndsItemFlushesBufferedText(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run, end := log.OpenRun(), newDelta("i", "")
	end.Detail.Done = true
	stream := log.Recorder.Stream(t.Context(), store.Target{Scope: store.Unrestricted, RunID: run})
	defer stream.Close()
	stream.Emit(newDelta("i", "we hunt"))
	if err := stream.Commit(func(tx *recorder.Tx) error { return tx.Append(end) }); err != nil {
		t.Fatal(err)
	}
	if item := log.FoldRun(run).Items()[0]; item.Text != "we hunt" || item.Status != fold.ItemDone {
		t.Errorf("the item is %s with the text %q", item.Status, item.Text)
	}
}

func TestSecretSplitAcrossAnswerChunksIsRedacted(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	nodes, run := []*eventlogtest.Log{log, log.OpenPeer()}, log.OpenRun()
	for i, chunk := range []string{"use " + eventlogtest.Secret[:20], eventlogtest.Secret[20:] + " or sk-proj-Ab3d", "Ef6hIj9kLm2n", "Op5qRs8tUv1wXy4z."} {
		nodes[i%2].Append(run, event.Event{Answer: &event.Answer{Text: chunk, Append: i > 0}})
	}
	if text := readLogText(t, log, run); regexp.MustCompile(`hunter2-c|battery|Ij9k|Xy4z`).MatchString(text) {
		t.Errorf("the log holds %s", text)
	}
	// This answer is final, so a suffix that matches only the secret's prefix is not redacted.
	fullText := "It ends in " + eventlogtest.Secret[:20]
	log.Append(run, event.Event{Answer: &event.Answer{Text: fullText}}, eventlogtest.NewSuccessEvent())
	if output := log.FoldRun(run).Run.Output; output != fullText {
		t.Errorf("the answer is %q", output)
	}
}
