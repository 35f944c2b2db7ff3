package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"
)

// measureCommands times whole commands, start-up included, on a small run and on ones 10 and 100 times as large.
func (b *bench) measureCommands(ctx context.Context) error {
	small := b.scaleCount(1000, 20)
	return b.runWithoutPeer(ctx, func(ctx context.Context, d *deployment) error {
		for _, size := range []int{small, 10 * small, 100 * small} {
			if err := b.ingestAndExport(ctx, d.nodes[0], size); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) ingestAndExport(ctx context.Context, n *node, size int) error {
	// Files that begin alike are one source to `ingest`, so each has its own title.
	input := fmt.Appendf(nil, `{"run":{"title":"%d events"}}`+"\n%s\n", size, bytes.Join(generateTranscript(size-1), []byte("\n")))
	file := filepath.Join(b.dir, fmt.Sprintf("%d.ndjson", size))
	if err := os.WriteFile(file, input, 0o600); err != nil {
		return err
	}
	timed := func(name string, args ...string) ([]byte, error) {
		cmd := b.newCommand(ctx, b.dir, n.token, args...)
		var stderr bytes.Buffer
		cmd.Env, cmd.Stderr = append(cmd.Env, "SQUADWATCH_URL=http://"+n.host), &stderr
		start := time.Now()
		output, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w: %s", name, err, &stderr)
		}
		b.addMeasurement(sprintf("`%s`, %d events (%d kB)", name, size, len(input)/1000), "ms", toMilliseconds(time.Since(start)), target{})
		return output, nil
	}
	report, err := timed("ingest", "ingest", "--json", file)
	if err != nil {
		return err
	}
	report = bytes.TrimSpace(report)
	runID := gjson.GetBytes(report[bytes.LastIndexByte(report, '\n')+1:], "id").Str
	exported, err := timed("export", "export", runID)
	if err != nil {
		return err
	}
	ended := []byte(`"durationMs":12`)
	if actual, expected := bytes.Count(exported, ended), bytes.Count(input, ended); actual != expected {
		return fmt.Errorf("%d tool calls were ingested and %d exported", expected, actual)
	}
	_, err = timed("export --format markdown", "export", "--format", "markdown", runID)
	return err
}
