package main

import (
	"context"
	"fmt"
	"slices"
)

var (
	roles          = []string{"searcher", "analyst", "writer", "reviewer"}
	succeededEvent = []byte(`{"status":{"status":"SUCCEEDED"}}`)
)

// generateTranscript returns a finished run of that many events, in which members take turns to think, call a tool and answer.
func generateTranscript(size int) [][]byte {
	var events [][]byte
	for turn := 0; len(events) < size; turn++ {
		role := roles[turn%len(roles)]
		appendText := func(category string) {
			for piece := range 3 {
				events = append(events, encodeDelta(category, role, turn, getSampleText(len(events), deltaSize), piece == 2))
			}
		}
		call := func(fields string) {
			events = append(events, fmt.Appendf(nil, `{"detail":{"category":"TOOL_CALL","role":"%s","stepId":"work","itemId":"i%d","tool":{%s}}}`, role, turn, fields))
		}
		appendText("AGENT_THOUGHT")
		call(fmt.Sprintf(`"name":"read_file","status":"CALLING","input":"{\"path\":\"notes/%d.md\"}"`, turn))
		call(fmt.Sprintf(`"status":"SUCCEEDED","output":"%s","durationMs":12`, getSampleText(turn, 500)))
		appendText("STEP_OUTPUT")
	}
	return append(events[:size-1], succeededEvent)
}

// recordRun opens a run and gives it events.
func (c *conn) recordRun(title string, events [][]byte) (runID string, err error) {
	if runID, err = c.openRun(title); err != nil {
		return "", err
	}
	for batch := range slices.Chunk(events, 1000) {
		if _, err := c.appendNDJSON(runID, batch); err != nil {
			return "", err
		}
	}
	return runID, nil
}

// A runSummary is what the scenarios need to know about one.
type runSummary struct {
	id, path, status, failure   string
	lastSeq, members, toolCalls int
}

func (c *conn) getRun(id string) (runSummary, error) {
	value, err := c.runOperation(runOperation, variables{"runId": id}, "run")
	number := func(path string) int { return int(value.Get(path).Int()) }
	return runSummary{
		id: id, path: value.Get("path").Str, status: value.Get("status").Str, failure: value.Get("error").Str,
		lastSeq: number("lastSeq"), members: number("summary.members"), toolCalls: number("summary.toolCalls"),
	}, err
}

// seedRun records a transcript of that many events.
func (d *deployment) seedRun(ctx context.Context, size int) (seeded runSummary, err error) {
	err = d.nodes[0].withConnection(ctx, func(c *conn) error {
		id, err := c.recordRun("Transcript", generateTranscript(size))
		if err == nil {
			seeded, err = c.getRun(id)
		}
		return err
	})
	return seeded, err
}
