package e2e

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"squadwatch/server/cli/client"
	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/test/harness"
	"squadwatch/shared/errorcode"
)

// accessLog has a run of every kind of event. Only the writer's items and the
// title say "writers-own"; everything that a role token must not see says "private".
const accessLog = `{"run":{"task":"private","squad":"private"}}
{"member":{"role":"analyst","name":"private","responsibilities":"private"}}
{"step":{"role":"analyst","stepId":"s","title":"private"}}
{"phase":{"role":"analyst","name":"step_executing","stepId":"s","message":"private"}}
{"summary":{"role":"analyst","stepId":"s","text":"private"}}
{"usage":{"role":"analyst","callId":"c","model":"private"}}
{"task":{"role":"analyst","taskId":"t","command":"private"}}
{"detail":{"role":"analyst","category":"LOG","stepId":"task:t","itemId":"output","delta":"private"}}
{"detail":{"role":"analyst","category":"TOOL_CALL","stepId":"s","itemId":"i","delta":"private","tool":{"name":"private","input":"private","output":"private"}}}
{"approval":{"role":"analyst","approvalId":"a","call":{"stepId":"s","itemId":"i"},"tool":"private"}}
{"detail":{"role":"writer","category":"TOOL_CALL","stepId":"s","itemId":"i","delta":"writers-own","tool":{"name":"writers-own"}}}
{"citation":{"source":"private"}}
{"answer":{"text":"private"}}
`

func loadSchema(t *testing.T) *ast.Schema {
	text := eventlogtest.Must(os.ReadFile("../../../schema.graphql"))(t)
	return eventlogtest.Must(gqlparser.LoadSchema(&ast.Source{Input: string(text)}))(t)
}

// listFieldSelections returns, under a root field, one selection for each field that can be reached from it.
func listFieldSelections(schema *ast.Schema, root *ast.FieldDefinition, arguments map[string]string) []string {
	var selections []string
	visited := map[string]bool{}
	var walk func(field *ast.FieldDefinition, before, after string)
	walk = func(field *ast.FieldDefinition, before, after string) {
		before += field.Name
		if field.Arguments.ForName("first") != nil {
			before += cmp.Or(arguments[field.Name], "(first: 4)")
		} else if len(field.Arguments) > 0 {
			before += arguments[field.Name]
		}
		result := schema.Types[field.Type.Name()]
		if result.Kind != ast.Object {
			selections = append(selections, before+after)
			return
		}
		selections = append(selections, before+"{__typename}"+after)
		if !visited[result.Name] {
			visited[result.Name] = true
			for _, child := range result.Fields {
				walk(child, before+"{", "}"+after)
			}
		}
	}
	walk(root, "{", "}")
	return selections
}

func TestEveryFieldAndRouteWithEveryKindOfToken(t *testing.T) {
	t.Parallel()
	node, schema := harness.Start(t, harness.Options{}), loadSchema(t)
	levels := []string{"READ", "REPORT", "OPERATE", "ADMIN"}
	own := map[string]*harness.API{}
	for _, level := range levels {
		own[level] = node.WithToken(node.NewToken(level, "ours", "").Secret)
	}
	writer, outsider := node.WithToken(node.NewToken("READ", "ours", "writer").Secret), node.WithToken(node.NewToken("ADMIN", "theirs", "").Secret)
	run := own["REPORT"].OpenRun("writers-own")
	session := own["READ"].Do(`query($id: ID!) { run(id: $id) { sessionId } }`, harness.Variables{"id": run}).Get("run.sessionId").Str
	for path, body := range map[string]string{"POST /api/runs/" + run + "/events": accessLog, "PUT /api/sessions/" + session + "/files/private.txt": "private"} {
		method, path, _ := strings.Cut(path, " ")
		if response := node.SendHTTP(method, path, body); response.Status >= 300 {
			t.Fatal(response.Body)
		}
	}
	mustNotLeak := func(t *testing.T, what string, answer func(*harness.API) string) {
		t.Helper()
		if actual := answer(writer); strings.Contains(actual, "private") || strings.Contains(actual, "analyst") {
			t.Errorf("%s shows a role token %.300s", what, actual)
		}
		for _, stranger := range []*harness.API{outsider, node.WithToken("")} {
			if actual := answer(stranger); strings.Contains(actual, "private") || strings.Contains(actual, "writers-own") {
				t.Errorf("%s shows a stranger %.300s", what, actual)
			}
		}
	}

	t.Run("queries and subscriptions", func(t *testing.T) {
		arguments := map[string]string{
			"run": `(id: "` + run + `")`, "session": `(id: "` + session + `")`, "runEvents": `(runId: "` + run + `")`,
			"item": `(key: "analyst/s/TOOL_CALL/i")`, "snapshot": `(window: {last: 9})`, "events": `(first: 20)`,
		}
		var allResponses strings.Builder
		for _, root := range slices.Concat(schema.Query.Fields, schema.Subscription.Fields) {
			if root.Position == nil {
				continue
			}
			for _, selection := range listFieldSelections(schema, root, arguments) {
				if schema.Subscription.Fields.ForName(root.Name) != nil {
					selection = "subscription" + selection
				}
				answer, err := getFirstResult(t, own["ADMIN"], selection)
				if allResponses.WriteString(answer); err != nil {
					t.Errorf("%s fails for the project's admin: %v", selection, err)
				}
				mustNotLeak(t, selection, func(api *harness.API) string {
					answer, _ := getFirstResult(t, api, selection)
					return answer
				})
			}
		}
		if found := strings.Count(allResponses.String(), "private"); found < 50 {
			t.Errorf("the walk found the private text only %d times, so it proves little", found)
		}
		if found := writer.Do(`{ runs(search: "private") { nodes { id } } }`, nil).Get("runs.nodes.#").Int(); found != 0 {
			t.Error("a role token can search what it cannot read")
		}
		if _, err := own["OPERATE"].TryOperation(`{ tokens { nodes { id } } }`, nil); !apperror.HasCode(err, errorcode.Forbidden) {
			t.Errorf("listing tokens without ADMIN gave %v", err)
		}
	})

	t.Run("routes", func(t *testing.T) {
		if status := own["OPERATE"].SendHTTP(http.MethodGet, "/metrics", "").Status; status != http.StatusForbidden {
			t.Errorf("GET /metrics with a project token returned %d, expected 403", status)
		}
		api := "/api/runs/" + run
		for route, needs := range map[string]string{
			"GET /": "READ", "GET /settings": "ADMIN", "GET /wall/analyst": "READ", "GET /s/" + session: "READ",
			"GET /s/" + session + "/run/" + run + "/agents/analyst": "READ",
			"GET " + api + "/export?format=ndjson":                  "READ", "GET " + api + "/export?format=markdown": "READ",
			"GET " + api + "/export?format=report": "READ", "GET " + api + "/export?format=transcript&member=analyst": "READ",
			"GET " + api + "/files/private.txt": "READ", "GET " + api + "/patch": "READ",
			"GET /api/sessions/" + session + "/files/private.txt": "READ", "POST /api/highlight": "READ",
			"POST " + api + "/events": "REPORT", "POST /v1/traces": "REPORT",
			"PUT /api/sessions/" + session + "/files/more.txt": "OPERATE", "PUT /api/sessions/" + session + "/repository": "OPERATE",
			"DELETE /api/sessions/" + session + "/files/more.txt": "OPERATE",
		} {
			method, path, _ := strings.Cut(route, " ")
			mustNotLeak(t, route, func(api *harness.API) string {
				return strings.NewReplacer("private.txt", "", "/analyst", "", "%2Fanalyst", "").Replace(api.SendHTTP(method, path, "").Body)
			})
			if status := node.WithToken("").SendHTTP(method, path, "").Status; status != http.StatusUnauthorized && status != http.StatusSeeOther && status != http.StatusFound {
				t.Errorf("%s answers %d without a token", route, status)
			}
			for i, level := range levels {
				if status := own[level].SendHTTP(method, path, "").Status; (status == http.StatusForbidden) != (i < slices.Index(levels, needs)) {
					t.Errorf("%s answers %s with %d", route, level, status)
				}
			}
		}
	})

	t.Run("mutations", func(t *testing.T) {
		// Each is aimed at the run first, by tokens that must not reach it, and then at nothing.
		mutations := map[string]struct{ needs, call string }{
			"openRun":        {"REPORT", `(input: {title: "t", sessionId: "SESSION"}) {id}`},
			"appendEvents":   {"REPORT", `(runId: "RUN", events: []) {lastSeq}`},
			"finishRun":      {"REPORT", `(runId: "RUN", status: FAILED) {id}`},
			"createSession":  {"REPORT", `(project: "ours") {id}`},
			"startRun":       {"OPERATE", `(input: {task: "t", sessionId: "SESSION"}) {id}`},
			"sendMessage":    {"OPERATE", `(sessionId: "SESSION", text: "t") {id}`},
			"cancelRun":      {"OPERATE", `(runId: "RUN") {id}`},
			"rerun":          {"OPERATE", `(runId: "RUN") {id}`},
			"stopMember":     {"OPERATE", `(runId: "RUN", memberId: "analyst") {id}`},
			"steerMember":    {"OPERATE", `(runId: "RUN", memberId: "analyst", text: "t") {id}`},
			"decideApproval": {"OPERATE", `(input: {runId: "RUN", approvalId: "a", approve: true}) {id}`},
			"killTask":       {"OPERATE", `(runId: "RUN", taskId: "t") {id}`},
			"deleteRun":      {"OPERATE", `(runId: "RUN")`},
			"deleteSession":  {"OPERATE", `(sessionId: "SESSION")`},
			"createToken":    {"ADMIN", `(input: {name: "t", access: READ, project: "ours"}) {id}`},
			"revokeToken":    {"ADMIN", `(id: "RUN")`},
		}
		for _, field := range schema.Mutation.Fields {
			mutation, listed := mutations[field.Name]
			if !listed {
				t.Fatalf("add %s to this test", field.Name)
			}
			call := func(api *harness.API, run, session string) error {
				_, err := api.TryOperation("mutation {"+field.Name+strings.NewReplacer("RUN", run, "SESSION", session).Replace(mutation.call)+"}", nil)
				return err
			}
			if err := call(writer, run, session); !apperror.HasCode(err, errorcode.Forbidden) {
				t.Errorf("%s with a role token gave %v", field.Name, err)
			}
			if theirs, missing := call(outsider, run, session), call(outsider, "none", "none"); theirs == nil || missing == nil || theirs.Error() != missing.Error() {
				t.Errorf("%s on another project's run gave %v, and on a missing one %v", field.Name, theirs, missing)
			}
			for i, level := range levels {
				if err := call(own[level], "none", "none"); apperror.HasCode(err, errorcode.Forbidden) != (i < slices.Index(levels, mutation.needs)) {
					t.Errorf("%s with %s gave %v", field.Name, level, err)
				}
			}
		}
	})
}

// getFirstResult returns a query's result, or a subscription's first.
func getFirstResult(t *testing.T, api *harness.API, operation string) (result string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.DefaultTimeout)
	defer cancel()
	errDone := errors.New("enough")
	err = client.Subscription[jsontext.Value]{
		Query: operation, Vars: func() client.Variables { return nil },
		OnMessage: func(data jsontext.Value) error {
			result = string(data)
			return errDone
		},
	}.Follow(ctx, api.Client)
	if errors.Is(err, errDone) {
		err = nil
	}
	return result, err
}

func TestRoleTokenSeesOnlyItsItemsOfMultiRoleMember(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	run, writer := node.OpenRun("Mixed"), node.WithToken(node.NewToken("READ", "default", "writer").Secret)
	report := func(details ...string) error {
		const shared = `{detail: {member: "m", stepId: "s", category: TOOL_CALL, `
		_, err := node.TryOperation(`mutation { appendEvents(runId: "`+run+`", events: [`+shared+strings.Join(details, "}}, "+shared)+`}}]) { lastSeq } }`, nil)
		return err
	}
	mine, theirs := `role: "writer", itemId: "a", delta: "mine"`, `role: "analyst", itemId: "a", delta: "private"`
	together := report(mine, theirs)
	if err := report(mine, `role: "analyst", itemId: "b", tool: {name: "private"}`); err != nil {
		t.Fatal(err)
	}
	if later := report(theirs); !apperror.HasCode(together, errorcode.Invalid) || !apperror.HasCode(later, errorcode.Invalid) {
		t.Errorf("adding to another role's item gave %v, and later %v", together, later)
	}
	query := `{ run(id: "` + run + `") { items { nodes { text member { activity { tool } } } } } }`
	if all, own := node.Do(query, nil).Raw, writer.Do(query, nil).Raw; !strings.Contains(all, "private") || strings.Contains(own, "private") {
		t.Errorf("the admin reads %s, and the writer %s", all, own)
	}
}
