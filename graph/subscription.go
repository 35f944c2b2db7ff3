package graph

import (
	"context"
	"math"

	"squadwatch/graph/model"
	"squadwatch/graph/transport"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/event"
)

func newFeedRequest(ctx context.Context, runID, role, after *string) (*feed.Request, error) {
	// The feed interprets an empty RunID as all runs.
	if runID != nil && *runID == "" {
		return nil, store.ErrNoRun
	}
	return &feed.Request{Scope: getScope(ctx), RunID: derefOrZero(runID), After: derefOrZero(after), Filter: store.ItemFilter{Role: derefOrZero(role)}}, nil
}

// A runModelCache reuses one model.Run for consecutive items or members of the same run.
type runModelCache struct{ lastModel *model.Run }

func (m *runModelCache) getModel(run *store.Run) *model.Run {
	if m.lastModel == nil || m.lastModel.Run != run {
		m.lastModel = model.NewRun(run)
	}
	return m.lastModel
}

func (r subscriptionResolver) ProcessItems(ctx context.Context, runID, role *string, categories []event.Category, recent *int, after *string) (<-chan *model.ProcessBatch, error) {
	request, err := newFeedRequest(ctx, runID, role, after)
	if err != nil {
		return nil, err
	}
	request.Filter.Categories = categories
	recentItems, err := validateCount("recent", recent, 0, pagination.MaxSize)
	if err != nil {
		return nil, err
	}
	followFeed := func(ctx context.Context, send feed.SendFunc) error {
		return r.Feed.SubscribeItems(ctx, request, recentItems, send)
	}
	return transport.Subscribe(ctx, followFeed, func(update *feed.Update) (*model.ProcessBatch, bool) {
		batch := &model.ProcessBatch{Cursor: update.Cursor}
		var runs runModelCache
		for run, change := range request.FilterChanges(update) {
			delta, replace := change.Text()
			batch.Changes = append(batch.Changes, &model.ProcessChange{Delta: delta, Replace: replace, Item: runs.getModel(run).NewItem(change.Item)})
		}
		return batch, update.IsInitial || len(batch.Changes) > 0
	}), nil
}

func (r subscriptionResolver) RunEvents(ctx context.Context, runID string, afterSeq *int, role *string, includeDetails *bool) (<-chan []*model.RunEvent, error) {
	request, err := newFeedRequest(ctx, &runID, role, nil)
	if err != nil {
		return nil, err
	}
	seq, err := validateCount("afterSeq", afterSeq, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	followFeed := func(ctx context.Context, send feed.SendFunc) error {
		return r.Feed.SubscribeEvents(ctx, request, seq, send)
	}
	return transport.Subscribe(ctx, followFeed, func(update *feed.Update) (events []*model.RunEvent, hasEvents bool) {
		for e := range request.FilterEvents(update) {
			if e.Detail == nil || includeDetails == nil || *includeDetails {
				events = append(events, &model.RunEvent{Event: e})
			}
		}
		return events, len(events) > 0
	}), nil
}

func (r subscriptionResolver) RunChanges(ctx context.Context, sessionID *string, includeChat *bool, after *string) (<-chan *model.RunBatch, error) {
	request, err := newFeedRequest(ctx, nil, nil, after)
	if err != nil {
		return nil, err
	}
	matchesFilter := func(run *store.Run) bool {
		if sessionID != nil {
			return run.SessionID == *sessionID
		}
		return run.Kind != store.KindChat || derefOrZero(includeChat)
	}
	followFeed := func(ctx context.Context, send feed.SendFunc) error { return r.Feed.SubscribeRuns(ctx, request, send) }
	return transport.Subscribe(ctx, followFeed, func(update *feed.Update) (*model.RunBatch, bool) {
		batch := &model.RunBatch{Cursor: update.Cursor, DeletedRunIds: request.ListDeletedRunIDs(update)}
		for runUpdate := range request.FilterRuns(update) {
			if matchesFilter(runUpdate.Run) {
				batch.Runs = append(batch.Runs, model.NewRun(runUpdate.Run))
			}
		}
		return batch, update.IsInitial || len(batch.Runs)+len(batch.DeletedRunIds) > 0
	}), nil
}

func (r subscriptionResolver) MemberChanges(ctx context.Context, runID, role, after *string) (<-chan *model.MemberBatch, error) {
	request, err := newFeedRequest(ctx, runID, role, after)
	if err != nil {
		return nil, err
	}
	followFeed := func(ctx context.Context, send feed.SendFunc) error { return r.Feed.SubscribeRuns(ctx, request, send) }
	return transport.Subscribe(ctx, followFeed, func(update *feed.Update) (*model.MemberBatch, bool) {
		batch := &model.MemberBatch{Cursor: update.Cursor, DeletedRunIds: request.ListDeletedRunIDs(update)}
		var runs runModelCache
		for run, member := range request.FilterMembers(update) {
			batch.Members = append(batch.Members, runs.getModel(run).NewMember(member))
		}
		return batch, update.IsInitial || len(batch.Members)+len(batch.DeletedRunIds) > 0
	}), nil
}
