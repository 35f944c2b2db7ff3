package runpage

import (
	"context"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/diff"
)

// changesView loads and renders the diff of the run's repository.
type changesView struct {
	state    *pageState
	scroller paneRenderer

	patch remoteResource[changeList]
	// extraPageCount is the number of patch pages requested after the first.
	extraPageCount int
}

// Files are initially expanded if they have at most maxExpandedFileLines changed lines, up to maxExpandedLines in total.
const (
	maxExpandedFileLines = 500
	maxExpandedLines     = 1500
)

// A changeList is the totals of Run.changes, and the files of the pages that have been loaded.
type changeList struct {
	FileCount, AddedLines, RemovedLines int
	Nodes                               []changedFile
	PageInfo                            struct {
		HasNextPage bool
		EndCursor   *string
	}
}

type changedFile struct {
	Path                     string
	AddedLines, RemovedLines int
	// Diff is empty if the server omitted it because of its size.
	Diff string
}

// fetchChanges reads up to pageCount pages of Run.changes. If onlyPath is not empty, it reads only that file.
func fetchChanges(ctx context.Context, runID, onlyPath string, pageCount int) (list changeList, err error) {
	for range pageCount {
		run, err := queryRun[struct{ Changes changeList }](ctx, `query($run: ID!, $path: String, $after: String) { run(id: $run) {
			changes(path: $path, first: 500, after: $after) {
				fileCount addedLines removedLines nodes { path addedLines removedLines diff } pageInfo { hasNextPage endCursor }
			} } }`, client.Variables{"run": runID, "path": onlyPath, "after": list.PageInfo.EndCursor})
		run.Changes.Nodes = append(list.Nodes, run.Changes.Nodes...)
		if list = run.Changes; err != nil || !list.PageInfo.HasNextPage {
			return list, err
		}
	}
	return list, nil
}

func (v *changesView) loadChanges() {
	runID, pageCount := v.state.location.RunID, 1+v.extraPageCount
	v.patch.ensureLoaded(v.state, "", func(ctx context.Context) (changeList, error) { return fetchChanges(ctx, runID, "", pageCount) })
}

// renderChanges renders the totals and the diff of each changed file.
func (v *changesView) renderChanges() app.UI {
	l, list := v.state.env.Lang, v.patch.value
	switch {
	case !v.patch.isReady:
		return components.LoadingState(l)
	case v.patch.loadError != "":
		return components.EmptyState(components.IconWarning, l.T("The changes cannot be shown"), v.patch.loadError)
	case list.FileCount == 0:
		return components.EmptyState(components.IconCode, l.T("No changes"), l.T("The run has not changed the repository."))
	}
	rows := make([]app.UI, len(list.Nodes))
	remainingLines := maxExpandedLines
	for i, file := range list.Nodes {
		lineCount := file.AddedLines + file.RemovedLines
		isExpanded := file.Diff != "" && lineCount <= min(remainingLines, maxExpandedFileLines)
		if isExpanded {
			remainingLines -= max(lineCount, 1)
		}
		rows[i] = &changedFileView{Lang: l, RunID: v.state.location.RunID, File: file, IsInitiallyExpanded: isExpanded}
	}
	return app.Div().Class("run-view").Body(
		app.Div().Class("member-title").Body(
			app.H2().Text(l.N(list.FileCount, "%d file changed", "%d files changed")),
			diff.File{Added: list.AddedLines, Removed: list.RemovedLines}.Stat(),
			app.Span().Class("grow"),
			app.Code().Class("muted truncate apply-command").Text("squadwatch apply "+v.state.location.RunID),
			&components.CopyButton{Lang: l, Text: "squadwatch apply " + v.state.location.RunID},
			renderDownloadLink(components.IconDownload, l.T("Download patch"), v.state.buildAPIPath("patch")),
		),
		v.scroller.renderPane("changes", "file-content", false, app.Div().Body(rows...), renderIf(list.PageInfo.HasNextPage, func() app.UI {
			return components.Button(components.IconDown, l.T("Show more")).Class("ghost").OnClick(v.state.newEventHandler("more-changes", func() {
				v.extraPageCount++
				v.patch.invalidate()
			}))
		})),
	)
}
