package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

// commonWord occurs in most transcripts of coding agents, and absentWord in none.
const (
	commonWord = "return"
	absentWord = "quetzalcoatlus"
)

// An importCost is what one program takes to import the transcripts and search them.
type importCost struct {
	importCPU, rescanCPU                    time.Duration
	diskBytes, walBytes                     float64
	firstSearch, commonSearch, absentSearch float64
}

// measureImport imports the directory of -transcripts, and compares the binary with -baseline.
func (b *bench) measureImport(ctx context.Context) error {
	if b.transcripts == "" {
		log.Println("  skipped: it needs -transcripts")
		return nil
	}
	actual, err := b.importTranscripts(ctx)
	if err != nil {
		return err
	}
	var base importCost
	if b.baseline != "" {
		baselineBench := &bench{binary: b.baseline, dir: b.dir, postgres: b.postgres, transcripts: b.transcripts}
		if base, err = baselineBench.importTranscripts(ctx); err != nil {
			return fmt.Errorf("baseline: %w", err)
		}
	}
	const name = "baseline"
	b.addRatio("Import until searchable, CPU", "s", actual.importCPU.Seconds(), name, base.importCPU.Seconds(), atMost(1.0/8))
	b.addRatio("Disk", "MB", actual.diskBytes/1e6, name, base.diskBytes/1e6, atMost(1/6.4))
	b.addRatio("WAL written", "MB", actual.walBytes/1e6, name, base.walBytes/1e6, atMost(1.0/10))
	b.addRatio("Rescan with no change, CPU", "s", actual.rescanCPU.Seconds(), name, base.rescanCPU.Seconds(), atMost(1.0/50))
	b.addRatio("First search after the import", "ms", actual.firstSearch, name, base.firstSearch, target{})
	b.addRatio("Search for a common word", "ms", actual.commonSearch, name, base.commonSearch, atMost(1.0/10))
	b.addRatio("Search for an absent word", "ms", actual.absentSearch, name, base.absentSearch, target{})
	return nil
}

func (b *bench) importTranscripts(ctx context.Context) (cost importCost, err error) {
	home, err := os.MkdirTemp(b.dir, "home")
	if err != nil {
		return cost, err
	}
	err = b.runWithoutPeer(ctx, func(ctx context.Context, d *deployment) error {
		n := d.nodes[0]
		// ingestFiles returns the CPU time of the command, and of server and Postgres until finish has returned.
		ingestFiles := func(finish func() error) (time.Duration, error) {
			cmd := b.newCommand(ctx, home, n.token, "ingest", b.transcripts)
			cmd.Env = append(cmd.Env, "SQUADWATCH_URL=http://"+n.host)
			used, err := d.measureUsage(func() error {
				if output, err := cmd.CombinedOutput(); err != nil {
					return fmt.Errorf("ingest: %w: %.2000s", err, output)
				}
				return finish()
			})
			if err != nil {
				return 0, err
			}
			clientCPU := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			log.Printf("  client %s, server %s, Postgres %s", clientCPU.Round(time.Millisecond), used.serverCPU, used.postgresCPU)
			return clientCPU + used.serverCPU + used.postgresCPU, nil
		}
		diskBefore, diskErr := b.postgres.getDatabaseBytes(ctx)
		walBefore, walErr := b.postgres.getWALBytes(ctx)
		if err := errors.Join(diskErr, walErr); err != nil {
			return err
		}
		cost.importCPU, err = ingestFiles(func() (err error) {
			if cost.firstSearch, err = timeSearch(ctx, n, commonWord, 1, true); err != nil {
				return err
			}
			return d.waitUntilIdle(ctx)
		})
		diskAfter, diskErr := b.postgres.getDatabaseBytes(ctx)
		walAfter, walErr := b.postgres.getWALBytes(ctx)
		if err := errors.Join(err, diskErr, walErr); err != nil {
			return err
		}
		cost.diskBytes, cost.walBytes = diskAfter-diskBefore, walAfter-walBefore
		var rescanErr, commonErr, absentErr error
		cost.rescanCPU, rescanErr = ingestFiles(func() error { return nil })
		cost.commonSearch, commonErr = timeSearch(ctx, n, commonWord, 9, true)
		cost.absentSearch, absentErr = timeSearch(ctx, n, absentWord, 9, false)
		return errors.Join(rescanErr, commonErr, absentErr)
	})
	return cost, err
}

// timeSearch returns the median milliseconds of count searches for word.
func timeSearch(ctx context.Context, n *node, word string, count int, expectMatch bool) (float64, error) {
	var samples []time.Duration
	err := n.withConnection(ctx, func(c *conn) error {
		for range count {
			start := time.Now()
			runCount, err := c.countSearchResults(word)
			if err != nil {
				return err
			}
			if runCount > 0 != expectMatch {
				return fmt.Errorf("a search for %q found %d runs", word, runCount)
			}
			samples = append(samples, time.Since(start))
		}
		return nil
	})
	return getPercentile(samples, 50), err
}
