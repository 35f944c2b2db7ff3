package runpage

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/textutil"
	"squadwatch/wasm/ui/ansi"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// A blockContext holds the properties shared by all blocks.
type blockContext struct {
	Lang          components.Lang
	RunID, Search string
	IsOffline     bool
}

// A block is an item and its view state.
type block struct {
	Item                  *fold.Item
	IsExpanded, IsCurrent bool
	// Heading is the step name if Item is the first of its step.
	Heading string

	// For a tool call: its sub-agents, whether its approval is pending, and its elapsed time while it runs.
	SubAgents      []memberCard
	AwaitsApproval bool
	Elapsed        time.Duration
}

type blockView struct {
	app.Compo
	Context blockContext
	Block   block
}

func (v *blockView) CompoID() string { return v.Block.Item.Key }

const (
	// thoughtPreviewLength and linePreviewLength are the preview limits, in characters, of a finished thought and of other items.
	thoughtPreviewLength = 40
	linePreviewLength    = 160
	// maxCollapsedLength limits the text rendered inside a collapsed block for the browser's find-in-page.
	maxCollapsedLength = 16 << 10
)

func (v *blockView) Render() app.UI {
	b, item := v.Block, v.Block.Item
	summary := v.renderSummary
	switch {
	case len(b.SubAgents) > 0 || item.Status == fold.ItemStreaming && isDelegation(item):
		summary = v.renderAgentSummary
	case item.Category == event.ToolCall:
		summary = v.renderToolSummary
	}
	return app.Div().Body(
		renderIf(b.Heading != "", func() app.UI { return app.H3().Class("step-heading").Text(b.Heading) }),
		app.Details().Class("block").Open(b.IsExpanded).DataSet("item-key", v.Context.RunID+"/"+item.Key).
			DataSet("category", item.Category).DataSet("status", item.Status).DataSet("current", b.IsCurrent).
			Body(summary(), v.renderBody()),
	)
}

func (v *blockView) renderSummary() app.UI {
	l, item := v.Context.Lang, v.Block.Item
	icon, label, preview := components.IconLog, item.Title, ""
	switch item.Category {
	case event.Thought:
		icon, label, preview = components.IconThought, cmp.Or(label, l.T("Thinking")), formatPlainPreview(item, thoughtPreviewLength)
	case event.StepOutput:
		icon, label, preview = components.IconOutput, cmp.Or(label, l.T("Output")), formatPlainPreview(item, linePreviewLength)
	default:
		preview = formatPreview(item.Text, linePreviewLength)
	}
	line, lengthText := v.renderPreview("block-preview truncate", preview), ""
	switch {
	case item.Status == fold.ItemStreaming:
		line = renderTextTail(item.Text)
	case item.Category != event.Log && utf8.RuneCountInString(item.Text) > 1:
		lengthText = l.F("%s characters", components.FormatCount(utf8.RuneCountInString(item.Text)))
	}
	if item.Status == fold.ItemError {
		icon = components.IconFailed
	}
	return app.Summary().Body(icon.UI(), renderSpan("block-label truncate", label), line, v.renderStatusChip(), renderSpan("block-meta tabular-nums", lengthText),
		renderIf(label == "" && preview == "", func() app.UI { return renderSpan("sr-only", l.T("Log")) }))
}

// formatPlainPreview returns the first length characters of item without Markdown syntax, or "" while it is streaming.
func formatPlainPreview(item *fold.Item, length int) string {
	if item.Status == fold.ItemStreaming {
		return ""
	}
	return formatPreview(markdown.ToPlainText(event.TruncateEnd(item.Text, 4*linePreviewLength)), length)
}

// formatPreview returns the first length characters of text as one line, in constant time.
func formatPreview(text string, length int) string {
	return textutil.FormatPreview(event.TruncateEnd(text, 8*linePreviewLength), length)
}

// renderTextTail renders the end of text as one line, in constant time.
func renderTextTail(text string) app.HTMLSpan {
	return app.Span().Class("block-preview text-tail").Body(renderSpan("", strings.Join(strings.Fields(event.TruncateStart(text, 2*linePreviewLength)), " ")))
}

// renderPreview renders text, or in search results the match with its context.
func (v *blockView) renderPreview(class, text string) app.HTMLSpan {
	if v.Context.Search == "" {
		return app.Span().Class(class).Text(text)
	}
	filter := viewmodel.Filter{Search: v.Context.Search}
	before, match, after, found := filter.MatchTexts(text)
	if !found || v.Block.Item.Category != event.ToolCall {
		before, match, after, found = filter.MatchItem(v.Block.Item)
	}
	if !found {
		return app.Span().Class(class).Text(text)
	}
	leadingContext := event.TruncateStart(before, thoughtPreviewLength)
	if len(leadingContext) < len(before) {
		leadingContext = "…" + leadingContext
	}
	return app.Span().Class(class).Body(app.Text(leadingContext), app.Mark().Text(match), app.Text(event.TruncateEnd(after, linePreviewLength)))
}

// renderStatusChip renders a chip if the item is discarded, awaits approval, has an unknown result or failed.
func (v *blockView) renderStatusChip() app.UI {
	l, item := v.Context.Lang, v.Block.Item
	renderChip := func(tone components.Tone, label string) app.UI {
		return app.Span().Class("chip", string(tone)).Text(label)
	}
	switch {
	case item.Status == fold.ItemDiscarded:
		return renderChip(components.ToneMuted, l.T("discarded"))
	case v.Block.AwaitsApproval:
		return renderChip(components.ToneWarning, l.T("needs approval"))
	case item.Tool != nil && item.Tool.Status == event.ToolUnknown:
		return renderChip(components.ToneWarning, l.T("outcome unknown"))
	case item.Status == fold.ItemError:
		return renderChip(components.ToneError, l.T("error"))
	default:
		return renderEmpty()
	}
}

// renderBody omits a collapsed block's body while it is streaming, and truncates it to maxCollapsedLength otherwise. A
// prerendered block always has a body, because it can be expanded before the WASM has loaded.
func (v *blockView) renderBody() app.UI {
	item := v.Block.Item
	text, isStreaming := item.Text, item.Status == fold.ItemStreaming
	if !v.Block.IsExpanded {
		if app.IsClient && isStreaming {
			return renderEmpty()
		}
		text = event.TruncateEnd(text, maxCollapsedLength)
	}
	content := app.UI(&markdown.View{Text: text, Streaming: isStreaming})
	switch item.Category {
	case event.ToolCall:
		content = &toolView{Context: v.Context, ItemKey: item.Key, Tool: getToolCall(item), Text: text, SubAgents: v.Block.SubAgents}
	case event.Log:
		content = &ansi.View{Text: text}
	default:
	}
	return app.Div().Class("block-body").Body(content, renderIf(v.Block.IsExpanded, func() app.UI { return &components.CopyButton{Lang: v.Context.Lang, Text: getCopyText(item)} }))
}

// getCopyText returns the first non-empty of item's tool output, text and tool input.
func getCopyText(item *fold.Item) string {
	return cmp.Or(getToolCall(item).Output, item.Text, getToolCall(item).Input)
}
