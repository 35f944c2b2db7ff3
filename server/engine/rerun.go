package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"squadwatch/server/engine/citation"
	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// A rerun holds the data that a new run copies from the ended run original.
type rerun struct {
	engine      *Engine
	originalRun *store.Run
	storedSteps map[string]state.Step
	specs       map[string]state.StepSpec
	// repeatedStepIDs holds the ids of the steps that are not reused.
	repeatedStepIDs map[string]bool
	// isContinuation is set if the repeated steps resume from their journals after a limit error.
	isContinuation bool
	// sourceCalls are the original run's tool calls that opened a citable source.
	sourceCalls []*fold.Item
}

// Rerun starts a run with the files and completed steps of the ended run runID. It repeats fromStep, if set, its dependents,
// and all incomplete steps. If fromStep is empty and the run reached a limit, its steps resume after their last completed
// calls. Zero fields of limits default to the original run's; usage restarts at zero.
func (e *Engine) Rerun(ctx context.Context, scope store.Scope, runID, fromStep string, limits state.Limits, idempotencyKey string) (*store.Run, error) {
	return e.mutateOnce(ctx, scope, idempotencyKey, []string{"rerun", runID, fromStep, formatLimits(limits)}, func(key *state.IdempotencyKey) (*store.Run, error) {
		return e.startRerun(ctx, scope, key, runID, fromStep, limits)
	})
}

func (e *Engine) startRerun(ctx context.Context, scope store.Scope, key *state.IdempotencyKey, runID, fromStep string, limits state.Limits) (*store.Run, error) {
	original, err := e.Store.GetRun(ctx, scope, runID)
	if err != nil {
		return nil, err
	}
	r := &rerun{engine: e, originalRun: original, isContinuation: original.Limit != "" && fromStep == ""}
	r.repeatedStepIDs = plan.FindDependents(original.Run, func(step *fold.Step) bool { return step.ID == fromStep || step.Status != event.MemberDone })
	if err := cmp.Or(checkLimits(limits), r.validateRequest(fromStep)); err != nil {
		return nil, err
	}
	request, originalLimits, err := e.stateMachine.ReadRequest(ctx, runID)
	if err != nil {
		return nil, err
	}
	if err := r.loadOriginal(ctx); err != nil {
		return nil, err
	}
	spec := store.NewRun{ID: store.NewID(), Kind: original.Kind, Scope: scope, SessionID: original.SessionID}
	create := func(hasRepository bool) (*store.Run, error) {
		description := event.Run{Title: original.Title, Task: original.Task, Squad: original.Squad, Repository: hasRepository, RerunOf: original.ID}
		return e.createRun(ctx, spec, key, description, request, applyDefaultLimits(limits, originalLimits), r.addSteps)
	}
	if original.Kind == store.KindChat {
		return create(false)
	}
	return e.createRunWithWorkspace(ctx, spec, original, create)
}

func (r *rerun) validateRequest(fromStep string) error {
	var ids []string
	for _, step := range plan.ListSteps(r.originalRun.Run) {
		ids = append(ids, step.ID)
	}
	switch {
	case r.originalRun.Kind == store.KindExternal:
		return checkNotExternal(r.originalRun)
	case !r.originalRun.Status.Ended():
		return apperror.New(errorcode.Conflict, "the run has not ended; cancel it first")
	case fromStep != "" && !slices.Contains(ids, fromStep):
		return apperror.New(errorcode.Invalid, "the run has no step %.80q; its steps are %s", fromStep, strings.Join(ids, ", "))
	case len(r.repeatedStepIDs) == 0:
		return apperror.New(errorcode.Conflict, "every step has finished; name the one to redo: %s", strings.Join(ids, ", "))
	case r.originalRun.Kind == store.KindChat:
		return nil
	}
	_, err := r.engine.getUsableSquad(r.originalRun.Squad)
	return err
}

func (r *rerun) loadOriginal(ctx context.Context) (err error) {
	if r.storedSteps, err = r.engine.stateMachine.Repository.ListSteps(ctx, r.originalRun.ID, true); err != nil {
		return err
	}
	r.specs = map[string]state.StepSpec{}
	for id, step := range r.storedSteps {
		if r.specs[id], err = r.engine.stateMachine.Encryptor.DecryptJSON[state.StepSpec](step.EncryptedSpec); err != nil {
			return err
		}
	}
	r.sourceCalls, err = r.engine.Store.ListToolCalls(ctx, r.originalRun.ID, citation.ToolNames...)
	return err
}

// isStepDropped reports whether the step id was added by a planning or review step that is repeated.
func (r *rerun) isStepDropped(id string) bool { return r.repeatedStepIDs[r.specs[id].OriginStepID] }

func (r *rerun) addSteps(tx *recorder.Tx) error {
	steps := slices.DeleteFunc(plan.ListSteps(r.originalRun.Run), func(step *fold.Step) bool { return r.isStepDropped(step.ID) })
	for i, step := range steps {
		declaration := state.DescribeStep(r.originalRun.Run, step)
		declaration.StepIndex, declaration.Needs = i+1, nil
		for _, dependency := range step.Needs {
			for r.isStepDropped(dependency) {
				dependency = r.specs[dependency].ReplacedStepID
			}
			declaration.Needs = append(declaration.Needs, dependency)
		}
		m := r.originalRun.FindMember(step.Member)
		err := tx.Append(event.Event{Member: &event.Member{Actor: m.Actor(), Name: m.Name, Responsibilities: m.Responsibilities, Source: m.Source}})
		if err == nil {
			err = r.engine.stateMachine.AddStep(tx, declaration, r.specs[step.ID])
		}
		switch {
		case err != nil:
		case !r.repeatedStepIDs[step.ID]:
			err = r.reuseStep(tx, declaration, step, i == len(steps)-1)
		case r.isContinuation && !step.StartedAt.IsZero():
			err = r.resumeStep(tx, declaration)
		}
		if err != nil {
			return err
		}
	}
	if r.isContinuation {
		return state.CopyJournals(tx, r.originalRun.ID, state.SteeringJournal.StepID)
	}
	return nil
}

// reuseStep copies a completed step's output and source calls to the new run, without its usage.
func (r *rerun) reuseStep(tx *recorder.Tx, declaration event.Step, step *fold.Step, isLast bool) error {
	ciphertext := r.storedSteps[step.ID].EncryptedOutput
	output, err := r.engine.stateMachine.Encryptor.Decrypt(ciphertext)
	if err != nil {
		return err
	}
	events := slices.Concat(
		[]event.Event{
			state.NewPhaseEvent(declaration, event.StepExecuting, step.Title),
			state.NewCompleteItem(declaration.Actor, step.ID, event.Log, "Reused from the earlier run."),
		},
		r.copySourceCalls(declaration),
		[]event.Event{
			state.NewCompleteItem(declaration.Actor, step.ID, event.StepOutput, event.TruncateEnd(string(output), event.MaxTextBytes)),
			{Summary: &event.Summary{Actor: declaration.Actor, StepID: step.ID, Text: step.Summary, File: step.File}},
			state.NewPhaseEvent(declaration, event.StepCompleted, step.Title),
		})
	if isLast {
		events = append(events, state.NewAnswerEvent(string(output)))
		for _, citation := range r.originalRun.Citations {
			events = append(events, event.Event{Citation: citation})
		}
	}
	if err := tx.Append(events...); err != nil {
		return err
	}
	return state.SetStepOutput(tx, step.ID, ciphertext)
}

// resumeStep copies a step's journals and source calls to the new run, so that the step resumes from them.
func (r *rerun) resumeStep(tx *recorder.Tx, declaration event.Step) error {
	logItem := state.NewCompleteItem(declaration.Actor, declaration.StepID, event.Log, "Continuing from where the earlier run reached its limit.")
	if err := tx.Append(append([]event.Event{logItem}, r.copySourceCalls(declaration)...)...); err != nil {
		return err
	}
	return state.CopyJournals(tx, r.originalRun.ID, declaration.StepID)
}

// copySourceCalls returns the source calls of step and its sub-agents as events of the step's member.
func (r *rerun) copySourceCalls(step event.Step) []event.Event {
	var events []event.Event
	for _, call := range r.sourceCalls {
		if call.StepID == step.StepID && call.Tool.Status == event.ToolSucceeded {
			events = append(events, event.Event{Detail: state.CopyToolCall(step, call)})
		}
	}
	return events
}
