package graph

import (
	"context"
	"time"

	"squadwatch/graph/model"
	"squadwatch/server/api/auth"
	"squadwatch/server/engine/state"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

func (r mutationResolver) StartRun(ctx context.Context, input model.StartRunInput) (*model.Run, error) {
	limits, err := parseRunLimits(input.Limits)
	if err != nil {
		return nil, err
	}
	return toRunModel(r.Engine.StartRun(ctx, getScope(ctx), state.StartRunParams{
		Prompt: input.Task, Squad: derefOrZero(input.Squad), Title: derefOrZero(input.Title),
		SessionID: derefOrZero(input.SessionID), Project: derefOrZero(input.Project), Limits: limits,
		IdempotencyKey: derefOrZero(input.IdempotencyKey),
	}))
}

func parseRunLimits(input *model.LimitsInput) (state.Limits, error) {
	requested := derefOrZero(input)
	for _, limit := range []struct {
		name  string
		value *int
	}{{"turns", requested.Turns}, {"tokens", requested.Tokens}, {"seconds", requested.Seconds}} {
		if limit.value != nil && *limit.value < 1 {
			return state.Limits{}, apperror.New(errorcode.Invalid, "limits.%s must be at least 1, got %d; omit it for the server's default", limit.name, *limit.value)
		}
	}
	return state.Limits{Turns: derefOrZero(requested.Turns), Tokens: derefOrZero(requested.Tokens), Time: time.Duration(derefOrZero(requested.Seconds)) * time.Second}, nil
}

func (r mutationResolver) CancelRun(ctx context.Context, runID string) (*model.Run, error) {
	return toRunModel(r.Engine.CancelRun(ctx, getScope(ctx), runID))
}

func (r mutationResolver) Rerun(ctx context.Context, runID string, fromStep *string, input *model.LimitsInput, idempotencyKey *string) (*model.Run, error) {
	limits, err := parseRunLimits(input)
	if err != nil {
		return nil, err
	}
	return toRunModel(r.Engine.Rerun(ctx, getScope(ctx), runID, derefOrZero(fromStep), limits, derefOrZero(idempotencyKey)))
}

func (r mutationResolver) StopMember(ctx context.Context, runID, memberID string) (*model.Member, error) {
	run, err := toRunModel(r.Engine.StopMember(ctx, getScope(ctx), runID, memberID))
	if err != nil {
		return nil, err
	}
	return run.FindMember(memberID), nil
}

func (r mutationResolver) SteerMember(ctx context.Context, runID, memberID, text string, idempotencyKey *string) (*model.Member, error) {
	run, err := toRunModel(r.Engine.SteerMember(ctx, getScope(ctx), runID, memberID, text, derefOrZero(idempotencyKey)))
	if err != nil {
		return nil, err
	}
	return run.FindMember(memberID), nil
}

func (r mutationResolver) DecideApproval(ctx context.Context, input model.DecideApprovalInput) (*model.Approval, error) {
	run, err := toRunModel(r.Engine.DecideApproval(ctx, getScope(ctx), input.RunID, event.Decision{
		ApprovalID: input.ApprovalID, Approved: input.Approve, ForRun: derefOrZero(input.ForRun),
		Reason: derefOrZero(input.Reason), DecidedBy: auth.GetPrincipal(ctx).Name,
	}))
	if err != nil {
		return nil, err
	}
	return run.NewApproval(run.FindApproval(input.ApprovalID)), nil
}

func (r mutationResolver) KillTask(ctx context.Context, runID, taskID string) (*model.Task, error) {
	run, err := toRunModel(r.Engine.KillTask(ctx, getScope(ctx), runID, taskID))
	if err != nil {
		return nil, err
	}
	return run.NewTask(run.FindTask(taskID)), nil
}

func (r mutationResolver) CreateSession(ctx context.Context, title, project *string) (*model.Session, error) {
	if len(derefOrZero(title)) > event.MaxLineBytes {
		return nil, apperror.New(errorcode.Invalid, "title is longer than the limit of %d bytes", event.MaxLineBytes)
	}
	session, err := r.Store.Sessions.Create(ctx, getScope(ctx), derefOrZero(project), r.Recorder.Redact(derefOrZero(title)))
	return toSessionModel(session), err
}

func (r mutationResolver) SendMessage(ctx context.Context, sessionID *string, text string, idempotencyKey *string) (*model.Run, error) {
	return toRunModel(r.Engine.SendMessage(ctx, getScope(ctx), derefOrZero(sessionID), text, derefOrZero(idempotencyKey)))
}

func (r mutationResolver) DeleteRun(ctx context.Context, runID string) (bool, error) {
	return true, r.Engine.Deleter.DeleteRun(ctx, getScope(ctx), runID)
}

func (r mutationResolver) DeleteSession(ctx context.Context, sessionID string) (bool, error) {
	return true, r.Engine.Deleter.DeleteSession(ctx, getScope(ctx), sessionID)
}
