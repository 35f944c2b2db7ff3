package graph

import (
	"context"

	"squadwatch/graph/model"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace/gitrepo"
)

func (r runResolver) Changes(ctx context.Context, run *model.Run, path *string, first *int, after *string) (*model.ChangedFileConnection, error) {
	if !run.Repository || run.Kind != store.KindSquad {
		return nil, nil
	}
	var list gitrepo.ChangeList
	nodes, pageInfo, err := readPage(first, after, largePageSize, func(page pagination.Page) (_ pagination.List[gitrepo.ChangedFile], err error) {
		list, err = r.Repositories.ListChanges(ctx, run.ID, derefOrZero(path), page)
		return list.List, err
	}, func(file gitrepo.ChangedFile) *model.ChangedFile {
		return &model.ChangedFile{
			Path: r.Recorder.Redact(file.Path), PreviousPath: model.NullIfZero(r.Recorder.Redact(file.PreviousPath)),
			AddedLines: file.AddedLines, RemovedLines: file.RemovedLines, Binary: file.IsBinary,
			Diff: model.NullIfZero(r.Recorder.Redact(file.Diff)),
		}
	})
	return &model.ChangedFileConnection{
		Nodes: nodes, PageInfo: pageInfo, FileCount: list.FileCount, AddedLines: list.AddedLines, RemovedLines: list.RemovedLines,
	}, err
}
