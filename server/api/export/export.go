// Package export serializes a run as NDJSON events that ingest can import, as Markdown or
// as a plain-text log. It streams its output and includes only what the caller's scope allows.
package export

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"mime"
	"net/http"

	"squadwatch/server/api/auth"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

const markdownContentType = "text/markdown; charset=utf-8"

var formats = map[string]struct {
	contentType, filenameSuffix string
	write                       func(*exporter, context.Context) error
}{
	"ndjson":     {"application/x-ndjson", ".ndjson", (*exporter).writeEvents},
	"markdown":   {markdownContentType, ".md", (*exporter).writeDocument},
	"report":     {markdownContentType, "-report.md", (*exporter).writeReport},
	"transcript": {markdownContentType, "-transcript.md", (*exporter).writeTranscript},
	"log":        {"text/plain; charset=utf-8", ".log", (*exporter).writeLog},
}

// An exporter writes one run, at the seq that it had when the request arrived.
type exporter struct {
	store *store.Store
	scope store.Scope
	run   *store.Run
	// member is nil unless the request has a member parameter.
	member *fold.Member
	writer *bufio.Writer
}

// NewHandler returns the handler of GET /api/runs/{run}/export?format=&member=, which accepts any principal.
func NewHandler(s *store.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		formatName := cmp.Or(r.URL.Query().Get("format"), "ndjson")
		x := &exporter{store: s, scope: auth.GetPrincipal(r.Context()).Scope(), writer: bufio.NewWriterSize(w, 64<<10)}
		if err := x.resolveRequest(r.Context(), r.PathValue("run"), formatName, r.URL.Query().Get("member")); err != nil {
			apperror.WriteResponse(w, r, db.ClassifyError(err))
			return
		}
		format, header := formats[formatName], w.Header()
		header.Set("Content-Type", format.contentType)
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "run-" + x.run.ID + format.filenameSuffix}))
		header.Set("X-Content-Type-Options", "nosniff")
		if err := cmp.Or(format.write(x, r.Context()), x.writer.Flush()); err != nil {
			if r.Context().Err() == nil {
				slog.ErrorContext(r.Context(), "export failed", "run", x.run.ID, "error", err)
			}
			// Abort the connection, so that the client cannot mistake a truncated export for a complete one.
			panic(http.ErrAbortHandler)
		}
	})
}

func (x *exporter) resolveRequest(ctx context.Context, runID, format, memberID string) (err error) {
	if _, ok := formats[format]; !ok {
		return apperror.New(errorcode.Invalid, "unknown format %.40q; the formats are ndjson, markdown, report, transcript and log", format)
	}
	if memberID != "" && format != "transcript" && format != "log" {
		return apperror.New(errorcode.Invalid, "parameter \"member\" requires format transcript or log, got format %q", format)
	}
	if x.run, err = x.store.GetRun(ctx, x.scope, runID); err != nil {
		return err
	}
	if format == "report" && x.scope.Role != "" {
		return auth.ErrRoleToken
	}
	if memberID == "" {
		return nil
	}
	if x.member = x.run.FindMember(memberID); x.member == nil || !x.scope.AllowsRole(x.member.Role) {
		return apperror.New(errorcode.NotFound, "the run has no member with this id")
	}
	return nil
}

// writeText writes texts with control characters escaped. x.writer.Flush reports any write error.
func (x *exporter) writeText(texts ...string) {
	for _, text := range texts {
		_, _ = io.WriteString(x.writer, safetext.Sanitize(text))
	}
}

const (
	eventPageSize = 1000
	itemPageSize  = 100
)

// writeEvents writes the log with untruncated tool input and output. An import truncates them identically.
func (x *exporter) writeEvents(ctx context.Context) error {
	for seq := 0; seq < x.run.Seq; seq += eventPageSize {
		events, err := x.store.Log.ReadEvents(ctx, x.run.ID, seq, min(eventPageSize, x.run.Seq-seq))
		if err == nil && len(events) == 0 {
			err = store.ErrNoRun
		}
		if err != nil {
			return err
		}
		for _, e := range events {
			if !x.scope.AllowsRole(e.Actor().Role) {
				continue
			}
			if detail := e.Detail; detail != nil && detail.Tool != nil {
				fullDetail := *detail
				if fullDetail.Tool, err = x.loadFullToolCall(ctx, detail.Tool, detail.FirstSeq, e.Seq); err != nil {
					return err
				}
				e.Detail = &fullDetail
			}
			safetext.PrintJSON(x.writer, &e)
		}
	}
	return nil
}

func (x *exporter) loadFullToolCall(ctx context.Context, tool *event.Tool, firstSeq, seq int) (_ *event.Tool, err error) {
	fullTool, ref := *tool, store.ToolCallRef{RunID: x.run.ID, FirstSeq: firstSeq, Seq: seq, Tool: tool}
	if fullTool.Input, err = x.store.Log.ReadFullToolText(ctx, ref, store.ToolInput); err == nil {
		fullTool.Output, err = x.store.Log.ReadFullToolText(ctx, ref, store.ToolOutput)
	}
	return &fullTool, err
}

// forEachItem calls visit for each item of memberID, or of all members if memberID is empty,
// in order of first seq and with untruncated tool input and output.
func (x *exporter) forEachItem(ctx context.Context, memberID string, visit func(fold.Item)) error {
	for page := (pagination.Page{First: itemPageSize}); ; {
		items, err := x.store.ListItems(ctx, x.scope, x.run.Run, store.ItemFilter{Member: memberID}, page)
		if err != nil {
			return err
		}
		for _, storedItem := range items.Nodes {
			item := *storedItem
			if item.Tool != nil {
				if item.Tool, err = x.loadFullToolCall(ctx, item.Tool, item.FirstSeq, item.LastSeq); err != nil {
					return err
				}
			}
			visit(item)
		}
		if page.After = items.EndCursor; !items.HasNextPage {
			return nil
		}
	}
}
