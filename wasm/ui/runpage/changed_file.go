package runpage

import (
	"cmp"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/diff"
)

// A changedFileView is one file of the changes view. It renders its diff only while it is
// expanded, and fetches a diff that the list omitted when it is first expanded.
type changedFileView struct {
	app.Compo
	Lang                components.Lang
	RunID               string
	File                changedFile
	IsInitiallyExpanded bool

	// userExpanded is nil until the user has toggled the file.
	userExpanded *bool
	// fetched is the file with its diff, and is stale once its line counts differ from File's.
	fetched    changedFile
	isFetching bool
	fetchError string
}

func (v *changedFileView) CompoID() string { return v.File.Path }

func (v *changedFileView) isExpanded() bool { return *cmp.Or(v.userExpanded, &v.IsInitiallyExpanded) }

func (v *changedFileView) Render() app.UI {
	return app.Details().Class("change").Open(v.isExpanded()).Body(
		app.Summary().OnClick(v.toggleExpanded).Body(
			components.IconChevron.UI(), renderSpan("mono truncate grow", v.File.Path),
			diff.File{Added: v.File.AddedLines, Removed: v.File.RemovedLines}.Stat()),
		renderIf(v.isExpanded(), v.renderDiff))
}

func (v *changedFileView) renderDiff() app.UI {
	switch text := cmp.Or(v.File.Diff, v.fetched.Diff); {
	case text != "":
		return &diffView{Diff: text}
	case v.isFetching:
		return components.LoadingState(v.Lang)
	case v.fetchError != "":
		return components.ErrorNotice(v.fetchError)
	default:
		return app.Pre().Class("code muted").Text(v.Lang.T("This diff is too large to show. Download the patch instead."))
	}
}

func (v *changedFileView) toggleExpanded(ctx app.Context, e app.Event) {
	e.PreventDefault()
	v.userExpanded = new(!v.isExpanded())
	v.fetchMissingDiff(ctx)
}

func (v *changedFileView) OnUpdate(ctx app.Context) { v.fetchMissingDiff(ctx) }

func (v *changedFileView) fetchMissingDiff(ctx app.Context) {
	file, runID := v.File, v.RunID
	isCurrent := v.fetched.Path != "" && v.fetched.AddedLines == file.AddedLines && v.fetched.RemovedLines == file.RemovedLines
	if !v.isExpanded() || file.Diff != "" || v.isFetching || isCurrent {
		return
	}
	v.isFetching = true
	ctx.Async(func() {
		list, err := fetchChanges(ctx, runID, file.Path, 1)
		ctx.Dispatch(func(app.Context) {
			v.isFetching, v.fetchError = false, ""
			if err != nil {
				v.fetchError = err.Error()
			} else if len(list.Nodes) > 0 {
				v.fetched = list.Nodes[0]
			}
		})
	})
}

// A diffView is a component so that Diff is parsed only when it changes.
type diffView struct {
	app.Compo
	Diff string
}

func (v *diffView) Render() app.UI { return diff.Parse(v.Diff).UI() }
