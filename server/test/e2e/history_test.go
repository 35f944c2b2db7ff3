package e2e

import (
	"strconv"
	"testing"
	"time"

	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func TestHistoryIsLiveFiltersAndSearches(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	b := n.OpenBrowser("/")
	listed := func(titles string) {
		t.Helper()
		b.AwaitExpression(`[...document.querySelectorAll(".history td.column-primary")].map(cell => cell.innerText.trim()).join() === ` + harness.QuoteJS(titles))
	}
	b.AwaitText(".empty", "No runs yet")
	b.AwaitText(".composer-container", "No model is configured")

	began := time.Now().AddDate(0, 0, -3)
	old := n.Do(`mutation($at: Time) { openRun(input: {title: "Old", squad: "codex", at: $at}) { id } }`, harness.Variables{"at": began}).Get("openRun.id").Str
	n.Append(old, newOutputEvent("searcher", "a", "nothing", true))
	recent := n.OpenRun("New")
	events := []event.Event{
		newOutputEvent("writer", "hit", "符合法规 100%_", true),
		{Usage: &event.Usage{Actor: event.Actor{Role: "writer"}, CallID: "1", InputTokens: 4000, OutputTokens: 200, CostUSD: new(0.25)}},
	}
	for i := range 300 {
		events = append(events, newOutputEvent("writer", strconv.Itoa(i), "filler", true))
	}
	n.Append(recent, events...)
	listed("New,Old")
	n.FinishRun(recent)
	for _, cell := range []string{"succeeded", "4.2k", "$0.25"} {
		b.AwaitText(".runs tbody tr:first-child", cell)
	}
	b.AwaitText(".runs tbody tr:last-child", "3d00h")
	b.AwaitText(".recent-sessions", "New")

	for _, filter := range []struct{ name, choice, titles, reset string }{
		{"status", "running", "Old", "Any status"},
		{"squad", "codex", "Old", "Any squad"},
		{"role", "writer", "New", "Any role"},
		{"within", "Last 24 hours", "New", "Any time"},
	} {
		selectOption(b, "[name="+filter.name+"]", filter.choice)
		listed(filter.titles)
		selectOption(b, "[name="+filter.name+"]", filter.reset)
		listed("New,Old")
	}
	selectOption(b, "[name=role]", "searcher")
	listed("Old")
	b.Click(".tab:last-child")
	b.AwaitText(".sessions", "Old")
	listed("Old")
	selectOption(b, "[name=role]", "Any role")
	listed("New,Old")
	b.Click(".tab:first-child")
	b.AwaitText(".runs", "New")

	selectOption(b, "[name=within]", "On a day…")
	b.AwaitExpression(`(day => { day.value = "` + began.Format(time.DateOnly) + `"; return day.dispatchEvent(new Event("change")) })(document.querySelector("[type=date]"))`)
	listed("Old")
	clickAndConfirm(b, ".runs .confirm")
	b.AwaitText(".empty", "No runs match")
	b.Click(".empty a")
	listed("New")

	// The index is written behind the log.
	b.AwaitExpression(`fetch("/?q=法规").then(page => page.text()).then(page => page.includes('"title":"New","squad"'))`)
	b.Type("[data-search]", "法规")
	b.AwaitExpression(`document.querySelector(".runs a").search`)
	b.Click(".runs a")
	b.AwaitText("details[data-item-key][open]", "符合法规 100%_")
}
