package graph

import (
	"context"
	"math"
	"strings"

	"squadwatch/graph/model"
	"squadwatch/server/api/files"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func (r runResolver) Items(ctx context.Context, run *model.Run, role, member *string, categories []event.Category,
	search *string, first *int, after *string,
) (*model.ItemConnection, error) {
	filter := store.ItemFilter{Role: derefOrZero(role), Member: derefOrZero(member), Categories: categories, Search: derefOrZero(search)}
	nodes, pageInfo, err := readPage(first, after, largePageSize, func(page pagination.Page) (pagination.List[*fold.Item], error) {
		return r.Store.ListItems(ctx, getScope(ctx), run.State(), filter, page)
	}, run.NewItem)
	return &model.ItemConnection{Nodes: nodes, PageInfo: pageInfo}, err
}

func (r runResolver) Item(ctx context.Context, run *model.Run, key string) (*model.ProcessItem, error) {
	item, err := r.Store.GetItem(ctx, getScope(ctx), run.State(), strings.TrimPrefix(key, run.QualifyItemKey("")))
	return run.NewItem(item), err
}

func (r runResolver) Events(ctx context.Context, run *model.Run, afterSeq, first *int) ([]*model.RunEvent, error) {
	size, err := validateCount("first", first, pagination.MaxSize, event.MaxBatchSize)
	if err != nil {
		return nil, err
	}
	seq, err := validateCount("afterSeq", afterSeq, 0, math.MaxInt32)
	visibleEvents := []*model.RunEvent{}
	// Only a token that is restricted to a role needs more than one read to fill a page.
	for ; err == nil && seq < run.Seq && len(visibleEvents) < size; seq += max(size, pagination.MaxSize) {
		var events []event.Event
		events, err = r.Store.Log.ReadEvents(ctx, run.ID, seq, max(size, pagination.MaxSize))
		for i := range events {
			if getScope(ctx).AllowsRole(events[i].Actor().Role) && len(visibleEvents) < size {
				visibleEvents = append(visibleEvents, &model.RunEvent{Event: &events[i]})
			}
		}
	}
	return visibleEvents, err
}

func (r runResolver) Snapshot(ctx context.Context, run *model.Run, window *fold.Window) (*model.JSON, error) {
	snapshot, err := r.Store.GetSnapshot(ctx, getScope(ctx), run.ID, derefOrZero(window))
	return &model.JSON{Value: snapshot}, err
}

func (r runResolver) Diff(ctx context.Context, run *model.Run) (*string, error) {
	if !run.Repository || run.Kind != store.KindSquad {
		return nil, nil
	}
	diff, err := r.Repositories.GetDiff(ctx, run.ID)
	return new(r.Recorder.Redact(diff)), err
}

func (r runResolver) Files(_ context.Context, run *model.Run, first *int, after *string) (*model.FileConnection, error) {
	return listFiles(r.Workspaces.GetRunDirectory(run.ID), first, after, func(path string) string { return files.BuildRunFileURL(run.ID, path) })
}

func (r sessionResolver) Files(_ context.Context, session *model.Session, first *int, after *string) (*model.FileConnection, error) {
	return listFiles(r.Workspaces.GetAttachmentDirectory(session.ID), first, after, func(path string) string { return files.BuildAttachmentURL(session.ID, path) })
}

func listFiles(directory workspace.Directory, first *int, after *string, buildURL func(path string) string) (*model.FileConnection, error) {
	nodes, pageInfo, err := readPage(first, after, largePageSize, directory.ListFiles, func(file workspace.File) *model.File {
		return &model.File{Path: file.Path, Size: file.Size, URL: buildURL(file.Path)}
	})
	return &model.FileConnection{Nodes: nodes, PageInfo: pageInfo}, err
}

func (r sessionResolver) Runs(ctx context.Context, session *model.Session, first *int, after *string) (*model.RunConnection, error) {
	return r.listRuns(ctx, store.RunFilter{SessionID: session.ID}, first, after)
}

const maxTaskOutputBytes = 512_000

func (r taskResolver) Output(ctx context.Context, task *model.Task, offset *int) (*model.TaskOutput, error) {
	start, err := validateCount("offset", offset, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	fullText, err := task.LoadOutput(func(keys []string) ([]*fold.Item, error) {
		return r.Store.GetItemsByKey(ctx, getScope(ctx), task.Run.State(), keys)
	})
	if err != nil {
		return nil, err
	}
	remainingText := event.TruncateStart(fullText, max(0, len(fullText)-start))
	text := event.TruncateEnd(remainingText, maxTaskOutputBytes)
	return &model.TaskOutput{
		Text: text, Truncated: len(text) < len(remainingText), NextOffset: len(fullText) - len(remainingText) + len(text),
		// task.ModelReadBytes counts bytes before redaction, so it can exceed len(fullText).
		TotalBytes: len(fullText), ModelReadBytes: min(task.ModelReadBytes, len(fullText)),
	}, nil
}

func (r toolCallResolver) WholeInput(ctx context.Context, call *model.ToolCall) (*string, error) {
	text, err := r.Store.Log.ReadFullToolText(ctx, call.Ref, store.ToolInput)
	return model.NullIfZero(text), err
}

func (r toolCallResolver) WholeOutput(ctx context.Context, call *model.ToolCall) (*string, error) {
	text, err := r.Store.Log.ReadFullToolText(ctx, call.Ref, store.ToolOutput)
	return model.NullIfZero(text), err
}
