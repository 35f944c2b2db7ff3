package upload

import "testing"

func TestFindPromptArgumentSkipsSystemPrompts(t *testing.T) {
	for expected, args := range map[string][]string{
		"hi":            {"claude", "-p", "hi", "--verbose"},
		"Fix the tests": {"claude", "--append-system-prompt", "Be very brief", "-p", "--verbose", "Fix the tests"},
		"Count to ten":  {"codex", "exec", "-c", "instructions=be brief", "--json", "Count to ten"},
		"":              {"pi", "--system-prompt=Be very brief", "--mode", "rpc"},
	} {
		if actual := findPromptArgument(args); actual != expected {
			t.Errorf("%q: got %q, want %q", args, actual, expected)
		}
	}
}
