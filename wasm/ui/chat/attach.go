package chat

import (
	"net/url"
	"path"
	"slices"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/errorcode"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

const (
	// maxVisibleFiles is how many attached files are shown by name until the reader asks for all.
	maxVisibleFiles = 8
	// maxUploadErrors is the number of failed uploads after which the queue is aborted.
	maxUploadErrors = 5
)

// attachments holds a session's files and the sequential upload queue.
type attachments struct {
	files   []File
	showAll bool
	queue   []upload
	// sentBytes and totalBytes count the bytes of the queue since it was last empty.
	sentBytes, totalBytes int
}

type upload struct {
	File
	content app.Value
}

func (c *Composer) listenForDrops(ctx app.Context) {
	on := func(kind string, handle func(app.Context, app.Event)) {
		components.AddEventListener(c.mountContext, components.Document(), kind, func(e app.Event) {
			if e.Get("dataTransfer").Get("types").Call("includes", "Files").Bool() {
				e.PreventDefault()
				ctx.Dispatch(func(ctx app.Context) { handle(ctx, e) })
			}
		})
	}
	on("dragover", func(app.Context, app.Event) { c.isDragOver = true })
	on("dragleave", func(_ app.Context, e app.Event) { c.isDragOver = e.Get("relatedTarget").Truthy() })
	on("drop", func(ctx app.Context, e app.Event) {
		c.isDragOver = false
		c.enqueueFiles(ctx, components.GetHostAPI().Call("listDroppedFiles", e.Get("dataTransfer")))
	})
}

func (c *Composer) renderFilePicker(icon components.Icon, label string, isDirectory bool) app.UI {
	input := app.Input().Type("file").Multiple(true).Class("sr-only").Aria("label", label).
		OnChange(func(ctx app.Context, _ app.Event) {
			c.enqueueFiles(ctx, components.GetHostAPI().Call("listSelectedFiles", ctx.JSSrc()))
		})
	if isDirectory {
		input.Attr("webkitdirectory", true)
	}
	return app.Label().Class("button ghost icon-only file-picker").Attr("title", label).Body(icon.UI(), input)
}

// enqueueFiles queues the files that a promise of [{path, file}] gives.
func (c *Composer) enqueueFiles(ctx app.Context, promise app.Value) {
	promise.Then(func(picked app.Value) {
		ctx.Dispatch(func(ctx app.Context) {
			idle := len(c.queue) == 0
			for i := range picked.Length() {
				content := picked.Index(i).Get("file")
				file := File{Path: picked.Index(i).Get("path").String(), Size: content.Get("size").Int()}
				c.queue, c.totalBytes = append(c.queue, upload{file, content}), c.totalBytes+file.Size
			}
			if idle {
				c.errorMessages = nil
				c.uploadNext(ctx)
			}
		})
	})
}

func (c *Composer) uploadNext(ctx app.Context) {
	switch {
	case len(c.queue) == 0:
		c.sentBytes, c.totalBytes = 0, 0
	case len(c.errorMessages) >= maxUploadErrors:
		c.abortUploads(c.Env.Lang.N(len(c.queue), "%d more file was not attached.", "%d more files were not attached."))
	case c.targetSessionID == "":
		api.SendAsync(ctx, `mutation HoldFiles { createSession { id } }`, client.Variables{},
			func(ctx app.Context, result struct{ CreateSession struct{ ID string } }, err error) {
				if c.targetSessionID = result.CreateSession.ID; err != nil {
					c.abortUploads(err.Error())
				}
				ctx.NewAction(api.ListsChangedAction)
				c.uploadNext(ctx)
			})
	default:
		c.uploadFile(ctx, c.queue[0])
	}
}

func (c *Composer) abortUploads(reason string) {
	c.errorMessages, c.queue, c.sentBytes, c.totalBytes = append(c.errorMessages, reason), nil, 0, 0
}

func (c *Composer) uploadFile(ctx app.Context, next upload) {
	before := c.sentBytes
	next.URL = (&url.URL{Path: "/api/sessions/" + c.targetSessionID + "/files/" + next.Path}).EscapedPath()
	progress := app.FuncOf(func(_ app.Value, args []app.Value) any {
		ctx.Dispatch(func(app.Context) { c.sentBytes = before + args[0].Int() })
		return nil
	})
	components.GetHostAPI().Call("uploadFile", next.URL, next.content, progress).Then(func(errorText app.Value) {
		progress.Release()
		ctx.Dispatch(func(ctx app.Context) {
			c.queue, c.sentBytes = c.queue[1:], before+next.Size
			if errorText.Truthy() {
				c.errorMessages = append(c.errorMessages, c.Env.Lang.F("%s was not attached: %s", next.Path, errorText.String()))
			} else {
				c.files = append(removeFile(c.files, next.File), next.File)
			}
			c.uploadNext(ctx)
		})
	})
}

func removeFile(files []File, removed File) []File {
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Path == removed.Path })
}

func (c *Composer) deleteAttachment(ctx app.Context, file File) {
	ctx.Async(func() {
		_, err := client.Fetch(ctx, client.Request{Method: "DELETE", Path: file.URL})
		ctx.Dispatch(func(app.Context) {
			if err == nil || client.GetErrorCode(err) == errorcode.NotFound {
				c.files = removeFile(c.files, file)
			} else {
				c.errorMessages = []string{c.Env.Lang.F("%s was not removed: %s", file.Path, err.Error())}
			}
		})
	})
}

func (c *Composer) renderFiles() app.UI {
	l, visibleFiles := c.Env.Lang, c.files
	if !c.showAll {
		visibleFiles = visibleFiles[max(0, len(visibleFiles)-maxVisibleFiles):]
	}
	return app.Div().Class("composer-files").Body(
		app.If(len(visibleFiles) < len(c.files), func() app.UI {
			return app.Button().Type("button").Class("file").Text(l.F("%d more", len(c.files)-len(visibleFiles))).
				OnClick(func(app.Context, app.Event) { c.showAll = true })
		}),
		app.Range(visibleFiles).Slice(func(i int) app.UI {
			file := visibleFiles[i]
			return app.Div().Class("file attached").Body(
				components.IconFile.UI(),
				app.A().Class("truncate").Href(file.URL).Download(path.Base(file.Path)).Text(file.Path),
				app.Span().Class("muted tabular-nums").Text(components.FormatBytes(file.Size)),
				&components.ConfirmButton{
					ID: file.Path, Icon: components.IconClose, Label: l.F("Remove %s", file.Path), ConfirmLabel: l.T("Remove"), Compact: true,
					OnConfirm: func(ctx app.Context) { c.deleteAttachment(ctx, file) },
				},
			)
		}),
		app.If(len(c.queue) > 0, func() app.UI {
			return app.Div().Class("file uploading").Body(
				app.Progress().Aria("label", l.T("Uploading")).Max(max(1, c.totalBytes)).Value(c.sentBytes),
				app.Span().Class("truncate").Text(c.queue[0].Path),
				app.Span().Class("muted tabular-nums").Text(l.F("%d left", len(c.queue))),
			)
		}),
	)
}
