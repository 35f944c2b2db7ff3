package feed_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"go.uber.org/goleak"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/eventlog/store"
	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
	"squadwatch/shared/fold"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func startFeed(t *testing.T, log *eventlogtest.Log) *feed.Feed {
	f := feed.Start(log.Store)
	t.Cleanup(f.Close)
	return f
}

// A subscriber receives an update only when the test calls receiveUpdate. Its Send blocks until then.
type subscriber struct {
	t          *testing.T
	request    feed.Request
	updates    chan *feed.Update
	err        error
	disconnect func()

	// items is the client-side state by key. sentKeys holds the keys that the current subscription has sent.
	items    map[string]itemState
	sentKeys map[string]bool
}

type itemState struct {
	text   string
	status fold.ItemStatus
}

func newSubscriber(t *testing.T, request feed.Request) *subscriber {
	return &subscriber{t: t, request: request, items: map[string]itemState{}, disconnect: func() {}}
}

// connect cancels the current subscription, if any, and resumes from request.After.
func (s *subscriber) connect(follow func(context.Context, *feed.Request, feed.SendFunc) error) *subscriber {
	s.disconnect()
	ctx, cancel := context.WithCancel(s.t.Context())
	updates, request := make(chan *feed.Update), s.request
	go func() {
		defer close(updates)
		s.err = follow(ctx, &request, func(update *feed.Update) error {
			select {
			case updates <- update:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	s.updates, s.sentKeys = updates, map[string]bool{}
	s.disconnect = func() {
		cancel()
		for range updates {
		}
	}
	s.t.Cleanup(s.disconnect)
	return s
}

func newItemFollower(f *feed.Feed, recentItemCount int) func(context.Context, *feed.Request, feed.SendFunc) error {
	return func(ctx context.Context, request *feed.Request, send feed.SendFunc) error {
		return f.SubscribeItems(ctx, request, recentItemCount, send)
	}
}

// receiveUpdate receives one update and applies it as documented for clients. It returns nil when the subscription ends.
func (s *subscriber) receiveUpdate() *feed.Update {
	update := <-s.updates
	if update == nil {
		return nil
	}
	for run, change := range s.request.FilterChanges(update) {
		key := run.ID + "/" + change.Item.Key
		text, replace := change.Text()
		if !replace && !s.sentKeys[key] {
			s.t.Fatalf("the first change of item %s has replace = false, expected true", key)
		}
		if !replace {
			text = s.items[key].text + text
		}
		s.items[key], s.sentKeys[key] = itemState{text, change.Item.Status}, true
	}
	s.request.After = update.Cursor
	return update
}

// receiveUntilHead receives updates until the subscriber's cursor is at the log's current head.
func (s *subscriber) receiveUntilHead(log *eventlogtest.Log) {
	head := eventlogtest.Must(log.Store.Log.GetHead(s.t.Context()))(s.t)
	for s.receiveUpdate() != nil {
		if cursor, err := store.ParseCursor(s.request.After); err == nil && cursor.Position == head.Position {
			return
		}
	}
	if s.err != nil {
		s.t.Fatal(s.err)
	}
}

func (s *subscriber) assertItemsMatchLog(log *eventlogtest.Log, runs ...string) {
	s.t.Helper()
	expected := map[string]itemState{}
	for _, run := range runs {
		for _, item := range log.FoldRun(run).Items() {
			if s.request.Filter.Matches(item) {
				expected[run+"/"+item.Key] = itemState{item.Text, item.Status}
			}
		}
	}
	for key, item := range expected {
		if s.items[key] != item {
			s.t.Fatalf("%s is %+v, expected %+v", key, s.items[key], item)
		}
	}
	if len(s.items) != len(expected) {
		s.t.Fatalf("the subscriber has %d items, expected %d", len(s.items), len(expected))
	}
}

func TestSubscribersConvergeToStoredTextAfterStallsAndNodeSwitches(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	logs := []*eventlogtest.Log{log, log.OpenPeer()}
	nodes := []*feed.Feed{startFeed(t, logs[0]), startFeed(t, logs[1])}
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 4))
		runs := []string{log.OpenRun(), log.OpenRun()}
		log.Append(runs[0], eventtest.GenerateEvents(random, 700)...)
		subscribers := []*subscriber{
			newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: runs[0]}),
			newSubscriber(t, feed.Request{Scope: store.Unrestricted, Filter: store.ItemFilter{Role: "writer"}}),
		}
		for _, s := range subscribers {
			s.connect(newItemFollower(nodes[0], 0)).receiveUpdate()
		}
		for batch := range slices.Chunk(eventtest.GenerateEvents(random, 400), 10) {
			logs[random.IntN(2)].Append(runs[random.IntN(2)], batch...)
			switch s := subscribers[random.IntN(2)]; random.IntN(4) {
			case 0:
				s.connect(newItemFollower(nodes[random.IntN(2)], 0)).receiveUpdate()
			case 1:
				log.Append(runs[0], eventlogtest.NewDelta("i", "."))
				s.receiveUntilHead(log)
			}
		}
		log.Append(runs[1], eventlogtest.NewSuccessEvent())
		log.Append(runs[0], eventlogtest.NewSuccessEvent())
		for i, s := range subscribers {
			s.receiveUntilHead(log)
			s.assertItemsMatchLog(log, runs[:i+1]...)
		}
		if subscribers[0].receiveUpdate() != nil || subscribers[0].err != nil {
			t.Fatalf("the run's subscription did not complete: %v", subscribers[0].err)
		}
		subscribers[1].disconnect()
	}
}

func TestStalledSubscriberDoesNotBlockOthersAndCatchesUp(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	f, run := startFeed(t, log), log.OpenRun()
	activeSubscriber := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(newItemFollower(f, 0))
	stalledSubscriber := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(newItemFollower(f, 0))
	eventSubscriber := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(func(ctx context.Context, request *feed.Request, send feed.SendFunc) error {
		return f.SubscribeEvents(ctx, request, 1, send)
	})
	stalledSubscriber.receiveUpdate()
	for i := range 100 {
		log.Append(run, eventlogtest.NewDelta("i", fmt.Sprint(i)))
		activeSubscriber.receiveUntilHead(log)
	}
	lastSeq := log.Append(run, eventlogtest.NewSuccessEvent())
	updateCount := 0
	for stalledSubscriber.receiveUpdate() != nil {
		updateCount++
	}
	if stalledSubscriber.assertItemsMatchLog(log, run); updateCount > 3 {
		t.Errorf("the stalled subscriber received %d updates, expected at most 3", updateCount)
	}
	seq := 1
	for update := range eventSubscriber.updates {
		for e := range eventSubscriber.request.FilterEvents(update) {
			if seq++; e.Seq != seq {
				t.Fatalf("got seq %d, expected %d", e.Seq, seq)
			}
		}
	}
	if seq != lastSeq {
		t.Errorf("the last seq is %d, expected %d", seq, lastSeq)
	}
}

func TestCursorInvalidatedByRestoreReceivesNewSnapshot(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	log.Append(run, eventlogtest.NewDelta("kept", "in the backup"))
	staleCursor := eventlogtest.Must(log.Store.Log.GetHead(t.Context()))(t)
	staleCursor.Position += 2

	restored := log.OpenPeer()
	for range 3 {
		restored.Append(run, eventlogtest.NewDelta("new", "x"))
	}
	s := newSubscriber(t, feed.Request{Scope: store.Unrestricted, After: staleCursor.String()}).connect(newItemFollower(startFeed(t, restored), 0))
	s.receiveUntilHead(log)
	s.assertItemsMatchLog(log, run)
}

func TestUpdatesArriveAfterListenConnectionIsTerminated(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	s := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(newItemFollower(startFeed(t, log.OpenPeer()), 0))
	for terminatedCount := 0; terminatedCount == 0; {
		log.Append(run, eventlogtest.NewDelta("i", "before"))
		s.receiveUntilHead(log)
		terminatedCount = int(eventlogtest.Must(log.Store.DB.Pool.Exec(t.Context(), `select pg_terminate_backend(pid, 5000)
			from pg_stat_activity where datname = current_database() and query like 'listen %'`))(t).RowsAffected())
	}
	log.Append(run, eventlogtest.NewDelta("i", "after"))
	s.receiveUntilHead(log)
	s.assertItemsMatchLog(log, run)
}

func TestRecentItemsOfEndedRunsPrecedeActiveItems(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	endedRuns := log.OpenRun()
	log.Append(endedRuns, eventlogtest.NewDelta("1", "old"), eventlogtest.NewDelta("2", "newer"), eventlogtest.NewDelta("3", "newest"), eventlogtest.NewSuccessEvent())
	log.Append(log.OpenRun(), eventlogtest.NewDelta("1", "running"))
	s := newSubscriber(t, feed.Request{Scope: store.Unrestricted}).connect(newItemFollower(startFeed(t, log), 2))
	var texts []string
	for _, change := range s.request.FilterChanges(s.receiveUpdate()) {
		texts = append(texts, change.Item.Text)
	}
	if expected := []string{"newer", "newest", "running"}; !slices.Equal(texts, expected) {
		t.Errorf("got %q, expected %q", texts, expected)
	}
}

func TestRunUpdatesReportCompletionAndDeletionLiveAndAfterResume(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	f, completedRun, deletedRun := startFeed(t, log), log.OpenRun(), log.OpenRun()
	liveSubscriber := newSubscriber(t, feed.Request{Scope: store.Unrestricted}).connect(f.SubscribeRuns)
	cursor := liveSubscriber.receiveUpdate().Cursor
	log.Append(completedRun, eventlogtest.NewSuccessEvent())
	if err := log.Store.Writer.DeleteRun(t.Context(), store.Unrestricted, deletedRun); err != nil {
		t.Fatal(err)
	}
	expected := map[string]event.RunStatus{completedRun: event.Succeeded, deletedRun: "deleted"}
	for _, s := range []*subscriber{liveSubscriber, newSubscriber(t, feed.Request{Scope: store.Unrestricted, After: cursor}).connect(f.SubscribeRuns)} {
		for actual := map[string]event.RunStatus{}; !maps.Equal(actual, expected); {
			update := s.receiveUpdate()
			for runUpdate := range s.request.FilterRuns(update) {
				actual[runUpdate.Run.ID] = runUpdate.Run.Status
			}
			for _, id := range s.request.ListDeletedRunIDs(update) {
				actual[id] = "deleted"
			}
		}
	}
	otherProjectSubscriber := newSubscriber(t, feed.Request{RunID: completedRun, Scope: store.Scope{Project: "other"}}).connect(f.SubscribeRuns)
	if otherProjectSubscriber.receiveUpdate() != nil || !errors.Is(otherProjectSubscriber.err, store.ErrNoRun) {
		t.Errorf("a subscriber of another project got error %v, expected ErrNoRun", otherProjectSubscriber.err)
	}
}

func TestSubscriberDisconnectBlockOrPanicDoesNotAffectOthers(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	f, run := startFeed(t, log), log.OpenRun()
	random := rand.New(rand.NewPCG(1, 5))
	var subscribers []*subscriber
	for range 40 {
		s := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(newItemFollower(f, 0))
		s.receiveUpdate()
		subscribers = append(subscribers, s)
	}
	panickingSubscriber := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(func(ctx context.Context, request *feed.Request, send feed.SendFunc) (err error) {
		// The panic may occur in this goroutine or in a broadcast worker.
		defer func() {
			if panicValue := recover(); panicValue != nil {
				err = fmt.Errorf("%v", panicValue)
			}
		}()
		return f.SubscribeItems(ctx, request, 0, func(update *feed.Update) error {
			if !update.IsInitial {
				panic("injected panic")
			}
			return send(update)
		})
	})
	panickingSubscriber.receiveUpdate()
	for i := range 60 {
		log.Append(run, eventlogtest.NewDelta("i", fmt.Sprint(i)))
		subscribers[random.IntN(len(subscribers))].receiveUntilHead(log)
		subscribers[random.IntN(len(subscribers))].connect(newItemFollower(f, 0)).receiveUpdate()
	}
	log.Append(run, eventlogtest.NewSuccessEvent())
	for _, s := range subscribers {
		s.receiveUntilHead(log)
		s.assertItemsMatchLog(log, run)
	}
	if panickingSubscriber.receiveUpdate() != nil || panickingSubscriber.err == nil || !strings.Contains(panickingSubscriber.err.Error(), "injected panic") {
		t.Errorf("the panicking subscriber ended with error %v, expected the panic value", panickingSubscriber.err)
	}
}

func TestUpdatesWithLargeRenderedOutputAreEvicted(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	s := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(newItemFollower(startFeed(t, log), 0))
	s.receiveUpdate()
	var updates []weak.Pointer[feed.Update]
	renderedOutput := make([]byte, 8<<20)
	for range 10 {
		log.Append(run, eventlogtest.NewDelta("i", "x"))
		update := s.receiveUpdate()
		eventlogtest.Must(update.Render("text", func() ([]byte, error) { return renderedOutput, nil }))(t)
		updates = append(updates, weak.Make(update))
	}
	if runtime.GC(); updates[0].Value() != nil {
		t.Error("the first update is still reachable after 72 MiB of later rendered updates")
	}
}

func TestStepCompletionEndsItemsCreatedBeforeAndAfterSubscribing(t *testing.T) {
	t.Parallel()
	log := eventlogtest.New(t)
	run := log.OpenRun()
	appendStepDelta := func(step string) {
		delta := eventlogtest.NewDelta("i", step)
		delta.Detail.StepID = step
		log.Append(run, delta)
	}
	appendStepDelta("first")
	appendStepDelta("second")
	s := newSubscriber(t, feed.Request{Scope: store.Unrestricted, RunID: run}).connect(newItemFollower(startFeed(t, log), 0))
	s.receiveUpdate()
	for _, step := range []string{"first", "after first", "second"} {
		appendStepDelta("after " + step)
		log.Append(run, event.Event{Phase: &event.Phase{Actor: event.Actor{Role: "writer"}, Name: event.StepCompleted, StepID: step}})
		s.receiveUntilHead(log)
		s.assertItemsMatchLog(log, run)
	}
}
