package terminal

import (
	"context"
	"io"
	"time"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const redrawInterval = 100 * time.Millisecond

// A Follower shows one run from its start to its end, and asks for the approvals that it needs.
type Follower struct {
	Client *client.Client
	// Out gets the progress and the questions, and Answers is read only when there is one.
	Out   io.Writer
	Input io.Reader
	// JSON, if set, gets each event as a line, in place of the progress.
	JSON io.Writer
}

// Follow returns the latest state of the run, also with an error.
func (f Follower) Follow(ctx context.Context, runID string) (*fold.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := newScreen(f.Out)
	defer out.printText("")
	p := &progressPrinter{screen: out, state: fold.New(runID)}
	if f.JSON != nil {
		p.screen = newScreen(io.Discard)
	}
	prompter := &approvalPrompter{screen: out, client: f.Client, input: f.Input}

	// This goroutine owns the screen; the subscription sends it functions to call.
	updates, done := make(chan func()), make(chan error, 1)
	sendUpdate := func(update func()) {
		select {
		case updates <- update:
		case <-ctx.Done():
		}
	}
	go func() {
		done <- f.Client.FollowEvents(ctx, runID, 0, func(events []event.Event) error {
			sendUpdate(func() {
				p.applyEvents(events)
				f.printJSON(events)
			})
			return nil
		}, func(error) {
			sendUpdate(func() { out.printText(out.applyStyle(yellow, disconnectNotice)) })
		})
	}()
	redraw := time.NewTicker(redrawInterval)
	defer redraw.Stop()
	for {
		select {
		case update := <-updates:
			update()
		case answer, hasLine := <-prompter.getAnswerChannel():
			prompter.handleAnswer(ctx, runID, answer, hasLine)
		case now := <-redraw.C:
			if !prompter.promptNext(ctx, p.state.Run) {
				p.drawWorkingMembers(now)
			}
		case err := <-done:
			if err == nil {
				p.printSummary()
			}
			return p.state.Run, err
		}
	}
}

const disconnectNotice = "The connection was lost. Reconnecting; nothing will be missed.\n"

func (f Follower) printJSON(events []event.Event) {
	if f.JSON == nil {
		return
	}
	for _, e := range events {
		safetext.PrintJSON(f.JSON, e)
	}
}
