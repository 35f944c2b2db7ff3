package demo

import (
	"strings"
	"testing"

	"squadwatch/server/agent/llm/script"
)

func newRequest(system, prompt string, turns int, tools ...string) script.Request {
	request := script.Request{Tools: tools, Messages: []script.Message{{Role: "system", Content: system}, {Role: "user", Content: prompt}}}
	for range turns {
		request.Messages = append(request.Messages, script.Message{Role: "assistant"}, script.Message{Role: "tool"})
	}
	return request
}

func TestEveryRoleTerminatesAndCallsOnlyAvailableTools(t *testing.T) {
	m, err := newScriptedModel(false)
	if err != nil {
		t.Fatal(err)
	}
	for _, role := range []string{"searcher", "engineer", "coder", "researcher", "assistant", "poet"} {
		for _, prompt := range []string{Prompt, "写一首诗 {task}"} {
			for turn := 0; ; turn++ {
				reply := m.generateReply(newRequest("You are the "+role+". "+agreementPath, "# Task\n"+prompt, turn, "list_files", "shell", "task_output"))
				for _, call := range reply.Calls {
					if call.Name != "list_files" {
						t.Fatalf("%s calls %s, which it lacks or which would wait for approval", role, call.Name)
					}
				}
				if len(reply.Calls) == 0 && reply.Text != "" {
					break
				}
				if turn > 10 {
					t.Fatalf("%s never answers %q", role, prompt)
				}
			}
		}
	}
}

func TestTheShowcaseNeedsItsDocuments(t *testing.T) {
	m, _ := newScriptedModel(true)
	with := m.generateReply(newRequest("You are the leader. "+agreementPath, "# Task\n"+Prompt+"\n\n# Your step", 0))
	without := m.generateReply(newRequest("You are the leader.", "# Task\n"+Prompt+"\n\n# Your step", 0))
	if !strings.Contains(with.Text, "trace-archive") || strings.Contains(without.Text, "trace-archive") {
		t.Errorf("with the documents:\n%s\n\nwithout:\n%s", with.Text, without.Text)
	}
}

func TestAdvisorRepliesToLatestMessage(t *testing.T) {
	m, _ := newScriptedModel(true)
	request := newRequest("You are the advisor.", "hi", 0, "start_squad")
	if reply := m.generateReply(request); len(reply.Calls) > 0 || !strings.Contains(reply.Text, "scripted") {
		t.Errorf("a greeting got %+v", reply)
	}
	request.Messages = append(request.Messages, script.Message{Role: "assistant"}, script.Message{Role: "user", Content: `Compare "A" with B`})
	if reply := m.generateReply(request); len(reply.Calls) != 1 || reply.Calls[0].Arguments != `{"squad":"standard","task":"Compare \"A\" with B"}` {
		t.Errorf("a task got %+v", reply)
	}
}
