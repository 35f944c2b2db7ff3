package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/platform/redact"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

type searchFixture struct {
	*testing.T
	store    *store.Store
	recorder *recorder.Recorder
}

func newSearchFixture(t *testing.T) searchFixture {
	t.Parallel()
	s, err := store.Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return searchFixture{t, s, recorder.New(s, redact.New())}
}

func (f searchFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f searchFixture) openRun(title string, events ...event.Event) string {
	run, err := f.recorder.Open(f.Context(), store.NewRun{Scope: store.Unrestricted, Kind: store.KindExternal}, event.Run{Title: title}, nil)
	f.requireNoError(err)
	f.appendEvents(run.ID, events...)
	return run.ID
}

func (f searchFixture) appendEvents(runID string, events ...event.Event) {
	if len(events) > 0 {
		_, err := f.recorder.Append(f.Context(), store.Target{Scope: store.Unrestricted, RunID: runID}, events...)
		f.requireNoError(err)
	}
}

func (f searchFixture) expectRuns(scope store.Scope, text string, expected ...string) {
	f.Helper()
	found, err := f.store.ListRuns(f.Context(), scope, store.RunFilter{Search: text}, pagination.Page{First: 20})
	f.requireNoError(err)
	var ids []string
	for _, run := range found.Nodes {
		ids = append(ids, run.ID)
	}
	if !slices.Equal(ids, expected) {
		f.Errorf("%.40q in %+v found %v, expected %v", text, scope, ids, expected)
	}
}

func (f searchFixture) searchItems(runID, text string) []*fold.Item {
	run, err := f.store.GetRun(f.Context(), store.Unrestricted, runID)
	f.requireNoError(err)
	found, err := f.store.ListItems(f.Context(), store.Unrestricted, run.Run, store.ItemFilter{Search: text}, pagination.Page{First: 500})
	f.requireNoError(err)
	return found.Nodes
}

func newThought(role, id, delta string) event.Event {
	return event.Event{Detail: &event.Detail{Actor: event.Actor{Role: role}, Category: event.Thought, StepID: "s", ItemID: id, Delta: delta}}
}

func TestSearchFindsAnyScriptAndCase(t *testing.T) {
	f := newSearchFixture(t)
	other := f.openRun("Other", newThought("writer", "t", "100 percent, 合同 and 规则, abc bcd"))
	call := newThought("analyst", "c", "")
	padding := strings.Repeat("filler ", 40000)
	call.Detail.Category = event.ToolCall
	call.Detail.Tool = &event.Tool{Name: "web_fetch", Status: event.ToolSucceeded, Input: `{"url":"quokka \u6761\u4F8B\ud83d\udc27 \\u0041"}`, Output: padding + "Midpoint" + padding}
	run := f.openRun("ÉTÉ Report", call,
		newThought("writer", "t", "数据合规 100%_ Straße ΟΔΟΣ ПРИВЕТ 🦊 nul\x00byte C:\\dir"),
		event.Event{Answer: &event.Answer{Text: "Verdict"}})

	for _, text := range []string{
		"été", "合规", "据", "数据合规", "100%_", "%", "_", "STRASSE", "οδος", "привет", "🦊", "l\x00b", `:\d`, "规 1",
		"WEB_FETCH", "quokka", "midpoint", "verdict", "q", "条例🐧", `\u0041`,
	} {
		f.expectRuns(store.Unrestricted, text, run)
	}
	for _, text := range []string{"规合", "100%%", "1_0", "abcd", "zz", "'; --"} {
		f.expectRuns(store.Unrestricted, text)
	}
	f.expectRuns(store.Unrestricted, "合", run, other)
	f.expectRuns(store.Scope{Project: "elsewhere"}, "合")

	writer := store.Scope{AllProjects: true, Role: "writer"}
	f.expectRuns(writer, "report")
	f.expectRuns(writer, "合规", run)
	f.expectRuns(writer, "quokka")
	f.expectRuns(writer, "verdict")

	_, err := f.store.ListRuns(t.Context(), store.Unrestricted, store.RunFilter{Search: strings.Repeat("x", 257)}, pagination.Page{First: 1})
	if !apperror.HasCode(err, errorcode.Invalid) {
		t.Errorf("a query above maxQueryLength returned %v, expected INVALID", err)
	}
}

func TestSearchAcrossChunkBoundaries(t *testing.T) {
	f := newSearchFixture(t)
	var longText strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&longText, "第%d条", i)
	}
	run := f.openRun("long", newThought("writer", "t", longText.String()))
	characters := []rune(longText.String())
	for offset := 0; offset+256 <= len(characters); offset += 251 {
		f.expectRuns(store.Unrestricted, string(characters[offset:offset+256]), run)
	}
}

func TestSearchExcludesReplacedTitlesAndDeletedRuns(t *testing.T) {
	f := newSearchFixture(t)
	run := f.openRun("Before")
	f.expectRuns(store.Unrestricted, "before", run)
	f.appendEvents(run, event.Event{Run: &event.Run{Title: "After"}})
	f.expectRuns(store.Unrestricted, "before")
	f.expectRuns(store.Unrestricted, "after", run)

	f.requireNoError(f.store.Writer.DeleteRun(t.Context(), store.Unrestricted, run))
	var rows int
	f.requireNoError(f.store.DB.Pool.QueryRow(t.Context(),
		`select count(*) from search_blocks`).Scan(&rows))
	if rows != 0 {
		t.Errorf("%d rows remain after DeleteRun, expected 0", rows)
	}
}

func TestSearchEqualsLinearScan(t *testing.T) {
	f := newSearchFixture(t)
	text := func(minLength, maxLength int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.RuneFrom([]rune("bB规%")), minLength, maxLength, -1)
	}
	run := f.openRun("-")
	rapid.Check(t, func(t *rapid.T) {
		for range rapid.IntRange(1, 3).Draw(t, "events") {
			e := newThought("writer", rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "item"), text(0, 3).Draw(t, "delta"))
			if rapid.IntRange(0, 4).Draw(t, "replace") == 0 {
				e.Detail.Content = new(text(0, 2).Draw(t, "content"))
			}
			f.appendEvents(run, e)
		}
		query := text(1, 5).Draw(t, "query")
		expected := slices.DeleteFunc(f.searchItems(run, ""), func(item *fold.Item) bool {
			return !strings.Contains(strings.ToLower(item.Text), strings.ToLower(query))
		})
		if !slices.EqualFunc(f.searchItems(run, query), expected, func(a, b *fold.Item) bool { return a.Key == b.Key }) {
			t.Fatalf("%q did not find exactly %d items", query, len(expected))
		}
		f.expectRuns(store.Unrestricted, query, []string{run}[:min(1, len(expected))]...)
	})
}

func TestSearchIncludesUnindexedEvents(t *testing.T) {
	f := newSearchFixture(t)
	longText := strings.Repeat("lorem ipsum ", 100000)
	first := f.openRun("first", newThought("writer", "t", longText+"the end"))
	f.expectRuns(store.Unrestricted, "the end", first)
	second := f.openRun("second", newThought("writer", "t", longText+"the end"))
	if found := f.searchItems(second, "the end"); len(found) != 1 {
		t.Errorf("a search within the run found %d items", len(found))
	}
}

func TestSearchAboveMaxCandidateRuns(t *testing.T) {
	f := newSearchFixture(t)
	var ids []string
	for i := range 2050 {
		title := "abcd"
		if i%2 == 0 {
			title = "abc bcd" // It has the same grams.
		}
		if id := f.openRun(title); i%2 == 1 {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids)
	f.expectRuns(store.Unrestricted, "ABCD", ids[:20]...)
}
