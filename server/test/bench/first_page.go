package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

func (b *bench) measureFirstPage(ctx context.Context) error {
	return compareSizes(ctx, b, "events", 500, b.scaleCount(100_000, 1000), (*deployment).seedRun,
		readCase[runSummary]{"First 100 items", readFirstItems}, readCase[runSummary]{"Prerendered squad page", readSquadPage})
}

func readFirstItems(c *conn, r runSummary) error {
	count, err := c.runOperation(itemsOperation, variables{"runId": r.id, "first": 100}, "run.items.nodes.#")
	if err == nil && count.Int() != 100 {
		return fmt.Errorf("a page of 100 items has %d", count.Int())
	}
	return err
}

func readSquadPage(c *conn, r runSummary) error {
	page, err := c.getPage(r.path)
	if err == nil && !bytes.Contains(page, []byte("data-item-key=")) {
		return errors.New("the squad page shows no item before the WASM loads")
	}
	return err
}
