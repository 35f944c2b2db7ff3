package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace"
)

// A sessionHistory is a session's content when a new run starts.
type sessionHistory struct {
	// runs are the most recent runs, including chat turns, newest first.
	runs         []*store.Run
	userMessages []string
}

func (e *Engine) readSessionHistory(ctx context.Context, scope store.Scope, sessionID string) (sessionHistory, error) {
	if sessionID == "" {
		return sessionHistory{}, nil
	}
	if _, err := e.Store.Sessions.Get(ctx, scope, sessionID); err != nil {
		return sessionHistory{}, err
	}
	runs, err := e.Store.ListRuns(ctx, scope, store.RunFilter{SessionID: sessionID}, pagination.Page{First: pagination.MaxSize})
	if err != nil {
		return sessionHistory{}, err
	}
	history := sessionHistory{runs: runs.Nodes}
	if i := slices.IndexFunc(history.runs, func(run *store.Run) bool { return run.Kind != store.KindExternal }); i >= 0 {
		var latestRequest state.Request
		latestRequest, _, err = e.stateMachine.ReadRequest(ctx, history.runs[i].ID)
		history.userMessages = latestRequest.UserMessages[max(0, len(latestRequest.UserMessages)-maxHistoryTurns):]
	}
	return history, err
}

// findLastSquadRun returns the newest run that has a workspace, or nil.
func (h sessionHistory) findLastSquadRun() *store.Run {
	if i := slices.IndexFunc(h.runs, func(run *store.Run) bool { return run.Kind == store.KindSquad }); i >= 0 {
		return h.runs[i]
	}
	return nil
}

// buildExchanges converts runs, newest first, to exchanges, oldest first, within maxHistoryTurns and maxHistoryBytes.
func buildExchanges(runs []*store.Run) []loop.Exchange {
	var turns []loop.Exchange
	remainingBytes := maxHistoryBytes
	for _, run := range runs[:min(len(runs), maxHistoryTurns)] {
		turn := loop.Exchange{Prompt: state.TruncateForModel(run.Task, maxHistoryBytes/4), Answer: state.TruncateForModel(run.Output, maxHistoryBytes/2)}
		if run.Kind != store.KindChat {
			turn.Prompt = fmt.Sprintf("(A task given to the squad %q.)\n%s", run.Squad, turn.Prompt)
		}
		if turn.Answer == "" {
			turn.Answer = strings.TrimSpace(fmt.Sprintf("(No answer: the status is %s.) %s", run.Status, run.Error))
		}
		if remainingBytes -= len(turn.Prompt) + len(turn.Answer); remainingBytes < 0 {
			break
		}
		turns = append(turns, turn)
	}
	slices.Reverse(turns)
	return turns
}

func listFiles(directory workspace.Directory) ([]string, error) {
	files, err := directory.ListFiles(pagination.Page{First: maxListedFiles})
	var paths []string
	for _, file := range files.Nodes {
		paths = append(paths, file.Path)
	}
	if files.HasNextPage {
		paths = append(paths, "… and more")
	}
	return paths, err
}
