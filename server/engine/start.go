package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

const (
	defaultSquad = "standard"
	// maxHistoryTurns and maxHistoryBytes bound the session history that a new run receives.
	maxHistoryTurns = 50
	maxHistoryBytes = 100 << 10
	maxListedFiles  = 100

	commitCheckTimeout = 2 * time.Second
)

// StartRun queues a run. Its execution is independent of ctx.
func (e *Engine) StartRun(ctx context.Context, scope store.Scope, params state.StartRunParams) (*store.Run, error) {
	arguments := []string{"startRun", params.Prompt, params.Squad, params.Title, params.SessionID, params.Project, formatLimits(params.Limits)}
	return e.mutateOnce(ctx, scope, params.IdempotencyKey, arguments, func(key *state.IdempotencyKey) (*store.Run, error) {
		return e.startRun(ctx, store.NewRun{Scope: scope}, key, params, params.Prompt)
	})
}

// startRun is StartRun for a prompt that a model may have written; userMessages is the text that a user wrote.
func (e *Engine) startRun(ctx context.Context, spec store.NewRun, key *state.IdempotencyKey, params state.StartRunParams, userMessages ...string) (*store.Run, error) {
	squad, err := e.getUsableSquad(strings.ToLower(cmp.Or(strings.TrimSpace(params.Squad), defaultSquad)))
	if err = cmp.Or(state.CheckText("task", params.Prompt, event.MaxPromptBytes), checkLimits(params.Limits), err); err != nil {
		return nil, err
	}
	history, err := e.loadSessionHistory(ctx, spec.Scope, params.SessionID)
	if err != nil {
		return nil, err
	}
	spec.ID, spec.Kind, spec.SessionID, spec.Project = store.NewID(), store.KindSquad, params.SessionID, params.Project
	request := state.Request{Prompt: params.Prompt, UserMessages: append(history.userMessages, userMessages...)}
	if i := slices.IndexFunc(history.runs, func(run *store.Run) bool { return run.Kind != store.KindChat && run.Output != "" }); i >= 0 {
		request.EarlierExchanges, request.PreviousRunID = buildExchanges(history.runs[i:i+1]), history.runs[i].ID
	}
	description := event.Run{Title: params.Title, Task: params.Prompt, Squad: squad.Name}
	return e.createRunWithWorkspace(ctx, spec, history.findLastSquadRun(), func(hasRepository bool) (*store.Run, error) {
		if description.Repository = hasRepository; !hasRepository {
			if request.Files, err = listFiles(e.workspaces.GetRunDirectory(spec.ID)); err != nil {
				return nil, err
			}
		}
		return e.createRun(ctx, spec, key, description, request, params.Limits, func(tx *recorder.Tx) error { return e.stateMachine.AddInitialSteps(tx, squad) })
	})
}

// loadSessionHistory is readSessionHistory, except that it omits messages encrypted with an abandoned key, so that their session stays usable.
func (e *Engine) loadSessionHistory(ctx context.Context, scope store.Scope, sessionID string) (sessionHistory, error) {
	history, err := e.readSessionHistory(ctx, scope, sessionID)
	if errors.Is(err, state.ErrWrongKey) {
		return history, nil
	}
	return history, err
}

// getUsableSquad returns the squad name, or an error unless every member has a configured model or backend.
func (e *Engine) getUsableSquad(name string) (*definition.Squad, error) {
	squad := e.Catalog[name]
	if squad == nil {
		return nil, apperror.New(errorcode.Invalid, "there is no squad named %.80q; the squads are %s",
			name, strings.Join(slices.Sorted(maps.Keys(e.Catalog)), ", "))
	}
	for i := range squad.Members {
		if _, err := e.worker.GetBackend(&squad.Members[i]); err != nil {
			return nil, err
		}
	}
	return squad, nil
}

// createRunWithWorkspace builds the workspace of spec.ID from the session's attachments and the files of previousRun, which
// may be nil, then calls create. It removes the workspace unless create creates the run spec.ID.
func (e *Engine) createRunWithWorkspace(ctx context.Context, spec store.NewRun, previousRun *store.Run, create func(hasRepository bool) (*store.Run, error)) (run *store.Run, err error) {
	commitUnknown := false
	defer func() {
		if !commitUnknown && (err != nil || run.ID != spec.ID) {
			err = errors.Join(err, e.Deleter.RemoveRunFiles(spec.ID))
		}
	}()
	var previousRunID string
	if previousRun != nil {
		previousRunID = previousRun.ID
	}
	hasRepository := false
	// A new session has no id yet. spec.ID substitutes for it, since no attachments exist under that id.
	switch err = e.workspaces.PrepareRun(spec.ID, cmp.Or(spec.SessionID, spec.ID), previousRunID); {
	case err != nil || spec.SessionID == "":
	case previousRun != nil && previousRun.Repository:
		hasRepository, err = e.repositories.InheritSnapshot(previousRunID, spec.ID)
	default:
		hasRepository, err = e.repositories.PrepareRun(ctx, spec.SessionID, spec.ID)
	}
	if err != nil {
		return nil, err
	}
	run, err = create(hasRepository)
	commitUnknown = err != nil && !errors.Is(err, state.ErrDuplicateRequest) && e.runMayExist(ctx, spec)
	return run, err
}

// runMayExist reports whether a transaction that returned an error may have committed the
// run nevertheless, as when the connection or ctx ends before the commit is acknowledged.
func (e *Engine) runMayExist(ctx context.Context, spec store.NewRun) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitCheckTimeout)
	defer cancel()
	_, err := e.Store.GetRun(ctx, spec.Scope, spec.ID)
	return !errors.Is(err, store.ErrNoRun)
}

// createRun creates a run, calls addSteps, and dispatches the ready steps, in one transaction.
func (e *Engine) createRun(ctx context.Context, spec store.NewRun, key *state.IdempotencyKey, description event.Run, request state.Request, limits state.Limits, addSteps func(*recorder.Tx) error) (*store.Run, error) {
	description.Title = cmp.Or(strings.TrimSpace(description.Title), e.stateMachine.BuildPreview(description.Task, state.MaxTitleLength))
	description.Scripted = e.Models.IsScripted()
	return e.Recorder.Open(ctx, spec, description, func(tx *recorder.Tx) error {
		if err := state.InsertIdempotencyKey(tx, key); err != nil {
			return err
		}
		if err := tx.Append(event.Event{Status: &event.StatusChange{Status: event.Queued}}); err != nil {
			return err
		}
		if err := state.AddExecution(tx, state.Execution{Limits: applyDefaultLimits(limits, e.Settings.Limits), EncryptedRequest: e.stateMachine.Encryptor.EncryptJSON(request)}); err != nil {
			return err
		}
		if err := addSteps(tx); err != nil {
			return err
		}
		return e.stateMachine.AdvanceRun(ctx, tx)
	})
}
