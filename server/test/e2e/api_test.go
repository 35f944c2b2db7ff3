package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/test/harness"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

func TestAPI(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})

	t.Run("standard clients and the HTTP audit", func(t *testing.T) {
		harness.StartProcess(t, node.NewScriptCommand("testdata/clients.mjs")).RequireSuccess()
	})

	t.Run("bad input is refused by name", func(t *testing.T) {
		run := node.OpenRun("refusals")
		const appendEvents = `mutation($runId: ID!, $events: [EventInput!]!) { appendEvents(runId: $runId, events: $events) { lastSeq } }`
		batch := func(second harness.Variables) harness.Variables {
			return harness.Variables{"runId": run, "events": []any{eventlogtest.NewDelta("good", "x"), second}}
		}
		bomb := `{ ...f0 } fragment f30 on Query { viewer { name } }`
		for i := range 30 {
			bomb += fmt.Sprintf(` fragment f%d on Query { ...f%d ...f%d }`, i, i+1, i+1)
		}
		for _, c := range []struct {
			query           string
			vars            harness.Variables
			code            errorcode.Code
			expectedMessage string
		}{
			{appendEvents, batch(harness.Variables{}), errorcode.Invalid, "events[1]: an event needs exactly one kind"},
			{appendEvents, batch(harness.Variables{"phase": harness.Variables{"name": "x"}}), "GRAPHQL_VALIDATION_FAILED", "events[1].phase.role"},
			{appendEvents, batch(harness.Variables{"phase": harness.Variables{"name": "x", "role": ""}}), errorcode.Invalid, "events[1]: phase.role"},
			{appendEvents, batch(harness.Variables{"at": "noon", "phase": harness.Variables{"name": "x", "role": "a"}}), errorcode.Invalid, "events[1]"},
			{`{ runs(first: 501) { nodes { id } } }`, nil, errorcode.LimitExceeded, "the limit is 500"},
			{`{ runs(after: "x") { nodes { id } } }`, nil, errorcode.Invalid, "not a cursor"},
			{`{ runs(first: 500) { nodes { items(first: 500) { nodes { key text } } } } }`, nil, errorcode.LimitExceeded, "cost"},
			{`{ run(id: "x") { members { ` + strings.Repeat("parent { ", 30) + "id" + strings.Repeat("}", 33), nil, errorcode.LimitExceeded, "depth"},
			{`{ runs(after: "LTkwMDAwMDAwMDAwMDAwMDAwMDAgYQ") { nodes { id } } }`, nil, errorcode.Invalid, "not a cursor"},
			{`{ runs { ... @defer { nodes { id } } } }`, nil, "GRAPHQL_VALIDATION_FAILED", "defer"},
			{`query A { viewer { name } } query B { viewer { role } }`, nil, "GRAPHQL_VALIDATION_FAILED", "operationName"},
			{`subscription { runChanges @skip(if: true) { cursor } }`, nil, errorcode.Invalid, "exactly one field"},
			{bomb, nil, errorcode.LimitExceeded, "too many fields"},
			{`{ runs(search: "` + strings.Repeat("x", 17<<20) + `") { nodes { id } } }`, nil, errorcode.LimitExceeded, "16 MB"},
			{`mutation { finishRun(runId: "` + run + `", status: RUNNING) { id } }`, nil, errorcode.Invalid, "SUCCEEDED, FAILED or CANCELLED"},
			{`mutation { cancelRun(runId: "no\u0000ne") { id } }`, nil, errorcode.NotFound, "no run"},
		} {
			if _, err := node.TryOperation(c.query, c.vars); !apperror.HasCode(err, c.code) || !strings.Contains(err.Error(), c.expectedMessage) {
				t.Errorf("%.70s: got %v, want %s saying %q", c.query, err, c.code, c.expectedMessage)
			}
		}
		if last := node.Do(`query($id: ID!) { run(id: $id) { lastSeq } }`, harness.Variables{"id": run}).Get("run.lastSeq").Int(); last != 1 {
			t.Errorf("refused batches left the log at %d", last)
		}
	})

	t.Run("deeply nested JSON is refused", func(t *testing.T) {
		body := `{"query":"{ viewer { name } }","variables":{"events":` + strings.Repeat("[", 15<<20)
		if response := node.SendHTTP(http.MethodPost, "/graphql", body, "Content-Type", "application/json"); response.Status != http.StatusBadRequest || len(response.Body) > 4<<10 {
			t.Errorf("got %d %.200s", response.Status, response.Body)
		}
	})

	t.Run("pages cover a list once", func(t *testing.T) {
		reporter := node.WithToken(node.NewToken("REPORT", "paging", "").Secret)
		var expected, actual []string
		for i := range 7 {
			expected = append([]string{reporter.OpenRun(fmt.Sprint(i))}, expected...)
		}
		for vars, more := (harness.Variables{}), true; more; {
			page := reporter.Do(`query($after: String) { runs(first: 3, after: $after) { nodes { id } pageInfo { hasNextPage endCursor } } }`, vars).Get("runs")
			for _, id := range page.Get("nodes.#.id").Array() {
				actual = append(actual, id.Str)
			}
			vars["after"], more = page.Get("pageInfo.endCursor").Str, page.Get("pageInfo.hasNextPage").Bool()
		}
		if fmt.Sprint(actual) != fmt.Sprint(expected) {
			t.Errorf("got %v, want %v", actual, expected)
		}
	})

	t.Run("long lists are served, but not multiplied", func(t *testing.T) {
		const tasks = 5000
		vars := harness.Variables{"id": node.OpenRun("many tasks")}
		var events []event.Event
		for i := range tasks {
			owner, id := event.Actor{Role: "writer"}, fmt.Sprint(i)
			events = append(events, event.Event{Detail: event.NewTaskOutput(owner, id, "from "+id)})
		}
		node.Append(vars["id"].(string), events...)
		texts := node.Do(`query($id: ID!) { run(id: $id) { tasks { output { text } } } }`, vars).Get("run.tasks.#.output.text").Array()
		if len(texts) != tasks || texts[tasks-1].Str != "from 4999" {
			t.Errorf("got %d outputs", len(texts))
		}
		if _, err := node.TryOperation(`query($id: ID!) { run(id: $id) { tasks { owner { run { tasks { id command status } } } } } }`, vars); !apperror.HasCode(err, errorcode.LimitExceeded) {
			t.Errorf("every task's list of every task got %v", err)
		}
	})

	t.Run("an error that costs an update ends the subscription", func(t *testing.T) {
		run := node.OpenRun("lost update")
		node.Append(run, eventlogtest.NewDelta("i", "x"))
		query := url.QueryEscape(`subscription { processItems(runId: "` + run + `") { changes { item { run { items(after: "x") { nodes { key } } } } } } }`)
		body := node.SendHTTP(http.MethodGet, "/graphql?query="+query, "", "Accept", "text/event-stream").Body
		if !strings.Contains(body, "BAD_USER_INPUT") || strings.Contains(body, `"data"`) {
			t.Errorf("got %s", body)
		}
	})

	t.Run("metrics", func(t *testing.T) {
		node.Append(node.OpenRun("measured"), eventlogtest.NewDelta("i", "x"))
		metrics := node.SendHTTP(http.MethodGet, "/metrics", "").Body
		for _, name := range []string{"append_lag_seconds_count", "delivery_lag_seconds_count", "subscribers", "queue_depth"} {
			if !strings.Contains(metrics, "\nsquadwatch_"+name) {
				t.Errorf("there is no metric squadwatch_%s", name)
			}
		}
	})
}
