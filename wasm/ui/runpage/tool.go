package runpage

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/ansi"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// getToolCall returns item.Tool, or the zero value if the tool name has not been received yet.
func getToolCall(item *fold.Item) event.Tool {
	if item.Tool == nil {
		return event.Tool{}
	}
	return *item.Tool
}

func getMainArgument(item *fold.Item) string {
	return fold.GetMainArgument(cmp.Or(getToolCall(item).Input, event.TruncateEnd(item.Text, event.MaxInlineToolTextBytes)))
}

func (v *blockView) renderToolSummary() app.UI {
	l, item, call := v.Context.Lang, v.Block.Item, getToolCall(v.Block.Item)
	status := components.Status{Icon: components.IconCheck, Tone: components.ToneSuccess, Label: l.T("succeeded")}
	switch {
	case v.Block.AwaitsApproval:
		status = components.Status{Icon: components.IconShield, Tone: components.ToneWarning, Label: l.T("waiting")}
	case item.Status == fold.ItemStreaming:
		status = l.RunStatus(event.Running)
	case item.Status == fold.ItemDiscarded || call.Status == event.ToolUnknown:
		status = l.MemberStatus(event.MemberStopped)
	case item.Status == fold.ItemError:
		status = l.RunStatus(event.Failed)
	}
	var exitText, sizeText, durationText string
	if call.ExitCode != nil {
		exitText = l.F("exit %d", *call.ExitCode)
	}
	if call.OutputBytes > 0 {
		sizeText = components.FormatBytes(call.OutputBytes)
	}
	switch {
	case call.DurationMs != nil:
		durationText = components.FormatDuration(time.Duration(*call.DurationMs) * time.Millisecond)
	case v.Block.Elapsed > 0:
		durationText = components.FormatElapsed(v.Block.Elapsed)
	case item.EndedAt.After(item.StartedAt):
		durationText = components.FormatDuration(item.EndedAt.Sub(item.StartedAt))
	}
	argument := getMainArgument(item)
	line := v.renderPreview("block-preview truncate", argument)
	if argument == "" && call.Input == "" && item.Status == fold.ItemStreaming {
		line = renderTextTail(item.Text) // The main argument is still streaming.
	}
	return app.Summary().Body(
		status.IconBadge(),
		renderSpan("block-label mono truncate", cmp.Or(call.Name, item.Title, l.T("Tool call"))),
		line.Class("mono"),
		v.renderStatusChip(),
		renderSpan("block-meta tabular-nums", components.JoinLabels(exitText, sizeText, durationText)),
	)
}

// isDelegation reports whether item calls a tool that creates a sub-agent, in a hosted or an external run.
func isDelegation(item *fold.Item) bool {
	return item.Tool != nil && slices.Contains([]string{"delegate", "Task", "Agent", "spawn_agent"}, item.Tool.Name)
}

// renderAgentSummary renders a tool call as sub-agent cards, with a placeholder until the member exists.
func (v *blockView) renderAgentSummary() app.UI {
	l, item, agents := v.Context.Lang, v.Block.Item, v.Block.SubAgents
	if len(agents) == 0 {
		agents = []memberCard{{Name: l.T("Sub-agent"), Status: components.Status{Icon: components.IconSpinner, Tone: components.ToneAccent, Label: l.T("starting")}, Activity: getMainArgument(item)}}
	}
	var cards []app.UI
	for _, c := range agents {
		cards = append(cards, app.Span().Class("agent", string(c.Status.Tone)).DataSet("href", c.URL).Body(
			c.Status.Icon.UI(),
			app.Span().Class("member-row").Body(
				renderSpan("member-name truncate", c.Name), renderSpan("member-state", c.Status.Label), v.renderStatusChip(),
				renderSpan("member-meta tabular-nums truncate", components.JoinLabels(c.ToolCountText, c.TokenCountText, c.Elapsed))),
			app.Span().Class("member-row").Body(renderSpan("member-activity truncate", cmp.Or(c.Activity, formatPreview(c.Responsibilities, linePreviewLength), getMainArgument(item)))),
		))
	}
	return app.Summary().Class("agents").Body(app.Span().Class("grow").Body(cards...))
}

// A toolView renders a call's input and output, and fetches their full text on request if the log truncated it.
type toolView struct {
	app.Compo
	Context blockContext
	ItemKey string
	Tool    event.Tool
	// Text is the streamed input, and then the streamed output while the tool runs.
	Text      string
	SubAgents []memberCard

	fullText  fullToolText
	loadError string
}

type fullToolText struct {
	Input  string `json:"wholeInput"`
	Output string `json:"wholeOutput"`
}

// livePageCount is the maximum number of pages of streaming text in a tool call.
const livePageCount = 16

func (v *toolView) Render() app.UI {
	l, call := v.Context.Lang, v.Tool
	streamed := &ansi.View{Text: v.Text, MaxPages: livePageCount}
	input, output := []app.UI{}, renderEmpty()
	switch {
	case call.Input != "":
		input = renderToolInput(cmp.Or(v.fullText.Input, call.Input))
	case v.Text != "":
		input = append(input, streamed)
	}
	switch {
	case call.Output != "":
		output = renderToolOutput(call, cmp.Or(v.fullText.Output, call.Output))
	case call.Input != "" && v.Text != "":
		output = streamed
	}
	var agents []app.UI
	for _, c := range v.SubAgents {
		agents = append(agents, app.A().Class("button").Href(c.URL).DataSet("run-link", true).Text(l.F("Open %s", c.Name)))
	}
	return app.Div().Class("tool").Body(
		renderIf(len(input) > 0, func() app.UI { return v.renderSection(l.T("Input"), call.InputBytes, v.fullText.Input, input...) }),
		renderIf(call.Output != "" || output == streamed, func() app.UI {
			return v.renderSection(l.T("Output"), call.OutputBytes, v.fullText.Output, output)
		}),
		renderIf(len(agents) > 0, func() app.UI { return app.Div().Class("row").Body(agents...) }),
		components.ErrorNotice(v.loadError),
	)
}

func (v *toolView) renderSection(title string, byteCount int, fullText string, content ...app.UI) app.UI {
	l := v.Context.Lang
	return app.Div().Class("tool-section").Body(
		app.Div().Class("tool-title").Body(
			app.Text(title),
			renderIf(byteCount > event.MaxInlineToolTextBytes && fullText == "" && !v.Context.IsOffline, func() app.UI {
				return components.Button("", l.F("Show all %s", components.FormatBytes(byteCount))).Class("ghost").OnClick(v.fetchFullText)
			}),
			renderIf(fullText != "" && byteCount > event.MaxInlineToolTextBytes, func() app.UI {
				return &components.CopyButton{Lang: l, Text: fullText, Icon: components.IconCopy, Label: l.T("Copy all")}
			}),
		),
		app.Div().Class("tool-text").Body(content...),
	)
}

func (v *toolView) fetchFullText(ctx app.Context, _ app.Event) {
	vars := client.Variables{"run": v.Context.RunID, "key": v.Context.RunID + "/" + v.ItemKey}
	ctx.Async(func() {
		run, err := queryRun[struct{ Item struct{ Tool fullToolText } }](ctx,
			`query($run: ID!, $key: String!) { run(id: $run) { item(key: $key) { tool { wholeInput wholeOutput } } } }`, vars)
		ctx.Dispatch(func(app.Context) {
			if v.fullText, v.loadError = run.Item.Tool, ""; err != nil {
				v.loadError = err.Error()
			}
		})
	})
}

// maxCodeLength is the maximum length of a code block. Longer text is paginated without highlighting.
const maxCodeLength = 64 << 10

func renderCode(text, language string) app.UI {
	if language == "" || len(text) > maxCodeLength || strings.ContainsAny(text, "\x1b\x00") {
		return &ansi.View{Text: text}
	}
	return markdown.Code(text, language)
}

func renderToolOutput(call event.Tool, text string) app.UI {
	switch {
	case strings.HasPrefix(text, "diff --git ") || strings.Contains(text, "\n@@ -"):
		return renderCode(text, "diff")
	case strings.IndexAny(text, "{[") == 0 && jsontext.Value(text).IsValid(jsonutil.Lenient):
		return renderCode(indentJSON(text), "json")
	case call.Status == event.ToolSucceeded && strings.HasPrefix(strings.ToLower(call.Name), "read"):
		return renderCode(text, parseArguments(call.Input).getPath())
	default:
		return renderCode(text, "")
	}
}
