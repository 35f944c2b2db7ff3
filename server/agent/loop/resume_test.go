package loop_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/loop"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func TestResumeAfterCrashDuplicatesNoCallOrItem(t *testing.T) {
	t.Parallel()
	unknownCount := 0
	for appendLimit := 0; ; appendLimit++ {
		var executedCalls []string
		send := newTextTool("send", func(_ context.Context, text string) (string, error) {
			executedCalls = append(executedCalls, text)
			return "sent", nil
		})
		f := newFixture(t, llmtest.ReplyByTurn(
			reply{Thinking: "Two letters.", Calls: calls{newCall("send", "a"), newCall("send", "b")}},
			reply{Thinking: "Both went.", Text: "All ", FinishReason: "length"},
			reply{Text: "sent."}), send)
		f.remainingAppends = appendLimit
		_, err := f.runJob(t.Context())
		if err == nil {
			break
		}
		if !errors.Is(err, errCrash) {
			t.Fatal(err)
		}

		f.remainingAppends = -1
		f.assertOutput("All sent.")
		f.assertTexts(event.Thought, "Two letters.", "Both went.")
		f.assertTexts(event.StepOutput, "All sent.")
		if !slices.Equal(executedCalls, []string{"a", "b"}) || !strings.Contains(f.getLastRequest().Body, `"reasoning_content":"Two letters."`) {
			t.Errorf("after a crash at append %d, %q ran, and the last request is %s", appendLimit, executedCalls, f.getLastRequest().Body)
		}
		for i, call := range llmtest.ListItems(f.state, event.ToolCall) {
			isReportedUnknown := strings.Contains(f.getLastRequest().ToolResults()[i], "unknown")
			if isReportedUnknown != (call.Tool.Status == event.ToolUnknown) {
				t.Errorf("after a crash at append %d, tool status = %s and result = %q", appendLimit, call.Tool.Status, f.getLastRequest().ToolResults()[i])
			}
			if isReportedUnknown {
				unknownCount++
			}
		}
		if i := slices.IndexFunc(f.state.Items(), func(item *fold.Item) bool { return item.Status == fold.ItemStreaming }); i >= 0 {
			t.Errorf("after a crash at append %d, %+v is still open", appendLimit, f.state.Items()[i])
		}
	}
	if unknownCount != 2 {
		t.Errorf("%d results were unknown; expected one for each call", unknownCount)
	}
}

func TestApprovalSuspendsAndResumes(t *testing.T) {
	t.Parallel()
	approvalTool := echoTool
	approvalTool.GetApprovalReason = func(jsontext.Value) string { return "It is loud." }
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{newCall("echo", "first"), newCall("echo", "second")}}, reply{Text: "Done."}), approvalTool)
	decisions := map[string]event.Decision{}
	f.job.RequestApproval = func(_ context.Context, request event.Approval) (event.Decision, error) {
		if decision, isDecided := decisions[request.ApprovalID]; isDecided {
			return decision, nil
		}
		return event.Decision{}, &loop.SuspendedError{ApprovalID: request.ApprovalID}
	}
	for _, decision := range []event.Decision{{Approved: true}, {Reason: "Once is enough."}} {
		_, err := f.runJob(t.Context())
		suspension, suspended := errors.AsType[*loop.SuspendedError](err)
		if !suspended {
			t.Fatal(err)
		}
		decisions[suspension.ApprovalID] = decision
	}
	f.assertOutput("Done.")
	results := f.getLastRequest().ToolResults()
	if results[0] != "first" || !strings.Contains(results[1], "Once is enough.") || len(f.model.Requests()) != 2 {
		t.Errorf("results %q after %d requests", results, len(f.model.Requests()))
	}
}

func TestResumableToolRunsAgainWithSameRef(t *testing.T) {
	t.Parallel()
	limitErr := errors.New("over the limit")
	toolErrors := []error{&loop.SuspendedError{ApprovalID: "deep"}, loop.NewAbortError(limitErr), nil}
	var refs []event.CallRef
	f := newFixture(t, llmtest.ReplyByTurn(reply{Calls: calls{newCall("delegate", "")}}, reply{Text: "Done."}), loop.Tool{
		Name: "delegate", Resumable: true, Run: func(_ context.Context, call loop.Call) (loop.ToolResult, error) {
			refs = append(refs, call.Ref)
			return loop.ToolResult{Text: "report"}, toolErrors[len(refs)-1]
		},
	})
	for _, expected := range []error{toolErrors[0], limitErr} {
		if _, err := f.runJob(t.Context()); !errors.Is(err, expected) {
			t.Fatalf("got %v; expected %v", err, expected)
		}
	}
	f.assertOutput("Done.")
	if len(slices.Compact(refs)) != 1 || f.getLastRequest().LastContent() != "report" {
		t.Errorf("refs %v, result %q", refs, f.getLastRequest().LastContent())
	}
}
