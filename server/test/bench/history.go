package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// rareWord is in three runs: the oldest, the newest and one between. Its letters, pairs and triples are in many.
	rareWord        = "astrolabe"
	rareRunCount    = 3
	historyPageSize = 50
	historyTitle    = "Notes on "
)

func (b *bench) measureHistory(ctx context.Context) error {
	return compareSizes(ctx, b, "runs", b.scaleCount(1000, historyPageSize), b.scaleCount(100_000, 2*historyPageSize), (*deployment).seedHistory,
		readCase[string]{"History page by GraphQL", readNewestRuns},
		readCase[string]{"Prerendered home page", readHomePage},
		readCase[string]{"Search for a rare word", findRareRuns})
}

// seedHistory records short finished runs, and returns the rare word once search finds it in all that have it.
func (d *deployment) seedHistory(ctx context.Context, runs int) (word string, err error) {
	err = d.nodes[0].runWorkers(ctx, producerCount, func(_ context.Context, c *conn, producer int) error {
		for n := producer; n < runs; n += producerCount {
			text := getSampleText(n, 200)
			if n == 0 || n == runs/2 || n == runs-1 {
				text += " " + rareWord
			}
			if _, err := c.recordRun(historyTitle+getSampleText(n, 30), [][]byte{encodeThought(0, text, true), succeededEvent}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return rareWord, d.nodes[0].withConnection(ctx, func(c *conn) error {
		for {
			if found, err := c.countSearchResults(rareWord); err != nil || found >= rareRunCount {
				return err
			}
			if err := sleepContext(ctx, time.Second); err != nil {
				return fmt.Errorf("waiting for the search index: %w", err)
			}
		}
	})
}

func (c *conn) countSearchResults(word string) (runs int, err error) {
	count, err := c.runOperation(searchOperation, variables{"text": word}, "runs.nodes.#")
	return int(count.Int()), err
}

func readNewestRuns(c *conn, _ string) error {
	count, err := c.runOperation(historyOperation, variables{"first": historyPageSize}, "runs.nodes.#")
	if err == nil && count.Int() != historyPageSize {
		return fmt.Errorf("a page of %d runs has %d", historyPageSize, count.Int())
	}
	return err
}

func readHomePage(c *conn, _ string) error {
	page, err := c.getPage("/")
	if err == nil && !bytes.Contains(page, []byte(historyTitle)) {
		return errors.New("the home page shows no run before the WASM loads")
	}
	return err
}

func findRareRuns(c *conn, word string) error {
	found, err := c.countSearchResults(word)
	if err == nil && found != rareRunCount {
		return fmt.Errorf("%q is in %d runs, and search finds %d", word, rareRunCount, found)
	}
	return err
}
