package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/cli/client"
	"squadwatch/server/platform/embeddedpg"
	"squadwatch/server/test/harness"
)

// A cluster is three nodes on a Postgres of their own.
type cluster struct {
	t        *testing.T
	database string
	nodes    []*harness.Node
	// clients has one for each node. Unlike nodes, it is for any goroutine.
	clients []*client.Client
	token   string
	// stalls delivers a stall duration to subscribers that are between two reads.
	stalls chan time.Duration
	// resumeIndexes holds, for each paused node, the index of the fault before which it is resumed.
	resumeIndexes map[*harness.Node]int
}

func startCluster(t *testing.T, settings ...string) *cluster {
	database, err := embeddedpg.Start(t.Context(), t.TempDir(), settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(database.Stop)
	first := harness.Start(t, harness.Options{DatabaseURL: database.URL, Model: llmtest.New(t, appendMarkerModel)})
	c := &cluster{
		t: t, database: database.URL, nodes: []*harness.Node{first, first.StartPeer(), first.StartPeer()}, token: first.Token,
		stalls: make(chan time.Duration), resumeIndexes: map[*harness.Node]int{},
	}
	for _, node := range c.nodes {
		c.clients = append(c.clients, node.Client)
	}
	return c
}

func (c *cluster) pickClient() *client.Client { return c.clients[rand.N(len(c.clients))] }

// A fault is injected into a running node or the database. The function returns when the next fault may start.
type fault struct {
	name   string
	inject func(c *cluster, node *harness.Node, number int)
}

// longPauseFaultCount is a number of faults, which are at least faultInterval apart. It exceeds a node's lease.
const (
	faultInterval       = time.Second
	longPauseFaultCount = 12
)

var (
	crashPostgres = fault{"crash Postgres", func(c *cluster, _ *harness.Node, _ int) { c.crashPostgres("checkpointer") }}
	allFaults     = []fault{
		{"pause a node, past its lease unless another is paused", func(c *cluster, node *harness.Node, number int) {
			if len(c.resumeIndexes) == 0 {
				c.pauseNode(node, number+longPauseFaultCount)
			} else {
				c.pauseNode(node, number+2)
			}
		}},
		{"kill a node", func(_ *cluster, node *harness.Node, _ int) {
			node.Kill()
			node.Restart()
		}},
		{"stop a node", func(_ *cluster, node *harness.Node, _ int) { node.Restart() }},
		{"pause a node briefly", func(c *cluster, node *harness.Node, number int) { c.pauseNode(node, number+1) }},
		crashPostgres,
		{"cut LISTEN", func(c *cluster, _ *harness.Node, _ int) {
			harness.WaitUntil(c.t, "a listener to cut", func() bool {
				cut, _ := c.queryInteger(`select count(pg_terminate_backend(pid)) from pg_stat_activity where query ilike 'listen %'`)
				return cut > 0
			})
		}},
		{"stall readers", func(c *cluster, _ *harness.Node, _ int) {
			for over := time.After(faultInterval / 2); ; {
				select {
				case c.stalls <- 3 * faultInterval:
				case <-over:
					return
				}
			}
		}},
	}
)

// injectFaults injects count faults from permutations of kinds that seed determines, so that each kind
// is equally frequent, and then restores the cluster. The first permutation is the identity,
// so that the long pause ends within a short run.
func (c *cluster) injectFaults(seed uint64, count int, kinds []fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	deck := slices.Clone(kinds)
	for number := range count {
		time.Sleep(faultInterval + time.Duration(random.Int64N(int64(faultInterval/2))))
		c.resumeNodes(number)
		if number > 0 && number%len(deck) == 0 {
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		running := slices.DeleteFunc(slices.Clone(c.nodes), func(n *harness.Node) bool { return c.resumeIndexes[n] > 0 })
		node, next := running[random.IntN(len(running))], deck[number%len(deck)]
		c.t.Logf("%s fault %d: %s (node %d)", time.Now().Format(time.TimeOnly), number+1, next.name, slices.Index(c.nodes, node))
		next.inject(c, node, number)
	}
	c.resumeNodes(count + longPauseFaultCount)
}

func (c *cluster) pauseNode(node *harness.Node, until int) {
	node.Pause()
	c.resumeIndexes[node] = until
}

func (c *cluster) resumeNodes(number int) {
	for node, at := range c.resumeIndexes {
		if at <= number {
			node.Resume()
			delete(c.resumeIndexes, node)
		}
	}
}

// crashPostgres kills one of its processes. Postgres then ends all the others,
// discards its memory and recovers from the write-ahead log.
func (c *cluster) crashPostgres(process string) {
	victim := c.signalPostgres(process, syscall.SIGKILL)
	harness.WaitUntil(c.t, "Postgres to recover", func() bool {
		successor, err := c.findPostgresPID(process)
		return err == nil && successor != victim
	})
}

func (c *cluster) signalPostgres(process string, signal syscall.Signal) (pid int) {
	pid, err := c.findPostgresPID(process)
	if err == nil {
		err = syscall.Kill(pid, signal)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return pid
}

func (c *cluster) findPostgresPID(process string) (int, error) {
	return c.queryInteger(`select pid from pg_stat_activity where backend_type = '` + process + `'`)
}

// queryInteger runs a query that returns one integer.
func (c *cluster) queryInteger(sql string) (n int, err error) {
	err = c.withConnection(func(ctx context.Context, conn *pgx.Conn) error { return conn.QueryRow(ctx, sql).Scan(&n) })
	return n, err
}

func (c *cluster) execStatement(sql string) {
	err := c.withConnection(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) withConnection(use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.DefaultTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(ctx, conn)
}
