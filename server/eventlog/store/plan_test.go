package store_test

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

type planNode struct {
	NodeType  string     `json:"Node Type"`
	Relation  string     `json:"Relation Name"`
	Index     string     `json:"Index Name"`
	IndexCond string     `json:"Index Cond"`
	Filter    string     `json:"Filter"`
	Children  []planNode `json:"Plans"`
}

var (
	// perEventTables matches the tables, and their indexes, that one request can grow by thousands of rows.
	perEventTables  = regexp.MustCompile(`^(log|event_keys|items|item_states|item_versions|tool_texts|run_checkpoints|packed_commits|search_blocks)(_pkey|_run_id_.*)?$`)
	singleRowTables = []string{"log_head", "projection_offset"}
	// keyFilter matches a comparison of a key column that no index condition covers.
	keyFilter = regexp.MustCompile(`[(.](run_id|key|first_seq) = [^A]`)
)

// findUnboundedScans describes the nodes whose cost grows with a table instead of with the result.
func findUnboundedScans(node planNode) (scans []string) {
	// A search of all runs tests every signature.
	if node.Relation == "search_blocks" && node.IndexCond == "" && strings.HasPrefix(node.Filter, "((signature IS NULL)") {
		return nil
	}
	// A scan for due retries discards only the rows of failing runs.
	sequential := node.NodeType == "Seq Scan" && !slices.Contains(singleRowTables, node.Relation) && node.Filter != "(retry_at <= now())"
	fullIndexScan := perEventTables.MatchString(node.Index) && node.IndexCond == ""
	filteredKey := perEventTables.MatchString(node.Relation) && keyFilter.MatchString(node.Filter)
	firstSeqOnOtherIndex := strings.HasPrefix(node.Index, "items_run_id_") && strings.Contains(node.IndexCond, "first_seq = ") && !strings.Contains(node.IndexCond, "first_seq = ANY")
	if sequential || fullIndexScan || filteredKey || firstSeqOnOtherIndex {
		scans = append(scans, fmt.Sprintf("%s on %s %s, condition %q, filter %q", node.NodeType, node.Relation, node.Index, node.IndexCond, node.Filter))
	}
	for _, child := range node.Children {
		scans = append(scans, findUnboundedScans(child)...)
	}
	return scans
}

// exerciseRun creates a run of itemCount items, then projects, indexes and reads it.
func exerciseRun(t *testing.T, log *eventlogtest.Log, itemCount int) (runID string) {
	ctx, s, scope := t.Context(), log.Store, store.Scope{Project: "default"}
	runID = log.OpenRun()
	for round := range 2 {
		events := []event.Event{{Answer: &event.Answer{Append: true}}}
		for i := range itemCount {
			e := eventlogtest.NewDelta(fmt.Sprint("item", i), "ends in sk-")
			e.Key, e.Detail.Tool = fmt.Sprint(round, "/", i), &event.Tool{Output: strings.Repeat("long ", 2000)}
			events = append(events, e)
		}
		log.Append(runID, events...)
		requireNoError(t, s.Projector.ProjectAll(ctx))
	}
	log.Append(runID, eventlogtest.NewSuccessEvent())
	requireNoError(t, s.Projector.ProjectAll(ctx))
	run := eventlogtest.Must(s.GetRun(ctx, scope, runID))(t)
	head := eventlogtest.Must(s.Log.GetHead(ctx))(t).Position
	items := eventlogtest.Must(s.ListChangedItems(ctx, scope, run.Run, store.ItemFilter{Search: "long"}, 1, pagination.Page{First: 10}))(t).Nodes
	eventlogtest.Must(s.GetSnapshot(ctx, scope, runID, fold.Window{Last: 5, AtSeq: 3, Keys: []string{items[0].Key}}))(t)
	eventlogtest.Must(s.ListRuns(ctx, scope, store.RunFilter{Search: "long"}, pagination.Page{First: 1}))(t)
	eventlogtest.Must(s.Log.ListRowsAfter(ctx, head-1))(t)
	eventlogtest.Must(s.Log.ListRunRowsAfter(ctx, runID, 1))(t)
	eventlogtest.Must(s.Log.ListLiveRuns(ctx, scope, head))(t)
	eventlogtest.Must(s.Log.ListEndedRuns(ctx, scope, head, "", 1))(t)
	_, _, cursorErr := s.Log.GetRunCursor(ctx, runID, head)
	_, _, changesErr := s.Log.ListChanges(ctx, scope, head-1, head)
	_, _, newestErr := s.GetNewestItemsCursor(ctx, scope, run.Run, store.ItemFilter{}, 1)
	requireNoError(t, errors.Join(cursorErr, changesErr, newestErr))
	return runID
}

// acquireAllConnections waits until no background worker uses a connection of pool.
func acquireAllConnections(t *testing.T, pool *pgxpool.Pool) []*pgxpool.Conn {
	for ; ; time.Sleep(5 * time.Millisecond) {
		conns := pool.AcquireAllIdle(t.Context())
		if len(conns) == int(pool.Stat().TotalConns()) {
			return conns
		}
		for _, conn := range conns {
			conn.Release()
		}
	}
}

// listPreparedStatements maps the SQL of the store's prepared statements to their parameter counts.
func listPreparedStatements(t *testing.T, s *store.Store) map[string]int {
	statements := map[string]int{}
	for _, pool := range []*pgxpool.Pool{s.DB.Pool, s.DB.Dedicated} {
		for _, conn := range acquireAllConnections(t, pool) {
			rows, _ := conn.Query(t.Context(), `select statement, cardinality(parameter_types) from pg_prepared_statements
				where statement ~ '^(select|with|insert|update|delete)' and statement !~* 'pg_prepared|pg_catalog|information_schema|goose|river'`)
			var sql string
			var parameterCount int
			_, err := pgx.ForEachRow(rows, []any{&sql, &parameterCount}, func() error {
				statements[sql] = parameterCount
				return nil
			})
			conn.Release()
			requireNoError(t, err)
		}
	}
	return statements
}

func TestPlansCachedForSmallTablesHaveNoUnboundedScans(t *testing.T) {
	t.Parallel()
	for _, size := range []struct{ runCount, itemCount int }{{0, 0}, {1, 1}, {10, 1}, {10, 5}} {
		t.Run(fmt.Sprintf("%d runs of %d items", size.runCount, size.itemCount), func(t *testing.T) {
			t.Parallel()
			log, ctx := eventlogtest.New(t), t.Context()
			requireNoError(t, log.Store.Writer.DeleteRun(ctx, store.Unrestricted, exerciseRun(t, log, 1)))
			disablePacking(t, log)
			requireNoError(t, log.Store.Writer.DeleteRun(ctx, store.Unrestricted, exerciseRun(t, log, 1)))
			for range size.runCount {
				exerciseRun(t, log, size.itemCount)
			}
			statements := listPreparedStatements(t, log.Store)
			if len(statements) < 40 {
				t.Fatalf("found %d prepared statements, expected at least 40", len(statements))
			}
			conn := eventlogtest.Must(log.Store.DB.Pool.Acquire(ctx))(t).Hijack()
			defer conn.Close(ctx)
			eventlogtest.Must(conn.Exec(ctx, `set plan_cache_mode = force_generic_plan;
				analyze runs, run_states, log, event_keys, items, item_states, item_versions, tool_texts, run_checkpoints, packed_commits, search_blocks`))(t)
			for sql, parameterCount := range statements {
				arguments := ""
				if parameterCount > 0 {
					arguments = "(null" + strings.Repeat(", null", parameterCount-1) + ")"
				}
				results := eventlogtest.Must(conn.PgConn().Exec(ctx, `prepare tested as `+sql+`; explain (format json) execute tested`+arguments+`; deallocate tested`).ReadAll())(t)
				var plans []struct{ Plan planNode }
				requireNoError(t, json.Unmarshal(results[1].Rows[0][0], &plans))
				if scans := findUnboundedScans(plans[0].Plan); len(scans) > 0 {
					t.Errorf("%s\nhas unbounded scans: %s", sql, strings.Join(scans, "; "))
				}
			}
		})
	}
}
