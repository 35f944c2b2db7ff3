// Command bench measures the built binary from outside, on loopback and with
// default settings, and prints a Markdown table. Where a PostGraphile server can
// do the same work, the two take turns on one Postgres. Run it from the top of a
// checkout, on Linux. A missed target is shown in the table; a wrong answer or a
// lost frame also makes the command fail.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A scenario starts its own servers on empty databases, and adds rows to the table.
type scenario struct {
	name string
	run  func(*bench, context.Context) error
}

var scenarios = []scenario{
	{"fanout", (*bench).measureFanOut},
	{"crowd", (*bench).measureManySubscribers},
	{"crowd-different", (*bench).measureDistinctQueries},
	{"crowd-two-nodes", (*bench).measureTwoNodes},
	{"append-single", (*bench).measureSingleAppends},
	{"append-batch", (*bench).measureBatchAppends},
	{"first-page", (*bench).measureFirstPage},
	{"history", (*bench).measureHistory},
	{"scrub", (*bench).measureScrubbing},
	{"growth", (*bench).measureItemGrowth},
	{"storage", (*bench).measureStorage},
	{"import", (*bench).measureImport},
	{"token-delay", (*bench).measureTokenDelay},
	{"wasm", (*bench).measureWASMSize},
	{"squads", (*bench).measureSquads},
	{"commands", (*bench).measureCommands},
}

// scenarioTimeout bounds a scenario whose server has stopped answering.
const scenarioTimeout = 6 * time.Minute

// A bench is what the scenarios share.
type bench struct {
	binary   string
	scale    float64
	withPeer bool
	// transcripts and baseline are the inputs of the scenario "import".
	transcripts, baseline string

	dir      string
	postgres *cluster
	table
}

func main() {
	log.SetFlags(log.Ltime)
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	b, selected := &bench{}, regexp.MustCompile("")
	flag.Func("run", "run the scenarios that match a `regexp`: "+strings.Join(names, ", "), func(pattern string) (err error) {
		selected, err = regexp.Compile(pattern)
		return err
	})
	flag.StringVar(&b.binary, "binary", "bin/squadwatch", "the `program` to measure")
	flag.Float64Var(&b.scale, "scale", 1, "multiply counts and durations by this `factor`; the targets are meant for 1")
	flag.BoolVar(&b.withPeer, "peer", true, "compare with PostGraphile, which needs Node.js 26 or newer")
	flag.StringVar(&b.transcripts, "transcripts", "", "a `directory` of agents' transcripts to import")
	flag.StringVar(&b.baseline, "baseline", "", "an earlier build of the `program` to compare the import with")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.runScenarios(ctx, slices.DeleteFunc(scenarios, func(s scenario) bool { return !selected.MatchString(s.name) }))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) runScenarios(ctx context.Context, selected []scenario) (err error) {
	switch {
	case len(selected) == 0:
		return errors.New("-run matches no scenario; -help lists them")
	case !(b.scale > 0 && b.scale <= 10):
		return errors.New("-scale must be above 0 and at most 10")
	}
	if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	if _, err := os.Stat(b.binary); err != nil {
		return fmt.Errorf("%w; run `make build`, or name a program with -binary", err)
	}
	machine, err := describeMachine()
	if err != nil {
		return fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	if b.withPeer {
		if err := installPeer(ctx); err != nil {
			return err
		}
	}
	if b.dir, err = os.MkdirTemp("", "squadwatch-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.postgres, err = startCluster(ctx); err != nil {
		return err
	}
	defer b.postgres.stop()

	for _, s := range selected {
		if ctx.Err() != nil {
			break
		}
		log.Println(s.name)
		// Ending the context closes the scenario's connections.
		limited, cancel := context.WithTimeout(ctx, time.Duration(max(b.scale, 1)*float64(scenarioTimeout)))
		if failure := errors.Join(s.run(b, limited), limited.Err()); failure != nil {
			b.addFailure(s.name)
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		cancel()
	}
	fmt.Printf("%s, shared by the servers, Postgres %s (fsync on) and the load generator. Scale %g.\n\n%s", machine, b.postgres.version, b.scale, &b.table)
	return err
}

// scaleCount scales a count, but not below least.
func (b *bench) scaleCount(n, minimum int) int { return max(int(float64(n)*b.scale), minimum) }

// scaleDuration scales a duration, but not below a second.
func (b *bench) scaleDuration(d time.Duration) time.Duration {
	return max(time.Duration(float64(d)*b.scale), time.Second)
}
