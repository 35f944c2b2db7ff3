package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/engine"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
)

func newDelegateReply(prompts ...string) modelReply {
	var calls []llmtest.Call
	for _, prompt := range prompts {
		calls = append(calls, llmtest.NewCall("delegate", toolArguments{"name": prompt, "task": prompt}))
	}
	return modelReply{Calls: calls}
}

func findMemberID(t *testing.T, run *store.Run, name string) string {
	t.Helper()
	for _, m := range run.Members {
		if m.Name == name {
			return m.ID
		}
	}
	t.Fatalf("no member is named %q", name)
	return ""
}

func TestSubAgentsNestOnOneWorkerUpToTheLimit(t *testing.T) {
	node := newFixture(t, fixtureOptions{customSquad: approvalSquad, settings: engine.Settings{Workers: 1}}, func(req modelRequest) modelReply {
		if req.TurnIndex() == 0 && req.HasTool("delegate") {
			return newDelegateReply(req.Prompt()+"l", req.Prompt()+"r")
		}
		return modelReply{Text: req.Prompt() + "(" + strings.Join(req.ToolResults(), ",") + ")", InputTokens: 1, OutputTokens: 1}
	})
	run := node.awaitEnd(node.startSquad("mine", "t"), event.Succeeded)

	checkEqual(t, "output", run.Output, "t(tl(tll(tlll(),tllr()),tlr(tlrl(),tlrr())),tr(trl(trll(),trlr()),trr(trrl(),trrr())))")
	checkEqual(t, "members", len(run.Members), 15)
	checkEqual(t, "tree's usage", run.BuildTree()[0].TotalUsage, run.Usage)
	for _, callItem := range node.listItems(run, event.ToolCall) {
		children := run.ListMembersCreatedBy(callItem.Key)
		if len(children) != 1 || children[0].Source != event.SourceAdHoc || children[0].Status != event.MemberDone || !children[0].HasStopEvent {
			t.Errorf("call %s created the members %+v, expected one completed sub-agent", callItem.Key, children)
		}
	}
}

func TestSubAgentToolsAndCountAreLimited(t *testing.T) {
	prompts := make([]string, 51)
	for i := range prompts {
		prompts[i] = fmt.Sprint("piece ", i)
	}
	node := newFixture(t, fixtureOptions{customSquad: approvalSquad}, roleScripts{
		"boss": llmtest.ReplyByTurn(
			newToolReply("delegate", toolArguments{"task": "escalate", "tools": []string{"shell"}}),
			newToolReply("delegate", toolArguments{"task": "fail", "tools": []string{"write_file"}}),
			newDelegateReply(prompts...), newTextReply("Done.")),
		"sub-agent": func(req modelRequest) modelReply {
			if req.Prompt() == "fail" {
				return llmtest.NewErrorReply(http.StatusBadRequest, "no such model")
			}
			return newTextReply("ok")
		},
	}.generateReply)
	run := node.awaitEnd(node.startSquad("mine", "Spread out"), event.Succeeded)

	results := node.getLastRequest("boss").ToolResults()
	checkContains(t, "escalation", results[0], `cannot have the tool "shell"`)
	checkContains(t, "failure", results[1], "no such model")
	checkEqual(t, "narrowed tools", fmt.Sprint(node.listRequests("sub-agent")[0].Tools), "[write_file]")
	checkEqual(t, "failed member", run.FindMember("sub-agent").Status, event.MemberFailed)
	checkEqual(t, "members", len(run.Members), 51)
	checkEqual(t, "refusals", strings.Count(strings.Join(results, ""), "limit of 50 sub-agents"), 2)
}

func TestSiblingSubAgentsAreControlledIndependently(t *testing.T) {
	gate := llmtest.NewGate()
	node := newFixture(t, fixtureOptions{customSquad: approvalSquad}, roleScripts{
		"boss": llmtest.ReplyByTurn(newDelegateReply("asks", "dawdles"), newTextReply("Done.")),
		"sub-agent": func(req modelRequest) modelReply {
			if req.Prompt() == "dawdles" {
				return newBlockingScript(gate, "Hmm")(req)
			}
			return llmtest.ReplyByTurn(newWriteReply("a"), newTextReply("Heard: "+req.LastContent()))(req)
		},
	}.generateReply)
	run := node.startSquad("mine", "Write")
	receiveSignal(t, "the sibling", gate.Blocked)
	approval := node.awaitApprovals(run, 1)[0]
	must(node.SteerMember(t.Context(), adminScope, run.ID, approval.MemberID(), "hurry", ""))(t)
	must(node.DecideApproval(t.Context(), adminScope, run.ID, event.Decision{ApprovalID: approval.ApprovalID, Approved: true}))(t)
	run = node.awaitRun(run, "the approved sub-agent's stop event", func(run *store.Run) bool { return run.FindMember(approval.MemberID()).HasStopEvent })

	stopped := must(node.StopMember(t.Context(), adminScope, run.ID, findMemberID(t, run, "dawdles")))(t)
	checkNoneStreaming(t, node.listItems(stopped, event.StepOutput))
	receiveSignal(t, "the model call's cancellation", gate.Disconnected)
	node.awaitEnd(run, event.Succeeded)
	checkEqual(t, "results", fmt.Sprint(node.getLastRequest("boss").ToolResults()), "[Heard: hurry the sub-agent was stopped by a person]")
}

func TestSuspendedSubAgentsResumeOnAnotherNode(t *testing.T) {
	node := newFixture(t, fixtureOptions{customSquad: approvalSquad}, roleScripts{
		"boss": llmtest.ReplyByTurn(newDelegateReply("a", "b"), newTextReply("Done.")),
		"sub-agent": func(req modelRequest) modelReply {
			return llmtest.ReplyByTurn(newWriteReply(req.Prompt()), newTextReply("Written."))(req)
		},
	}.generateReply)
	run := node.startSquad("mine", "Write")
	approvals := node.awaitApprovals(run, 2)
	waitUntil(t, "the step to be suspended", func() bool { return node.countRows(`select count(job_id) from steps`) == 0 })
	node.Stop()
	node = node.startPeer()
	must(node.StopMember(t.Context(), adminScope, run.ID, approvals[0].MemberID()))(t)
	must(node.DecideApproval(t.Context(), adminScope, run.ID, event.Decision{ApprovalID: approvals[1].ApprovalID, Approved: true}))(t)

	run = node.awaitEnd(run, event.Succeeded)
	checkEqual(t, "members", len(run.Members), 3)
	checkEqual(t, "sub-agents' calls", len(node.listRequests("sub-agent")), 3)
	checkEqual(t, "file", node.readFile(run, run.FindMember(approvals[1].MemberID()).Name), "x")
}

func TestSubAgentsShareTheRunsLimitAndAreContinued(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, roleScripts{
		"coder":     llmtest.ReplyByTurn(newDelegateReply("count"), newTextReply("Done.")),
		"sub-agent": llmtest.ReplyByTurn(newWriteReply("1"), newWriteReply("2"), newWriteReply("3"), newTextReply("Counted.")),
	}.generateReply)
	stopped := node.awaitEnd(node.startRun(state.StartRunParams{Squad: "coder", Prompt: "Count", Limits: state.Limits{Turns: 3}}), event.Failed)
	checkEqual(t, "limit", stopped.Limit, event.LimitTurns)
	run := node.awaitEnd(must(node.Rerun(t.Context(), adminScope, stopped.ID, "", state.Limits{Turns: 10}, ""))(t), event.Succeeded)

	checkEqual(t, "total model call count", len(node.model.Requests()), 6)
	callItem := must(node.Store.GetItem(t.Context(), adminScope, run.Run, run.FindMember("sub-agent").CallKey))(t)
	checkContains(t, "delegate call's input", callItem.Tool.Input, "count")
	checkEqual(t, "delegate call's output", callItem.Tool.Name+": "+callItem.Tool.Output, "delegate: Counted.")
}

func TestMessageAcceptedDuringSubAgentCompletionIsDelivered(t *testing.T) {
	gates, prompts := map[string]*llmtest.Gate{}, make([]string, 20)
	for i := range prompts {
		prompts[i] = fmt.Sprint("piece ", i)
		gates[prompts[i]] = llmtest.NewGate()
	}
	node := newFixture(t, fixtureOptions{customSquad: approvalSquad}, roleScripts{
		"boss": llmtest.ReplyByTurn(newDelegateReply(prompts...), newTextReply("Done.")),
		"sub-agent": func(req modelRequest) modelReply {
			return llmtest.ReplyByTurn(modelReply{Text: "alone", BeforeFinish: gates[req.Prompt()].WaitUntilOpen}, newTextReply("steered"))(req)
		},
	}.generateReply)
	run := node.startSquad("mine", "Write")
	for _, gate := range gates {
		receiveSignal(t, "a sub-agent", gate.Blocked)
	}
	run = must(node.Store.GetRun(t.Context(), adminScope, run.ID))(t)
	var expected []string
	for i, prompt := range prompts {
		gates[prompt].Open()
		// Each iteration delays its message further into the sub-agent's completion.
		for range i {
			must(node.Store.GetRun(t.Context(), adminScope, run.ID))(t)
		}
		_, err := node.SteerMember(t.Context(), adminScope, run.ID, findMemberID(t, run, prompt), "wait", "")
		expected = append(expected, map[bool]string{true: "steered", false: "alone"}[err == nil])
	}
	node.awaitEnd(run, event.Succeeded)
	checkEqual(t, "results", fmt.Sprint(node.getLastRequest("boss").ToolResults()), fmt.Sprint(expected))
}
