package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/fold"
	"squadwatch/shared/route"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
)

// headerView renders the run's title, status, usage and menu.
type headerView struct {
	state   *pageState
	actions interface {
		cancelRun()
		deleteRun()
	}
}

const iconMore components.Icon = `<path d="M3.25 8h.01M8 8h.01M12.75 8h.01" stroke-width="2.2"/>`

func (v *headerView) renderHeader() app.UI {
	l, run := v.state.env.Lang, v.state.visibleModel.Run()
	return app.Div().Class("topbar run-header").Body(
		v.renderBackLink(),
		app.H1().Class("truncate").Text(run.Title),
		l.RunStatus(run.Status).Badge().Class("run-status"),
		app.Span().Class("tabular-nums muted run-elapsed").Text(components.FormatElapsed(run.Elapsed(v.state.getDisplayTime()))),
		app.Span().Class("grow"),
		renderSpan("tabular-nums muted run-usage", formatUsage(l, run.Usage)),
		v.renderConnectionStatus(),
		renderIf(v.state.canOperate() && !run.Status.Ended(), func() app.UI {
			return newConfirmButton(run.ID, components.IconStop, l.T("Cancel"), l.T("Cancel the run?"), v.actions.cancelRun)
		}),
		renderPopover("run-details", components.IconButton(components.IconInfo, l.T("About this run")), v.renderRunDetails()...),
		renderIf(!v.state.env.IsOfflineCopy, v.renderMenu),
	)
}

// renderConnectionStatus renders the replay or connection badge. For an ended run it renders only connection failures.
func (v *headerView) renderConnectionStatus() app.UI {
	l, isDisconnected := v.state.env.Lang, v.state.connection == client.Reconnecting || v.state.connection == client.SignedOut
	if v.state.isReplaying() && !isDisconnected {
		return components.Status{Icon: components.IconClock, Tone: components.ToneAccent, Label: l.T("replay")}.Badge().Class("connection")
	}
	return renderIf(isDisconnected || !v.state.env.IsOfflineCopy && !v.state.liveModel.Run().Status.Ended(), func() app.UI { return components.ConnectionBadge(l, v.state.connection) })
}

// formatUsage returns "" if usage has no tokens, because some programs do not report usage.
func formatUsage(l components.Lang, usage fold.Usage) string {
	switch cost := usage.CostUSD(); {
	case usage.Tokens() == 0:
		return ""
	case cost == nil:
		return components.JoinLabels(formatTokens(l, usage), l.T("cost unknown"))
	default:
		return components.JoinLabels(formatTokens(l, usage), l.FormatCost(cost))
	}
}

func formatTokens(l components.Lang, usage fold.Usage) string {
	return l.F("%s tokens", components.FormatCount(usage.Tokens()))
}

func (v *headerView) renderRunDetails() []app.UI {
	l, run := v.state.env.Lang, v.state.visibleModel.Run()
	return []app.UI{
		renderIf(run.Task != "", func() app.UI { return app.P().Class("prose").Text(run.Task) }),
		renderProperties(append([]property{
			{l.T("Squad"), run.Squad},
			{l.T("Started"), l.FormatDateTime(run.StartedAt)},
			{l.T("Re-run of"), run.RerunOf},
		}, listUsageProperties(l, run.Usage)...)),
	}
}

type property struct{ name, value string }

func listUsageProperties(l components.Lang, usage fold.Usage) []property {
	if usage.Tokens() == 0 {
		return nil
	}
	input := components.FormatCount(usage.InputTokens)
	if usage.CachedTokens > 0 {
		input = l.F("%s (%s cached)", input, components.FormatCount(usage.CachedTokens))
	}
	return []property{
		{l.T("Model calls"), components.FormatCount(usage.CallCount)},
		{l.T("Input tokens"), input},
		{l.T("Output tokens"), components.FormatCount(usage.OutputTokens)},
		{l.T("Cost"), l.FormatCost(usage.CostUSD())},
	}
}

// renderProperties renders a description list, omitting properties with an empty value.
func renderProperties(properties []property) app.UI {
	var cells []app.UI
	for _, entry := range properties {
		if entry.value != "" {
			cells = append(cells, app.Dt().Text(entry.name), app.Dd().Text(entry.value))
		}
	}
	return app.Dl().Class("run-properties").Body(cells...)
}

func (v *headerView) renderMenu() app.UI {
	l, run := v.state.env.Lang, v.state.liveModel.Run()
	return renderPopover("run-menu", components.IconButton(iconMore, l.T("Export or delete")), app.Div().Class("run-menu").Body(
		renderDownloadLink(components.IconDownload, l.T("Export as Markdown"), v.state.buildAPIPath("export?format=markdown")),
		renderDownloadLink(components.IconDownload, l.T("Export as NDJSON"), v.state.buildAPIPath("export?format=ndjson")),
		renderIf(run.Repository, func() app.UI {
			return renderDownloadLink(components.IconCode, l.T("Download patch"), v.state.buildAPIPath("patch"))
		}),
		renderIf(v.state.env.HasAccess(components.Operate), func() app.UI {
			return newConfirmButton(run.ID, components.IconTrash, l.T("Delete run"), l.T("Delete it and its files?"), v.actions.deleteRun)
		}),
	))
}

func (v *headerView) renderBackLink() app.UI {
	label := v.state.env.Lang.T("Back to the conversation")
	return app.A().Class("button ghost icon-only").Href(route.SessionPath(v.state.location.SessionID)).
		Aria("label", label).Attr("title", label).Body(components.IconBack.UI())
}
