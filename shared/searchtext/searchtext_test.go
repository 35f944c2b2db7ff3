package searchtext_test

import (
	"slices"
	"strings"
	"testing"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/searchtext"
)

func checkContains(t *testing.T, texts []string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, phrase) }) {
			t.Errorf("none of %q contains %q", texts, phrase)
		}
	}
}

func TestToolArgumentsAreListedAsWrittenAndDecoded(t *testing.T) {
	item := &fold.Item{Tool: &event.Tool{Name: "shell", Input: `{"command":"grep \"amber fox\" C:\\data \u6761"}`, Output: "no match"}}
	checkContains(t, searchtext.ListItemTexts(item), "shell", `grep "amber fox"`, `C:\data 条`, `C:\\data`, "no match")
}

func TestRunTextsIncludeTaskAndError(t *testing.T) {
	run := &fold.Run{Run: event.Run{Title: "title", Task: "whole task"}, Error: "failure", Output: "answer"}
	checkContains(t, searchtext.ListRunTexts(run), "title", "whole task", "failure", "answer")
}
