package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/definition"
	"squadwatch/server/engine/plan"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const maxSummaryBytes = 400

// An attempt is this node's execution of one epoch of a step, including its sub-agents.
type attempt struct {
	state.Attempt
	worker  *Worker
	stream  *recorder.Stream
	members activeMembers
	// cancel ends the attempt without a result. Unless the step has ended, the scheduler dispatches it again.
	cancel context.CancelCauseFunc
	done   chan struct{}

	// These fields are loaded at the attempt's start.
	run         *store.Run
	step        event.Step
	squad       *definition.Squad
	request     state.Request
	limits      state.Limits
	spec        state.StepSpec
	storedSteps map[string]state.Step
	// outputs holds the outputs of this step's completed dependencies, by step id.
	outputs map[string]string

	// stepMember is the step's own member, once it is ready.
	stepMember *member
}

// A stepResult is the result of a successful attempt.
type stepResult struct {
	output string
	// addFollowingSteps adds the steps that the output defines. It is nil if there are none.
	addFollowingSteps func(*recorder.Tx) error
	// events are recorded with the step's end.
	events []event.Event
}

// RunAttempt executes the attempt id. After an unrecorded error, the scheduler dispatches the step again.
func (w *Worker) RunAttempt(id state.Attempt) {
	a := &attempt{Attempt: id, worker: w, stream: w.Recorder.Stream(w.RecordContext, id.Target()), done: make(chan struct{})}
	ctx, cancel := context.WithCancelCause(a.stream.Context())
	a.cancel = cancel
	defer cancel(nil)
	defer context.AfterFunc(w.WorkContext, func() { cancel(context.Canceled) })()
	defer w.registerAttempt(a)()

	result, stepErr := a.executeStep(ctx)
	cancelCause := context.Cause(ctx)
	switch streamErr := a.stream.Close(); {
	case apperror.HasCode(streamErr, errorcode.Invalid) || apperror.HasCode(streamErr, errorcode.LimitExceeded):
		stepErr = fmt.Errorf("the step's work could not be recorded: %w", streamErr)
	case streamErr != nil:
		state.LogFailure(w.WorkContext, "record a step", streamErr)
		return
	case stepErr != nil && cancelCause != nil:
		state.LogFailure(w.WorkContext, "continue a step", cancelCause)
		return
	}
	state.LogFailure(w.RecordContext, "end a step", w.WithConnectionSlot(func() error {
		return w.Recorder.Transact(w.RecordContext, id.Target(), func(tx *recorder.Tx) error { return a.commitResult(w.RecordContext, tx, result, stepErr) })
	}))
}

// runQuery reads from the database for the attempt, and cancels the attempt if that fails.
func (a *attempt) runQuery(ctx context.Context, read func() error) error {
	err := a.worker.WithConnectionSlot(read)
	if err != nil && ctx.Err() == nil && !errors.Is(err, state.ErrWrongKey) {
		a.cancel(err)
	}
	return err
}

// commitFenced appends the emitted events and calls fn, in one fenced transaction. An error cancels the attempt.
func (a *attempt) commitFenced(fn func(*recorder.Tx) error) error {
	return a.worker.WithConnectionSlot(func() error { return a.stream.Commit(fn) })
}

// getCurrentRun reads the run's latest state.
func (a *attempt) getCurrentRun(ctx context.Context) (run *store.Run, err error) {
	err = a.runQuery(ctx, func() (err error) {
		run, err = a.worker.Store.GetRun(ctx, store.Unrestricted, a.RunID)
		return err
	})
	return run, err
}

func (a *attempt) executeStep(ctx context.Context) (result stepResult, err error) {
	if err := a.commitFenced(a.markStepExecuting); err != nil {
		return result, err
	}
	if err := a.runQuery(ctx, func() error { return a.loadInputs(ctx) }); err != nil {
		return result, err
	}
	if a.stepMember, err = a.newStepMember(ctx); err != nil {
		return result, err
	}
	switch {
	case a.spec.IsPlanning:
		result, err = a.runOrganizer(ctx, a.stepMember)
	case a.canRequestRevision(a.stepMember):
		result, err = a.runReview(ctx, a.stepMember)
	default:
		result.output, err = a.runAgent(ctx, a.stepMember, conversation{prompt: a.buildPrompt()})
	}
	if err != nil {
		return result, err
	}
	return a.finalizeOutput(ctx, result)
}

// markStepExecuting records the step's start, unless an earlier attempt has.
func (a *attempt) markStepExecuting(tx *recorder.Tx) (err error) {
	if a.run, err = tx.GetRun(); err != nil {
		return err
	}
	step := plan.FindStep(a.run.Run, a.StepID)
	a.step = state.DescribeStep(a.run.Run, step)
	var events []event.Event
	if a.run.Status == event.Queued {
		events = append(events, event.Event{Status: &event.StatusChange{Status: event.Running}})
	}
	if step.Status == event.MemberWaiting {
		events = append(events, state.NewPhaseEvent(a.step, event.StepExecuting, step.Title))
	}
	return tx.Append(events...)
}

func (a *attempt) loadInputs(ctx context.Context) (err error) {
	w := a.worker
	if a.request, a.limits, err = w.Machine.ReadRequest(ctx, a.RunID); err != nil {
		return err
	}
	if a.storedSteps, err = w.Machine.Repository.ListSteps(ctx, a.RunID, len(a.step.Needs) > 0); err != nil {
		return err
	}
	a.outputs = map[string]string{}
	for _, id := range a.step.Needs {
		if ciphertext := a.storedSteps[id].EncryptedOutput; ciphertext != nil {
			output, err := w.Machine.Encryptor.Decrypt(ciphertext)
			if err != nil {
				return err
			}
			a.outputs[id] = string(output)
		}
	}
	a.spec, err = w.Machine.Encryptor.DecryptJSON[state.StepSpec](a.storedSteps[a.StepID].EncryptedSpec)
	return err
}

// finalizeOutput writes result.output to the workspace and adds a summary event. For the last step it also adds the answer
// and its citations.
func (a *attempt) finalizeOutput(ctx context.Context, result stepResult) (stepResult, error) {
	w := a.worker
	summary := &event.Summary{Actor: a.step.Actor, StepID: a.StepID, Text: summarizeOutput(w.Recorder.Redact(result.output))}
	if !a.squad.IsSingleMember() {
		summary.File = fmt.Sprintf("tasks/%02d_%s/output.md", a.step.StepIndex, a.step.Role)
		if err := w.Workspaces.GetRunDirectory(a.RunID).WriteFile(summary.File, []byte(result.output)); err != nil {
			summary.File = "" // Dependent steps read the output from the database.
			a.emitLogOnce("unsaved", fmt.Sprintf("The output could not be saved as a file: %v.", err))
		}
	}
	result.events = append(result.events, event.Event{Summary: summary})

	run, err := a.getCurrentRun(ctx)
	if err != nil {
		return result, err
	}
	steps := plan.ListSteps(run.Run)
	if result.addFollowingSteps != nil || steps[len(steps)-1].ID != a.StepID {
		return result, nil
	}
	result.events = append(result.events, state.NewAnswerEvent(result.output))
	if !slices.ContainsFunc(steps, func(s *fold.Step) bool { return s.ID != a.StepID && !s.Ended() }) {
		w.Shell.EndRun(a.RunID) // The tasks' remaining output must be appended before the run ends.
	}
	if run.Kind == store.KindChat || run.Repository {
		return result, nil
	}
	citations, err := a.checkCitations(ctx, result.output)
	result.events = append(result.events, citations...)
	return result, err
}

// summarizeOutput truncates output to maxSummaryBytes, preferably at a line break, so that it remains valid Markdown.
func summarizeOutput(output string) string {
	output = strings.TrimSpace(output)
	if len(output) <= maxSummaryBytes {
		return output
	}
	head := event.TruncateEnd(output, maxSummaryBytes)
	if end := strings.LastIndexByte(head, '\n'); end > maxSummaryBytes/2 {
		return strings.TrimSpace(head[:end]) + "\n\n…"
	}
	return head + "…"
}

// commitResult records result or stepErr, and dispatches the steps that become ready.
func (a *attempt) commitResult(ctx context.Context, tx *recorder.Tx, result stepResult, stepErr error) error {
	if limitErr, ok := errors.AsType[*limitError](stepErr); ok {
		return state.EndRun(tx, limitErr.getStatusChange())
	}
	if _, isSuspended := errors.AsType[*loop.SuspendedError](stepErr); isSuspended {
		return a.suspendStep(ctx, tx)
	}
	if stepErr != nil {
		return a.worker.Machine.FailStep(ctx, tx, a.StepID, stepErr.Error())
	}
	switch hasUndelivered, err := a.hasUndeliveredMessages(tx, a.stepMember); {
	case err != nil:
		return err
	case hasUndelivered:
		return a.worker.Machine.RedispatchStep(ctx, tx, a.StepID)
	}
	if err := state.SetStepOutput(tx, a.StepID, a.worker.Machine.Encryptor.Encrypt([]byte(result.output))); err != nil {
		return err
	}
	if err := state.ReleaseStep(tx, a.StepID); err != nil {
		return err
	}
	if err := tx.Append(append(result.events, state.NewPhaseEvent(a.step, event.StepCompleted, a.step.Title))...); err != nil {
		return err
	}
	if result.addFollowingSteps != nil {
		if err := result.addFollowingSteps(tx); err != nil {
			return err
		}
	}
	return a.worker.Machine.AdvanceRun(ctx, tx)
}
