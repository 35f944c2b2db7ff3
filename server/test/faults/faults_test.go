package faults

import (
	"context"
	"encoding/json/v2"
	"flag"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"squadwatch/server/cli/client"
	"squadwatch/server/test/harness"
	"squadwatch/shared/jsonutil"
)

var (
	faultCount = flag.Int("faults", 14, "how many faults to inflict")
	faultSeed  = flag.Uint64("seed", 1, "chooses the faults, their order and their targets")
)

// recordHistory runs the workload while it injects faults, and then waits up to timeout for it to finish.
func recordHistory(c *cluster, count int, kinds []fault, timeout time.Duration) *history {
	t := c.t
	ctx, cancel := context.WithCancel(t.Context())
	w := &workload{cluster: c, history: history{RoleTexts: map[string]string{}}}
	var dashboard sync.WaitGroup
	defer w.clients.Wait()
	defer dashboard.Wait()
	defer cancel()

	// The dashboard has a cursor before the first run begins, so it must miss none.
	vars := client.Variables{"role": watchedRole}
	first, gotCursor := context.WithCancel(ctx)
	w.followAcrossNodes(first, itemsQuery, vars, func(m message) {
		vars["after"] = m.ProcessItems.Cursor
		gotCursor()
	})
	dashboard.Go(func() { w.followItems(ctx, vars, w.history.RoleTexts) })

	work, giveUp := context.WithCancel(ctx)
	defer giveUp()
	w.startClients(work)
	c.injectFaults(*faultSeed, count, kinds)
	w.isStopping.Store(true)
	defer time.AfterFunc(timeout, giveUp).Stop()
	w.clients.Wait()

	events := 0
	for _, run := range w.history.Runs {
		readStored(ctx, c.nodes[0], run)
		events += len(run.Stored.Log)
	}
	for deadline, behind := time.Now().Add(timeout), true; behind && time.Now().Before(deadline); time.Sleep(retryDelay) {
		w.mu.Lock()
		behind = checkRoleTexts(&w.history) != nil
		w.mu.Unlock()
	}
	squadRuns := len(slices.DeleteFunc(slices.Clone(w.history.Runs), func(r *runHistory) bool { return !r.Squad }))
	t.Logf("seed %d: %d faults, %d runs (%d by squads), %d events, %d resumed subscriptions",
		*faultSeed, count, len(w.history.Runs), squadRuns, events, w.resumeCount.Load())
	return &w.history
}

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	idle := countGoroutines(t, c.nodes[0])
	h := recordHistory(c, *faultCount, allFaults, harness.DefaultTimeout)
	for _, p := range guarantees {
		if err := p.check(h); err != nil {
			t.Errorf("broken: %s\n%.4000v", p.name, err)
		}
	}
	// A startRun that timed out may have begun a run that no client knows of.
	harness.WaitUntil(t, "every run to end", func() bool {
		return len(c.nodes[0].Do(`{ running: runs(status: RUNNING) { nodes { id } } queued: runs(status: QUEUED) { nodes { id } } }`, nil).
			Get("[running.nodes,queued.nodes].@flatten").Array()) == 0
	})
	for _, node := range c.nodes {
		awaitIdle(t, node, idle)
	}
	if !t.Failed() {
		checkValidatorsCanFail(t, h)
	}
}

func checkValidatorsCanFail(t *testing.T, validHistory *history) {
	text := []byte(encodeJSON(validHistory))
	for _, p := range guarantees {
		var h history
		if err := json.Unmarshal(text, &h, jsonutil.Lenient); err != nil {
			t.Fatal(err)
		}
		first := func(squad bool) *runHistory {
			return h.Runs[slices.IndexFunc(h.Runs, func(r *runHistory) bool { return r.Squad == squad })]
		}
		if p.corrupt(&h, first(false), first(true)); p.check(&h) == nil {
			t.Errorf("the validator accepts a spoiled history: %s", p.name)
		}
	}
}

// The same clients and validators must notice when the real system breaks a promise.
func TestValidatorsDetectGuaranteeViolations(t *testing.T) {
	t.Parallel()
	// Postgres acknowledges commits that are not on disk, and forgets the keys that make events once-only.
	c := startCluster(t, "synchronous_commit=off")
	for _, sabotage := range []string{
		`create function forget() returns trigger language plpgsql as 'begin return null; end'`,
		`create trigger forget before insert on event_keys for each row execute function forget()`,
		`create function forget_packed() returns trigger language plpgsql as 'begin new.event_keys = null; return new; end'`,
		`create trigger forget before insert on packed_commits for each row execute function forget_packed()`,
		`checkpoint`,
	} {
		c.execStatement(sabotage)
	}
	mustCatch := func(name string, h *history) {
		if guarantees[slices.IndexFunc(guarantees, func(p guarantee) bool { return p.name == name })].check(h) == nil {
			t.Errorf("nothing noticed that this was broken: %s", name)
		}
	}
	// A crash could lose the very events that were recorded twice, so the first recording has none.
	mustCatch(exactlyOnce, recordHistory(c, 1, []fault{{"none", func(*cluster, *harness.Node, int) {}}}, 3*time.Second))
	mustCatch(durability, recordHistory(c, 2, []fault{{"lose the newest commits", loseCommits}}, 3*time.Second))
}

// loseCommits crashes Postgres once it has unflushed commits.
func loseCommits(c *cluster, _ *harness.Node, _ int) {
	const position = `select position from log_head`
	c.signalPostgres("walwriter", syscall.SIGSTOP)
	before, _ := c.queryInteger(position) // Failing that, the wait is only shorter.
	harness.WaitUntil(c.t, "more commits", func() bool {
		now, _ := c.queryInteger(position)
		return now > before+100
	})
	c.crashPostgres("walwriter")
}
