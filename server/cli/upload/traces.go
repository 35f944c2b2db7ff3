package upload

import (
	"context"
	"errors"
	"maps"
	"slices"

	"squadwatch/server/adapter/otlp"
)

// A traceSet lists a source's traces that have spans with content, in input order, and counts those spans.
type traceSet struct {
	ids        []string
	spanCounts map[string]int
}

// sendSpans forwards request to the server, which stores spans until their parents arrive.
// It returns only parse errors; a request error is stored in j.err and ends the job.
func (j *job) sendSpans(ctx context.Context, request []byte) error {
	traces, err := otlp.ParseSpans(request, true)
	if err != nil || j.err != nil {
		return err
	}
	if j.traces.spanCounts == nil {
		j.traces.spanCounts = map[string]int{}
	}
	path := "/v1/traces"
	if j.uploader.Reimport {
		path += "?reimport=true"
	}
	j.err = j.uploader.retryWithTimeout(ctx, func(ctx context.Context) error {
		return postBody(ctx, j.uploader.Client, path, "application/json", request)
	})
	for _, id := range slices.Sorted(maps.Keys(traces)) {
		for _, span := range traces[id] {
			if span.Content == nil {
				continue
			}
			if j.traces.spanCounts[id]++; j.traces.spanCounts[id] == 1 {
				j.traces.ids = append(j.traces.ids, id)
			}
		}
	}
	return nil
}

// endTraces marks each trace as complete on the server, and reports its run.
func (j *job) endTraces(ctx context.Context, result Result) error {
	r := j.uploader
	for _, id := range j.traces.ids {
		err := r.retryWithTimeout(ctx, func(ctx context.Context) error {
			if err := postBody(ctx, r.Client, "/v1/traces?end="+id, "application/json", []byte("{}")); err != nil {
				return err
			}
			run, err := openRun(ctx, r.Client, openRunInput{Key: otlp.FormatRunKey(id), Title: j.defaultTitle, UnlessDeleted: true})
			if err == nil {
				result.Run, result.SpanCount = *run, j.traces.spanCounts[id]
			}
			return err
		})
		if errors.Is(err, errDeleted) {
			j.reportDeleted()
			continue
		}
		if err != nil {
			return err
		}
		r.OnOpen(result.Run)
		r.OnResult(result)
	}
	return nil
}
