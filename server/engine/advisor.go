package engine

import (
	"context"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
)

// SendMessage queues a chat turn in which the advisor replies to text. An empty sessionID creates a session.
func (e *Engine) SendMessage(ctx context.Context, scope store.Scope, sessionID, text, idempotencyKey string) (*store.Run, error) {
	return e.mutateOnce(ctx, scope, idempotencyKey, []string{"sendMessage", sessionID, text}, func(key *state.IdempotencyKey) (*store.Run, error) {
		return e.startChatTurn(ctx, scope, key, sessionID, text)
	})
}

func (e *Engine) startChatTurn(ctx context.Context, scope store.Scope, key *state.IdempotencyKey, sessionID, text string) (*store.Run, error) {
	if err := state.CheckText("message", text, event.MaxPromptBytes); err != nil {
		return nil, err
	}
	if _, err := e.worker.GetBackend(&state.AdvisorSquad.Members[0]); err != nil {
		return nil, err
	}
	history, err := e.loadSessionHistory(ctx, scope, sessionID)
	if err != nil {
		return nil, err
	}
	request := state.Request{Prompt: text, EarlierExchanges: buildExchanges(history.runs), UserMessages: append(history.userMessages, text)}
	if sessionID != "" {
		if request.Files, err = listFiles(e.workspaces.GetAttachmentDirectory(sessionID)); err != nil {
			return nil, err
		}
	}
	spec := store.NewRun{Kind: store.KindChat, Scope: scope, SessionID: sessionID}
	return e.createRun(ctx, spec, key, event.Run{Task: text, Squad: state.AdvisorSquad.Name}, request, state.Limits{},
		func(tx *recorder.Tx) error { return e.stateMachine.AddInitialSteps(tx, state.AdvisorSquad) })
}
