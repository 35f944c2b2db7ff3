package runpage

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// filesView loads and renders the workspace's files. They are not in the log, so a replay shows their current content.
type filesView struct {
	state    *pageState
	scroller paneRenderer

	listing remoteResource[fileList]
	content remoteResource[[]byte]
	// extraPageCount is the number of listing pages requested after the first.
	extraPageCount int
}

type workspaceFile struct {
	Path, URL string
	Size      int
}

type fileList struct {
	Nodes    []workspaceFile
	PageInfo struct {
		HasNextPage bool
		EndCursor   *string
	}
}

// maxPreviewBytes is the size limit for text previews, except of documents whose text is extracted.
const maxPreviewBytes = 2 << 20

func (v *filesView) loadFiles() {
	runID, pageCount := v.state.location.RunID, 1+v.extraPageCount
	v.listing.ensureLoaded(v.state, "", func(ctx context.Context) (fileList, error) { return fetchFileList(ctx, runID, pageCount) })
	if f, ok := v.getSelectedFile(); ok && f.getTextURL() != "" {
		v.content.ensureLoaded(v.state, f.Path, func(ctx context.Context) ([]byte, error) {
			return client.Fetch(ctx, client.Request{Path: f.getTextURL()})
		})
	}
}

func fetchFileList(ctx context.Context, runID string, pageCount int) (list fileList, err error) {
	for range pageCount {
		run, err := queryRun[struct{ Files fileList }](ctx,
			`query($run: ID!, $after: String) { run(id: $run) { files(first: 500, after: $after) { nodes { path size url } pageInfo { hasNextPage endCursor } } } }`,
			client.Variables{"run": runID, "after": list.PageInfo.EndCursor})
		list.Nodes, list.PageInfo = append(list.Nodes, run.Files.Nodes...), run.Files.PageInfo
		if err != nil || !list.PageInfo.HasNextPage {
			return list, err
		}
	}
	return list, nil
}

func (v *filesView) getSelectedFile() (workspaceFile, bool) {
	files := v.listing.value.Nodes
	if i := slices.IndexFunc(files, func(f workspaceFile) bool { return f.Path == v.state.location.FilePath }); i >= 0 {
		return files[i], true
	}
	return workspaceFile{}, false
}

func (f workspaceFile) hasExtension(extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(f.Path)))
}

func (f workspaceFile) isImage() bool {
	return f.hasExtension(".png", ".jpg", ".jpeg", ".gif", ".webp")
}

// getTextURL returns the URL of the file's text, or "" if it has no text preview.
func (f workspaceFile) getTextURL() string {
	switch {
	case f.hasExtension(".pdf", ".docx"):
		return f.URL + "?as=text"
	case f.isImage() || f.Size > maxPreviewBytes:
		return ""
	default:
		return f.URL
	}
}

func (v *filesView) renderFiles() app.UI {
	l, list := v.state.env.Lang, v.listing.value
	switch {
	case !v.listing.isReady:
		return components.LoadingState(l)
	case v.listing.loadError != "":
		return components.EmptyState(components.IconWarning, l.T("The files cannot be listed"), v.listing.loadError)
	case len(list.Nodes) == 0:
		return components.EmptyState(components.IconFolder, l.T("No files"), l.T("Attachments and the files that members write appear here."))
	}
	rows := make([]app.UI, len(list.Nodes))
	for i, f := range list.Nodes {
		directory, name := path.Split(f.Path)
		rows[i] = renderLink(v.state.location.Root().WithFile(f.Path)).Class("file").Aria("current", f.Path == v.state.location.FilePath).Attr("title", f.Path).Body(
			components.IconFile.UI(), app.Span().Class("truncate grow").Body(renderSpan("muted", directory), app.Text(name)), renderSpan("muted tabular-nums", components.FormatBytes(f.Size)))
	}
	return app.Div().Class("run-files").Body(
		v.scroller.renderPane("files", "file-list", false, app.Div().Body(rows...), renderIf(list.PageInfo.HasNextPage, func() app.UI {
			return components.Button(components.IconDown, l.T("Show more")).Class("ghost").OnClick(v.state.newEventHandler("more", func() {
				v.extraPageCount++
				v.listing.invalidate()
			}))
		})),
		v.state.newStaticRegion("file:"+v.state.location.FilePath, v.renderFile),
	)
}

func (v *filesView) renderFile() app.UI {
	l := v.state.env.Lang
	f, isSelected := v.getSelectedFile()
	switch {
	case v.state.location.FilePath == "":
		return components.EmptyState(components.IconFile, l.T("No file chosen"), l.T("Choose a file to read or download it."))
	case !isSelected:
		return components.EmptyState(components.IconFile, l.T("No such file"), v.state.location.FilePath)
	}
	return app.Div().Class("run-view").Body(
		app.Div().Class("member-title").Body(
			app.H2().Class("mono truncate grow").Text(f.Path), renderDownloadLink(components.IconDownload, l.T("Download"), f.URL+"?download").Attr("download", path.Base(f.Path))),
		v.scroller.renderPane("file", "file-content", false, v.renderFileContent(f)),
	)
}

func (v *filesView) renderFileContent(f workspaceFile) app.UI {
	l, text := v.state.env.Lang, v.content.value
	switch {
	case f.isImage():
		return app.Img().Src(f.URL).Attr("alt", f.Path)
	case f.getTextURL() != "" && v.content.key != f.Path:
		return components.LoadingState(l)
	case f.getTextURL() != "" && v.content.loadError != "":
		return components.ErrorNotice(v.content.loadError)
	case f.getTextURL() == "" || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return components.EmptyState(components.IconFile, l.T("This file cannot be shown"), l.T("It is too large, or is not text. Download it instead."))
	case f.hasExtension(".md", ".markdown"):
		return &markdown.View{Text: strings.TrimPrefix(string(text), "\ufeff")}
	default:
		return renderCode(string(text), path.Base(f.Path))
	}
}
