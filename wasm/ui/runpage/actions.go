package runpage

import (
	"context"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
)

// runActions sends the user's mutations for the run.
type runActions struct {
	state *pageState
	// rerunPending is set from startRerun until its request fails or the page of the new run replaces this one.
	rerunPending bool
}

// A rerunStarter starts a new run from the steps of this one.
type rerunStarter interface {
	startRerun(fromStep string)
	isRerunPending() bool
}

func (a *runActions) isRerunPending() bool { return a.rerunPending }

// A mutationResult holds the response fields that the page reads. All other effects arrive as events.
type mutationResult struct{ Rerun struct{ Path string } }

// sendMutation runs a mutation that has the variable $run.
func (a *runActions) sendMutation(mutation string, vars client.Variables, onResult func(mutationResult)) {
	vars["run"] = a.state.location.RunID
	a.state.executeRequest(func(ctx context.Context) (mutationResult, error) {
		return client.Do[mutationResult](ctx, mutation, vars)
	}, onResult)
}

func ignoreResult(mutationResult) {}

func (a *runActions) cancelRun() {
	a.sendMutation(`mutation($run: ID!) { cancelRun(runId: $run) { id } }`, client.Variables{}, ignoreResult)
}

// deleteRun deletes the run and navigates to "/", even if the page is dismounted before the response arrives.
func (a *runActions) deleteRun() {
	vars := client.Variables{"run": a.state.location.RunID}
	a.state.executeRequest(func(ctx context.Context) (mutationResult, error) {
		result, err := client.Do[mutationResult](context.WithoutCancel(ctx), `mutation($run: ID!) { deleteRun(runId: $run) }`, vars)
		if err == nil {
			app.Window().Call("goappNav", "/")
		}
		return result, err
	}, ignoreResult)
}

func (a *runActions) stopMember(id string) {
	a.sendMutation(`mutation($run: ID!, $member: ID!) { stopMember(runId: $run, memberId: $member) { id } }`, client.Variables{"member": id}, ignoreResult)
}

func (a *runActions) killTask(id string) {
	a.sendMutation(`mutation($run: ID!, $task: ID!) { killTask(runId: $run, taskId: $task) { id } }`, client.Variables{"task": id}, ignoreResult)
}

// steerMember sends text to member id, and calls onFailure if the request fails.
func (a *runActions) steerMember(id, text string, onFailure func()) {
	vars := client.Variables{"run": a.state.location.RunID, "member": id, "text": text}
	a.state.executeRequest(func(ctx context.Context) (mutationResult, error) {
		result, err := api.DoIdempotent[mutationResult](ctx, `mutation($run: ID!, $member: ID!, $text: String!, $idempotencyKey: String) {
			steerMember(runId: $run, memberId: $member, text: $text, idempotencyKey: $idempotencyKey) { id } }`, vars)
		if err != nil {
			onFailure()
		}
		return result, err
	}, ignoreResult)
}

func (a *runActions) decideApproval(id string, approve, forRun bool, reason string) {
	a.sendMutation(`mutation($run: ID!, $id: ID!, $approve: Boolean!, $forRun: Boolean, $reason: String) {
		decideApproval(input: {runId: $run, approvalId: $id, approve: $approve, forRun: $forRun, reason: $reason}) { id } }`,
		client.Variables{"id": id, "approve": approve, "forRun": forRun, "reason": reason}, ignoreResult)
}

// startRerun starts a new run at fromStep, or at all unfinished steps if fromStep is empty. It doubles the limit that
// ended this run, if any.
func (a *runActions) startRerun(fromStep string) {
	if a.rerunPending {
		return
	}
	a.rerunPending = true
	vars := client.Variables{"run": a.state.location.RunID}
	if fromStep != "" {
		vars["step"] = fromStep
	}
	switch run := a.state.liveModel.Run(); run.Limit {
	case event.LimitTurns:
		vars["limits"] = client.Variables{"turns": 2 * max(1, run.Usage.CallCount)}
	case event.LimitTokens:
		vars["limits"] = client.Variables{"tokens": 2 * max(1, run.Usage.Tokens())}
	case event.LimitTime:
		vars["limits"] = client.Variables{"seconds": 2 * (1 + int(run.Elapsed(run.EndedAt).Seconds()))}
	}
	a.state.executeRequest(func(ctx context.Context) (mutationResult, error) {
		result, err := api.DoIdempotent[mutationResult](ctx, `mutation($run: ID!, $step: String, $limits: LimitsInput, $idempotencyKey: String) {
			rerun(runId: $run, fromStep: $step, limits: $limits, idempotencyKey: $idempotencyKey) { path } }`, vars)
		if err != nil {
			a.state.dispatchUpdate(func() { a.rerunPending = false })
		}
		return result, err
	}, func(result mutationResult) { a.state.ctx.Navigate(result.Rerun.Path) })
}
