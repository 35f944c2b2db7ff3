package loop_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/loop"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestAllItemsStreamAndCancelAbortsModelCall(t *testing.T) {
	t.Parallel()
	gate := llmtest.NewGate()
	partial := `{"text":"half`
	f := newFixture(t, llmtest.ReplyByTurn(reply{Thinking: "Hmm.", Text: "So:", Calls: calls{{Name: "echo", Arguments: partial}}, BeforeFinish: gate.WaitUntilOpen}), echoTool)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	record := f.job.OnEvent
	f.job.OnEvent = func(e event.Event) {
		if record(e); slices.Contains(llmtest.ListItemTexts(f.state, event.ToolCall), partial) {
			cancel()
		}
	}
	if _, err := f.runJob(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	<-gate.Disconnected
	f.assertTexts(event.Thought, "Hmm.")
	f.assertTexts(event.StepOutput, "So:")
}

func TestParallelCallsOverlapAndOthersRunInOrder(t *testing.T) {
	t.Parallel()
	var barrier sync.WaitGroup
	barrier.Add(2)
	barrierTool := newTextTool("meet", func(_ context.Context, text string) (string, error) {
		barrier.Done()
		barrier.Wait()
		return text, nil
	})
	barrierTool.Parallel = true
	var written []string
	write := newTextTool("write", func(_ context.Context, text string) (string, error) {
		written = append(written, text)
		return text, nil
	})
	f := newFixture(t, llmtest.ReplyByTurn(
		reply{Calls: calls{newCall("write", "1"), newCall("meet", "2"), newCall("meet", "3"), newCall("write", "4"), newCall("write", "5")}},
		reply{Text: "Done."}), barrierTool, write)
	f.assertOutput("Done.")
	if results := f.getLastRequest().ToolResults(); strings.Join(results, "") != "12345" || strings.Join(written, "") != "145" {
		t.Errorf("results %q, written %q", results, written)
	}
}

func TestTruncatedAnswerIsContinuedAsOneItem(t *testing.T) {
	t.Parallel()
	interruptedReply := llmtest.NewStreamReply(`{"choices":[{"delta":{"content":" WRONG"}}]}`)
	f := newFixture(t, llmtest.ReplyInSequence(reply{Text: "One,", FinishReason: "length"}, interruptedReply, reply{Text: " two, thr", FinishReason: "length"}, reply{Text: "ee."}))
	f.assertOutput("One, two, three.")
	f.assertTexts(event.StepOutput, "One, two, three.")
	f.assertLogContains("cut off")
	f.assertLogContains("Retrying in")
}

func TestMalformedCallsAreLoggedAndBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{{Name: "echo", Arguments: `{"text":"cu`}}}), echoTool)
	if _, err := f.runJob(t.Context()); err == nil || len(f.model.Requests()) != 8 {
		t.Fatalf("error %v after %d requests", err, len(f.model.Requests()))
	}
	if call := llmtest.ListItems(f.state, event.ToolCall)[0]; call.Tool.Input != `{"text":"cu` || call.Status != fold.ItemError {
		t.Errorf("the call's item is %s %+v", call.Status, call.Tool)
	}
}

func TestContextOverflowTruncatesOldResultsFirst(t *testing.T) {
	t.Parallel()
	longResultTool := newTextTool("long", func(_ context.Context, text string) (string, error) { return strings.Repeat(text, 4000), nil })
	turns := llmtest.ReplyByTurn(reply{Calls: calls{newCall("long", "旧")}}, reply{Calls: calls{newCall("long", "新")}}, reply{Text: "Done."})
	f := newFixture(t, func(request llmtest.Request) reply {
		if len(request.Body) > 20_000 {
			return llmtest.NewErrorReply(http.StatusInternalServerError, "the request exceeds the available context size")
		}
		return turns(request)
	}, longResultTool)
	f.assertOutput("Done.")
	f.assertLogContains("shortened")
	if results := f.getLastRequest().ToolResults(); len(results[0]) > 400 || strings.Contains(results[0], "\uFFFD") || len(results[1]) != 12_000 {
		t.Errorf("the old result is %q, and the new one has %d bytes", results[0], len(results[1]))
	}
}

func TestPersistentOverflowReturnsProviderError(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{newCall("echo", strings.Repeat("a", 3000))}}, llmtest.NewErrorReply(400, "maximum context length is 10")), echoTool)
	if _, err := f.runJob(t.Context()); err == nil || !strings.Contains(err.Error(), "maximum context length is 10") {
		t.Fatal(err)
	}
}

func TestRepeatedCallsTriggerWarning(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(request llmtest.Request) reply {
		if strings.Contains(request.LastContent(), "same call several times") {
			return reply{Text: fmt.Sprint(request.TurnIndex())}
		}
		return reply{Calls: calls{newCall("echo", "again")}}
	}, echoTool)
	f.assertOutput("5")
	f.assertLogContains("keeps repeating")
}

func TestSteeringDuringLastCallIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyByTurn(reply{Text: "Hello."}, reply{Text: "Bonjour."}))
	f.job.ListSteeringMessages = func(_ context.Context, deliveredCount int) ([]string, error) {
		return []string{"In French."}[:min(1, len(f.model.Requests()))][deliveredCount:], nil
	}
	f.assertOutput("Bonjour.")
	f.assertOutput("Bonjour.")
	if userMessages := f.getLastRequest().ListContentsByRole("user"); !slices.Equal(userMessages, []string{"Do it.", "In French."}) || len(f.model.Requests()) != 2 {
		t.Errorf("user messages = %q after %d requests", userMessages, len(f.model.Requests()))
	}
}

func TestToolPanicFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{newCall("bad", "")}}, reply{Text: "Oh well."}),
		newTextTool("bad", func(context.Context, string) (string, error) { panic("on purpose") }))
	f.assertOutput("Oh well.")
	if last := f.getLastRequest().LastContent(); !strings.Contains(last, "internal error") {
		t.Errorf("last message = %q, expected an internal error", last)
	}
}

func TestFinalResultEndsJob(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{newCall("submit", "")}}), loop.Tool{
		Name: "submit", Run: func(context.Context, loop.Call) (loop.ToolResult, error) {
			return loop.ToolResult{Text: "the plan", LoggedText: "accepted", IsFinal: true}, nil
		},
	})
	f.assertOutput("the plan")
	if loggedOutput := llmtest.ListItems(f.state, event.ToolCall)[0].Tool.Output; loggedOutput != "accepted" || len(f.model.Requests()) != 1 {
		t.Errorf("logged output = %q after %d requests", loggedOutput, len(f.model.Requests()))
	}
}

func TestContextOverflowTruncatesLongArguments(t *testing.T) {
	t.Parallel()
	save := newTextTool("save", func(context.Context, string) (string, error) { return "Saved.", nil })
	write := reply{Calls: calls{llmtest.NewCall("save", llmtest.Args{"text": strings.Repeat("文", 4000), "list": make([]int, 1000), "path": "a.txt"})}}
	turns := llmtest.ReplyByTurn(write, write, reply{Text: "Done."})
	f := newFixture(t, func(request llmtest.Request) reply {
		if len(request.Body) > 20_000 {
			return llmtest.NewErrorReply(http.StatusBadRequest, "context_length_exceeded")
		}
		return turns(request)
	}, save)
	f.assertOutput("Done.")
	f.assertLogContains("shortened")
	sentArguments := gjson.Get(f.getLastRequest().Body, "messages.#.tool_calls.0.function.arguments").Array()
	if oldArguments := sentArguments[0].Str; len(oldArguments) > 1000 || !gjson.Valid(oldArguments) || gjson.Get(oldArguments, "path").Str != "a.txt" || len(sentArguments[1].Str) < 12_000 {
		t.Errorf("the old arguments are %s, and the new ones have %d bytes", oldArguments, len(sentArguments[1].Str))
	}
}

func TestMaskedArgumentsAreNotLogged(t *testing.T) {
	t.Parallel()
	concealingTool := echoTool
	concealingTool.MaskArguments = func(arguments string) string {
		if gjson.Get(arguments, "open").Bool() {
			return ""
		}
		return `{"text":"withheld"}`
	}
	concealingTool.Run = func(_ context.Context, call loop.Call) (loop.ToolResult, error) {
		return loop.ToolResult{Text: string(call.Input), LoggedText: "ok"}, nil
	}
	concealedInput, publicInput := `{"text":"`+strings.Repeat("hush", 2000)+`"}`, `{"text":"for anyone","open":true}`
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{{Name: "echo", Arguments: concealedInput}, {Name: "echo", Arguments: publicInput}}}, reply{Text: "Done."}), concealingTool)
	record, streamed := f.job.OnEvent, ""
	f.job.OnEvent = func(e event.Event) {
		if record(e); e.Detail != nil && e.Detail.Category == event.ToolCall {
			streamed += e.Detail.Delta
		}
	}
	f.assertOutput("Done.")
	if input := llmtest.ListItems(f.state, event.ToolCall)[0].Tool.Input; streamed != publicInput || input != `{"text":"withheld"}` || f.getLastRequest().ToolResults()[0] != concealedInput {
		t.Errorf("streamed arguments = %.100s, logged input = %.100s", streamed, input)
	}
}

func TestToolParameterOrderIsPreserved(t *testing.T) {
	t.Parallel()
	ordered := echoTool
	ordered.Parameters = []byte(`{"type":"object","properties":{"path":{},"content":{}}}`)
	f := newFixture(t, llmtest.ReplyByTurn(reply{Text: "Done."}), ordered)
	f.assertOutput("Done.")
	if body := f.getLastRequest().Body; !strings.Contains(body, string(ordered.Parameters)) {
		t.Errorf("the request is %s", body)
	}
}

func TestTruncatedTextItemClosesBeforeCalls(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyInSequence(reply{Text: "First,", FinishReason: "length"}, reply{Calls: calls{newCall("echo", "a")}}, reply{Text: "Done."}), echoTool)
	f.assertOutput("Done.")
	if first := llmtest.ListItems(f.state, event.StepOutput)[0]; first.Text != "First," || first.Status != fold.ItemDone {
		t.Errorf("%q is %s", first.Text, first.Status)
	}
}

func TestCallsWithoutIDsAreSeparatedAcrossWhitespace(t *testing.T) {
	t.Parallel()
	formatCallChunk := func(arguments string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"echo","arguments":%q}}]}}]}`, arguments)
	}
	barrier := llmtest.NewStreamReply(formatCallChunk("{\"text\":\"a\"}\n"), formatCallChunk(` {"text":"b"}`), "[DONE]")
	f := newFixture(t, llmtest.ReplyByTurn(barrier, reply{Text: "Done."}), echoTool)
	f.assertOutput("Done.")
	if results := f.getLastRequest().ToolResults(); !slices.Equal(results, []string{"a", "b"}) {
		t.Errorf("the results are %q", results)
	}
}

func TestEmptyContinuationCompletesAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, llmtest.ReplyInSequence(reply{Text: "All of it.", FinishReason: "length"}, reply{}))
	f.assertOutput("All of it.")
	if items := llmtest.ListItems(f.state, event.StepOutput); len(items) != 1 || items[0].Status != fold.ItemDone {
		t.Errorf("the output is %+v", items)
	}
}
