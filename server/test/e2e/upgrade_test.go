package e2e

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/server/test/pgtest"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// Each release leaves a folder in dumpsDir, and none is changed afterwards. To make one:
//
//	go test ./server/test/e2e -run TestUpgrade -dump v2
var dumpName = flag.String("dump", "", "save a dump made by this version under this `name`")

const dumpsDir = "testdata/dumps"

// A dumpRecord is what the version that made a dump knew about it.
type dumpRecord struct {
	// Files are those of the data directory that a run needs to go on.
	Files map[string][]byte
	// Waiting is a run that waits for Approval.
	Waiting, Approval string
	Answers           []dumpAnswer
}

type dumpAnswer struct {
	// Token is empty for the admin.
	Token, Query string
	Data         jsontext.Value
}

// newDumpOptions has the squad and model of the run that waits.
func newDumpOptions(t *testing.T) harness.Options {
	return harness.Options{
		Config: map[string]string{"squads/careful.yaml": "members:\n  - {role: writer, tools: [write_file], approve: [write_file]}\n"},
		Model: llmtest.New(t, llmtest.ReplyByTurn(
			llmtest.Reply{Thinking: "潮汐 goes in a file.", Calls: []llmtest.Call{llmtest.NewCall("write_file", llmtest.Args{"path": "tides.txt", "content": "noon"})}},
			llmtest.Reply{Text: "Saved."})),
	}
}

func TestUpgradeFromEveryDump(t *testing.T) {
	t.Parallel()
	if *dumpName != "" {
		makeDump(t, filepath.Join(dumpsDir, *dumpName))
	}
	dumps, err := os.ReadDir(dumpsDir)
	if len(dumps) == 0 {
		t.Fatal("there is no dump: ", err)
	}
	for _, dump := range dumps {
		t.Run(dump.Name(), func(t *testing.T) {
			t.Parallel()
			checkDump(t, filepath.Join(dumpsDir, dump.Name()))
		})
	}
}

func checkDump(t *testing.T, dir string) {
	var record dumpRecord
	if err := json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "record.json"))), &record, jsonutil.Lenient); err != nil {
		t.Fatal(err)
	}
	options := newDumpOptions(t)
	options.DatabaseURL, options.DataDir = pgtest.URL(t), t.TempDir()
	for name, content := range record.Files {
		harness.WriteFiles(t, options.DataDir, map[string]string{name: string(content)})
	}
	database, err := pgx.Connect(t.Context(), options.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close(t.Context())
	if _, err := database.Exec(t.Context(), readFile(t, filepath.Join(dir, "database.sql"))); err != nil {
		t.Fatal(err)
	}

	n := harness.Start(t, options)
	for _, answer := range record.Answers {
		var expected any
		if actual := answer.runQuery(n); json.Unmarshal(answer.Data, &expected, jsonutil.Lenient) != nil || !reflect.DeepEqual(actual.Value(), expected) {
			t.Errorf("%s\n got %.4000s\nwant %.4000s", answer.Query, actual.Raw, answer.Data)
		}
	}
	n.Do(`mutation($run: ID!, $id: ID!) { decideApproval(input: {runId: $run, approvalId: $id, approve: true}) { status } }`,
		harness.Variables{"run": record.Waiting, "id": record.Approval})
	if run := n.AwaitEnd(record.Waiting).Run; run.Output != "Saved." || len(options.Model.Requests()) != 1 {
		t.Errorf("after %d model calls, the run that waited is %+v", len(options.Model.Requests()), run)
	}
	// The stored projections must also agree with this version's fold of the old log.
	for _, run := range n.Do(`{ runs(first: 10) { nodes { id output items(first: 500) { nodes { text } } } } }`, nil).Get("runs.nodes").Array() {
		state := n.AwaitEnd(run.Get("id").Str)
		same := func(item *fold.Item, stored gjson.Result) bool { return item.Text == stored.Str }
		if state.Run.Output != run.Get("output").Str || !slices.EqualFunc(state.Items(), run.Get("items.nodes.#.text").Array(), same) {
			t.Errorf("the log of %s folds to something else than is stored", state.Run.Title)
		}
	}
}

func (a dumpAnswer) runQuery(n *harness.Node) gjson.Result {
	return n.WithToken(cmp.Or(a.Token, n.Token)).Do(a.Query, nil)
}

var dumpQueries = []string{
	`{ runs(first: 10) { nodes { id kind project sessionId title task squad status error output createdAt endedAt lastSeq
		summary { members toolCalls thoughts pendingApprovals } usage { inputTokens cachedTokens outputTokens costUsd }
		members { id role name status toolCalls parent { id } totalUsage { inputTokens outputTokens } } steps { id memberId needs status }
		tasks { id command status exitCode output { text modelReadBytes } } approvals { id tool input status } citations { source page openedBy } } } }`,
	`{ runs(first: 4) { nodes { items(first: 200) { nodes { key category status title text firstSeq lastSeq
		tool { name status wholeInput wholeOutput exitCode } } } } } }`,
	`{ runs(first: 10, search: "潮汐") { nodes { id items(first: 10, search: "潮汐") { nodes { key } } } } }`,
	`{ runs(first: 10, search: "RETENTION") { nodes { id items(first: 100, search: "RETENTION") { nodes { key } } } } }`,
	`{ tokens(first: 10) { nodes { id name access project role } } }`,
}

// nonPortableLinePattern matches the lines of a dump that are not SQL, or that not every Postgres knows.
var nonPortableLinePattern = regexp.MustCompile(`(?m)^(\\(un)?restrict |SET transaction_timeout ).*\n`)

func makeDump(t *testing.T, dir string) {
	n := harness.Start(t, harness.Options{Args: []string{"--demo"}})
	if run := n.AwaitEnd(n.Do(`{ runs(first: 1) { nodes { id } } }`, nil).Get("runs.nodes.0.id").Str).Run; run.Status != event.Succeeded {
		t.Fatalf("the demo is %s: %s", run.Status, run.Error)
	}
	careful := newDumpOptions(t)
	n.Options.Args, n.Options.Config, n.Options.Model = nil, careful.Config, careful.Model
	n.Restart()
	runIngest(t, n, "", findSample(t, "claude-code/bridge").Path)
	record := dumpRecord{Waiting: n.StartRun("careful", "Save the tides"), Files: map[string][]byte{}}
	record.Approval = n.AwaitState(record.Waiting, "the request", func(s *fold.State) bool { return len(s.Run.Approvals) > 0 }).Run.Approvals[0].ApprovalID

	record.Answers = []dumpAnswer{{
		Token: n.NewToken("READ", "", "writer").Secret,
		Query: `{ viewer { access project role } runs(first: 4) { nodes { id items(first: 100) { nodes { key role } } } } }`,
	}}
	for _, query := range dumpQueries {
		record.Answers = append(record.Answers, dumpAnswer{Query: strings.Join(strings.Fields(query), " ")})
	}
	// Stopping appends an event to the waiting run, so the queries are answered after the dump.
	n.Stop()
	sql := harness.StartProcess(t, exec.Command("pg_dump", "--no-owner", "--no-privileges", "--inserts", n.Options.DatabaseURL)).RequireSuccess().Stdout
	n.Restart()
	for i, answer := range record.Answers {
		record.Answers[i].Data = jsontext.Value(answer.runQuery(n).Raw)
	}

	for _, name := range []string{"id", "key"} {
		record.Files[name] = []byte(readFile(t, filepath.Join(n.Options.DataDir, name)))
	}
	encoded, err := json.Marshal(record, jsonutil.Lenient, jsontext.WithIndent(" "))
	if err != nil {
		t.Fatal(err)
	}
	harness.WriteFiles(t, dir, map[string]string{"database.sql": nonPortableLinePattern.ReplaceAllString(sql, ""), "record.json": string(encoded) + "\n"})
}
