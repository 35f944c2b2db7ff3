package graph

import (
	"context"
	"errors"
	"strings"

	"squadwatch/graph/model"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

func (r mutationResolver) OpenRun(ctx context.Context, input model.OpenRunInput) (*model.Run, error) {
	if strings.TrimSpace(input.Title) == "" {
		return nil, apperror.New(errorcode.Invalid, "title must not be empty")
	}
	return toRunModel(r.Recorder.Open(ctx, store.NewRun{
		Kind: store.KindExternal, Scope: getScope(ctx),
		SessionID: derefOrZero(input.SessionID), Project: derefOrZero(input.Project), Key: derefOrZero(input.Key), At: derefOrZero(input.At),
		UnlessDeleted: derefOrZero(input.UnlessDeleted),
	}, event.Run{
		Title: input.Title, Task: derefOrZero(input.Task), Squad: derefOrZero(input.Squad),
		Scripted: derefOrZero(input.Scripted), Repository: derefOrZero(input.Repository), RerunOf: derefOrZero(input.RerunOf),
	}, nil))
}

func newExternalTarget(ctx context.Context, runID string) store.Target {
	return store.Target{RunID: runID, Scope: getScope(ctx), Kind: store.KindExternal}
}

func (r mutationResolver) AppendEvents(ctx context.Context, runID string, inputs []*event.Event) (*model.Appended, error) {
	events := getDecodedDetails(ctx)
	for _, e := range inputs {
		if e.Task != nil {
			e.Task.External = true
		}
		events = append(events, *e)
	}
	lastSeq, err := r.Recorder.Append(ctx, newExternalTarget(ctx, runID), events...)
	return &model.Appended{LastSeq: lastSeq}, err
}

func (r mutationResolver) FinishRun(ctx context.Context, runID string, status event.RunStatus, output, errorMessage *string) (*model.Run, error) {
	if !status.Ended() {
		return nil, apperror.New(errorcode.Invalid, "status must be SUCCEEDED, FAILED or CANCELLED, got %s", status)
	}
	var events []event.Event
	if output != nil {
		events = append(events, event.Event{Answer: &event.Answer{Text: *output}})
	}
	events = append(events, event.Event{Status: &event.StatusChange{Status: status, Error: derefOrZero(errorMessage)}})
	_, appendErr := r.Recorder.Append(ctx, newExternalTarget(ctx, runID), events...)
	if appendErr != nil && !errors.Is(appendErr, store.ErrRunEnded) {
		return nil, appendErr
	}
	run, err := toRunModel(r.Store.GetRun(ctx, getScope(ctx), runID))
	if err == nil && run.Status != status {
		return nil, apperror.New(errorcode.Conflict, "the run has already ended as %s", run.Status)
	}
	return run, err
}
