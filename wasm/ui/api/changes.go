package api

import "squadwatch/wasm/client"

// RunChanges is one message of the subscription runChanges, with each run read as a T.
type RunChanges[T any] struct {
	Cursor        string
	Runs          []T
	DeletedRunIDs []string
	// IsInitial is set in the message that opens the stream.
	IsInitial bool `json:"-"`
}

// A RunFilter selects the runs to watch. With a SessionID they are that conversation's runs and
// turns. Otherwise they are all runs, and with Chat also all turns.
type RunFilter struct {
	SessionID string
	Chat      bool
}

// WatchRuns reports runs, with the given fields, as they begin, change and end. It resumes by itself
// after a lost connection, and calls done if it cannot. Both callbacks run outside the UI's queue.
func WatchRuns[T any](scope RunFilter, fields string, next func(RunChanges[T]), done func(error)) (stop func()) {
	type message struct{ RunChanges RunChanges[T] }
	cursor := ""
	return client.Subscribe(client.Subscription[message]{
		Query: `subscription Runs($session: ID, $chat: Boolean, $after: String) {
			runChanges(sessionId: $session, chat: $chat, after: $after) { cursor runs { ` + fields + ` } deletedRunIds }
		}`,
		Vars: func() client.Variables {
			return client.Variables{"session": NilIfEmpty(scope.SessionID), "chat": scope.Chat, "after": NilIfEmpty(cursor)}
		},
		OnMessage: func(m message) {
			m.RunChanges.IsInitial, cursor = cursor == "", m.RunChanges.Cursor
			next(m.RunChanges)
		},
		OnDone: done,
	})
}
