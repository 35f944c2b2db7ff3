package client

import "squadwatch/shared/event"

type runEvents struct {
	RunEvents []struct {
		Payload event.Event `json:"payload"`
	} `json:"runEvents"`
}

// FollowRun passes the run's events after afterSeq to onEvents, once and in order, in one
// batch for each render. It calls onError after a permanent error. Neither callback may block.
func FollowRun(runID string, afterSeq int, onEvents func([]event.Event), onError func(error)) (stop func()) {
	var batch []event.Event
	ended := false
	return Subscribe(Subscription[runEvents]{
		Query: `subscription($runId: ID!, $afterSeq: Int) { runEvents(runId: $runId, afterSeq: $afterSeq) { payload } }`,
		Vars:  func() Variables { return Variables{"runId": runID, "afterSeq": afterSeq} },
		OnMessage: func(message runEvents) {
			if len(batch) == 0 && len(message.RunEvents) > 0 {
				// This runs after the other messages that arrived with this one.
				pageConnection.enqueue(func() {
					onEvents(batch)
					batch = nil
				})
			}
			for _, e := range message.RunEvents {
				batch, afterSeq = append(batch, e.Payload), e.Payload.Seq
				ended = e.Payload.Status != nil && e.Payload.Status.Status.Ended()
			}
		},
		IsFinished: func() bool { return ended },
		OnDone: func(err error) {
			if err != nil {
				onError(err)
			}
		},
	})
}
