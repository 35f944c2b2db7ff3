package upload

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// A Run is the destination of a source's events.
type Run struct {
	ID        string          `json:"id"`
	SessionID string          `json:"sessionId"`
	Path      string          `json:"path"`
	Title     string          `json:"title"`
	Status    event.RunStatus `json:"status"`
	LastSeq   int             `json:"lastSeq"`
}

const runFields = `{ id sessionId path title status lastSeq }`

type openRunInput struct {
	event.Run
	// Title is required, even if empty.
	Title     string    `json:"title"`
	Key       string    `json:"key"`
	At        time.Time `json:"at,omitzero"`
	SessionID string    `json:"sessionId,omitempty"`

	UnlessDeleted bool `json:"unlessDeleted"`
}

func openRun(ctx context.Context, c *client.Client, input openRunInput) (*Run, error) {
	var data struct{ OpenRun *Run }
	err := c.Do(ctx, `mutation($input: OpenRunInput!) { openRun(input: $input) `+runFields+` }`, client.Variables{"input": input}, &data)
	if apperror.HasCode(err, errorcode.Deleted) {
		return nil, errDeleted
	}
	return data.OpenRun, err
}

// fetchRunStatus returns "" for a run that has been deleted.
func fetchRunStatus(ctx context.Context, c *client.Client, runID string) (event.RunStatus, error) {
	var data struct{ Run Run }
	err := c.Do(ctx, `query($id: ID!) { run(id: $id) { status } }`, client.Variables{"id": runID}, &data)
	return data.Run.Status, err
}

func fetchEventsAfter(ctx context.Context, c *client.Client, runID string, seq int) ([]event.Event, error) {
	var data struct {
		Run struct {
			Events []struct{ Payload event.Event }
		}
	}
	err := c.Do(ctx, `query($id: ID!, $after: Int) { run(id: $id) { events(afterSeq: $after, first: 1000) { payload } } }`,
		client.Variables{"id": runID, "after": seq}, &data)
	events := make([]event.Event, len(data.Run.Events))
	for i, e := range data.Run.Events {
		events[i] = e.Payload
	}
	return events, err
}

func appendEvents(ctx context.Context, c *client.Client, runID string, events []event.Event) error {
	body := bytes.NewBuffer(make([]byte, 0, min(len(events)<<10, 2*maxBatchBytes)))
	for i := range events {
		if err := jsonutil.WriteLine(body, &events[i]); err != nil {
			return err
		}
	}
	return postBody(ctx, c, "/api/runs/"+url.PathEscape(runID)+"/events", "application/x-ndjson", body.Bytes())
}

func postBody(ctx context.Context, c *client.Client, path, contentType string, body []byte) error {
	response, err := c.Request(ctx, http.MethodPost, path, contentType, bytes.NewReader(body))
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, response.Body) // Draining the body allows the connection to be reused.
	return response.Body.Close()
}
