package upload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/adapter/native"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// maxInvalidLineWarnings bounds the warnings for one source. Further invalid lines are only counted.
const maxInvalidLineWarnings = 100

// A job decodes and uploads one run's files, or one stream.
type job struct {
	uploader *Uploader
	// sourceName identifies the source in messages. defaultTitle is used if the source has no title.
	sourceName, defaultTitle string
	isLive                   bool

	decoders         []*adapter.Decoder
	upload           *upload
	traces           traceSet
	invalidLineCount int
	endsMidLine      bool
	// pendingWarnings buffers warnings for invalid lines until the format is detected.
	pendingWarnings []string
	err             error
	// completeResult is set once the server has all of the source's events.
	completeResult *Result
}

// addDecoder returns a decoder for another input of the job. The first input is the primary one.
func (j *job) addDecoder(ctx context.Context, name string, opts adapter.Options, emit func(event.Event)) *adapter.Decoder {
	opts.Format = j.uploader.Format
	opts.OnInvalidLine = func(line int, err error) {
		if j.invalidLineCount++; j.invalidLineCount <= maxInvalidLineWarnings {
			j.pendingWarnings = append(j.pendingWarnings, fmt.Sprintf("%s: line %d skipped: %v", name, line, err))
		}
	}
	opts.OnSpans = func(request []byte) error { return j.sendSpans(ctx, request) }
	d := formats.NewDecoder(opts, emit)
	j.decoders = append(j.decoders, d)
	return d
}

// addEvent spools an event, starting the upload if this is the first.
func (j *job) addEvent(ctx context.Context, e event.Event) {
	if j.upload == nil && j.err == nil {
		var origin adapter.Origin
		for _, d := range j.decoders {
			if origin.RunKey == "" {
				origin = d.Origin()
			}
		}
		title := cmp.Or(j.uploader.Title, fmt.Sprintf("%s: %s", origin.Format, j.defaultTitle))
		j.upload, j.err = j.uploader.startUpload(ctx, origin.RunKey, event.TruncateEnd(title, event.MaxLineBytes), j.isLive)
	}
	if e.Run != nil && j.uploader.Title != "" {
		e.Run.Title = j.uploader.Title
	}
	if j.upload != nil {
		j.upload.spool.addEvent(e)
	}
}

// flush emits pendingWarnings if the format is known, and flushes the spool.
func (j *job) flush() {
	if j.decoders != nil && j.decoders[0].Origin().Format != "" {
		for _, message := range j.pendingWarnings {
			j.uploader.OnWarning(message)
		}
		j.pendingWarnings = nil
	}
	if j.upload != nil {
		j.upload.spool.flush(false)
	}
}

// computeOutcome returns the primary input's outcome: Interrupted if it ends during a turn, unless
// the format is native, which states its own status. It is zero for a sub-agent's file.
func (j *job) computeOutcome() adapter.Outcome {
	primary := j.decoders[0]
	outcome := primary.Outcome()
	switch origin := primary.Origin(); {
	case origin.SubAgent != "":
		return adapter.Outcome{}
	case outcome.Status == "" && origin.Format != native.Format:
		outcome.Status = event.Interrupted
	}
	return outcome
}

// finishUpload sends the remaining events and calls OnResult. The decoders must be closed.
func (j *job) finishUpload(ctx context.Context, outcome adapter.Outcome, deadline <-chan time.Time) error {
	j.flush()
	result := Result{Source: j.sourceName, Format: j.decoders[0].Origin().Format, InvalidLineCount: j.invalidLineCount, UnknownCounts: map[string]int{}, EndsMidLine: j.endsMidLine}
	for _, d := range j.decoders {
		for typeName, count := range d.UnknownCounts() {
			result.UnknownCounts[typeName] += count
		}
	}
	switch {
	case j.err != nil:
		return j.err
	case len(j.traces.ids) > 0:
		return j.endTraces(context.WithoutCancel(ctx), result)
	case j.upload == nil && result.Format != "":
		return apperror.New(errorcode.Invalid, "%s contains no agent events in format %s", j.sourceName, result.Format)
	case j.upload == nil && len(j.pendingWarnings) > 0:
		return apperror.New(errorcode.Invalid, "%s is not in a known format: expected one JSON object per line (%s)", j.sourceName, j.pendingWarnings[0])
	case j.upload == nil && len(result.UnknownCounts) == 0:
		return apperror.New(errorcode.Invalid, "%s is empty", j.sourceName)
	case j.upload == nil:
		return apperror.New(errorcode.Invalid, "%s is not in a known format (%s)", j.sourceName, formats.JoinNames())
	}
	switch err := j.upload.finishSending(outcome, deadline); {
	case errors.Is(err, errDeleted):
		j.reportDeleted()
		return nil
	case err != nil && !errors.Is(err, ErrCancelled):
		return err
	}
	result.Run, result.EventCount = *j.upload.resolver.run, j.upload.sentEventCount
	if j.upload.err == nil {
		j.completeResult = &result
	}
	j.uploader.OnResult(result)
	return nil
}

// reportDeleted reports that the source is skipped because its run was deleted.
func (j *job) reportDeleted() {
	j.uploader.OnResult(Result{Source: j.sourceName, Deleted: true, EndsMidLine: j.endsMidLine})
}

// saveUnsentEvents saves the spool to a file if err is not nil, and wraps err in an UnsentError.
// It is for sources that cannot be read again.
func (j *job) saveUnsentEvents(err error) error {
	if err == nil || j.upload == nil {
		return err
	}
	path, saveErr := j.upload.saveEvents()
	if saveErr != nil {
		return errors.Join(err, saveErr)
	}
	return &UnsentError{Path: path, Err: err}
}

func (j *job) close() {
	if j.upload != nil {
		j.upload.close()
	}
}
