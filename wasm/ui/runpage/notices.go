package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
)

// noticesView renders the approvals, warnings and errors below the header.
type noticesView struct {
	state     *pageState
	approvals *approvalsView
	actions   rerunStarter
}

// renderNotices renders pending approvals first, then status notices and errors.
func (v *noticesView) renderNotices() app.UI {
	l, run := v.state.env.Lang, v.state.visibleModel.Run()
	return app.Div().Class("run-notices").Body(
		v.approvals.renderApprovals(),
		renderIf(v.state.connection == client.Reconnecting && !v.state.liveModel.Run().Status.Ended(), func() app.UI {
			return components.Notice(components.ToneWarning, components.IconOffline, app.Text(l.T("Reconnecting. The run goes on, and this page will catch up by itself.")))
		}),
		renderIf(run.Status == event.Interrupted, func() app.UI {
			return components.Notice(components.ToneWarning, components.IconPaused, app.Text(l.T("The program that reports this run has gone silent. The run goes on if it returns.")))
		}),
		renderIf(run.Status == event.Failed || run.Status == event.Cancelled && (run.Error != "" || v.state.canRerun()), v.renderEndNotice),
		renderIf(run.Scripted, func() app.UI { return components.ScriptedNotice(l) }),
		components.ErrorNotice(v.state.actionError),
		components.ErrorNotice(v.state.loadError),
	)
}

// renderEndNotice renders the reason for a failure or cancellation, and the rerun button.
func (v *noticesView) renderEndNotice() app.UI {
	l, run := v.state.env.Lang, v.state.visibleModel.Run()
	status, reason, buttonLabel := l.RunStatus(run.Status), run.Error, l.T("Re-run unfinished steps")
	switch {
	case run.Limit != "":
		buttonLabel = l.T("Continue with more")
	case reason == "" && run.Status == event.Cancelled:
		reason = l.T("The run was cancelled.")
	case reason == "":
		reason = l.T("The run failed.")
	}
	return components.Notice(status.Tone, status.Icon, app.Span().Class("grow prose").Text(reason), renderIf(v.state.canRerun(), func() app.UI {
		return components.Button(components.IconRetry, buttonLabel).Disabled(v.actions.isRerunPending()).OnClick(v.state.newEventHandler("rerun", func() { v.actions.startRerun("") }))
	})).Class("with-action")
}
