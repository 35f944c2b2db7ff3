package runpage

import (
	"strconv"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
)

// timelineView renders the playback controls, the waterfall and the phase list.
type timelineView struct {
	state    *pageState
	scroller paneRenderer
	playback *playbackController

	isCollapsed bool
}

const (
	iconPrevious components.Icon = `<path d="m10.5 4-4 4 4 4M4.5 4v8"/>`
	iconNext     components.Icon = `<path d="m5.5 4 4 4-4 4M11.5 4v8"/>`
)

// renderTimelinePanel renders the panel at the bottom of the page. Its waterfall is also the replay's seek bar.
func (v *timelineView) renderTimelinePanel() app.UI {
	l, run := v.state.env.Lang, v.state.visibleModel.Run()
	return app.Section().Class("timeline-panel").Aria("label", l.T("Timeline")).DataSet("replaying", v.state.isReplaying()).Body(
		app.Div().Class("timeline-toolbar").Body(
			renderIf(!v.state.env.IsOfflineCopy, v.renderPlaybackControls),
			app.Span().Class("grow"),
			renderIf(!v.isCollapsed, func() app.UI {
				return app.Span().Class("legend").Body(renderSpan("legend-tool", l.T("tool call")), renderSpan("legend-error", l.T("error")), renderSpan("legend-approval", l.T("approval")))
			}),
			components.IconButton(components.IconChevron, l.T("Timeline")).Class("timeline-toggle").Aria("expanded", !v.isCollapsed).
				OnClick(v.state.newEventHandler("collapse", func() { v.isCollapsed = !v.isCollapsed })),
		),
		renderIf(!v.isCollapsed, func() app.UI {
			return app.Div().Class("timeline-body").Body(
				v.renderWaterfall(),
				v.scroller.renderPane("timeline", "phase-pane", true, &phaseListView{
					Lang: l, Phases: run.Phases, MemberNames: v.collectMemberNames(), RunStartedAt: v.state.liveModel.Run().StartedAt, SessionID: v.state.location.SessionID, RunID: run.ID,
				}),
			)
		}),
	)
}

func (v *timelineView) renderPlaybackControls() app.UI {
	l, live := v.state.env.Lang, v.state.liveModel.Run()
	icon, label := components.IconPlay, l.T("Replay")
	if v.state.player.IsPlaying() {
		icon, label = components.IconPause, l.T("Pause")
	}
	liveButtonLabel := l.T("Back to live")
	if live.Status.Ended() {
		liveButtonLabel = l.T("Skip to the end")
	}
	position := components.FormatOffset(v.playback.getCursorTime().Sub(live.StartedAt)) + " / " + components.FormatOffset(live.Elapsed(v.state.getLiveTime()))
	hint := l.T("Drag along the bars to see any moment")
	if isUntimed(live) {
		position, hint = "", l.T("This recording has no times, so it replays event by event")
	}
	return app.Div().Class("playback-controls").Body(
		components.IconButton(iconPrevious, l.T("Previous event")).OnClick(v.state.newEventHandler("previous", func() { v.playback.stepEvent(-1) })),
		components.IconButton(icon, label).OnClick(v.state.newEventHandler("play", v.playback.togglePlayback)),
		components.IconButton(iconNext, l.T("Next event")).OnClick(v.state.newEventHandler("next", func() { v.playback.stepEvent(1) })),
		components.Button("", strconv.Itoa(v.state.player.Speed())+"×").Class("ghost tabular-nums speed").Attr("title", l.T("Replay speed")).
			OnClick(v.state.newEventHandler("speed", func() { v.state.player.SpeedExponent = (v.state.player.SpeedExponent + 1) % speedCount })),
		renderIf(v.state.isReplaying(), func() app.UI {
			return app.Span().Class("row").Body(
				renderSpan("replay-position tabular-nums", components.JoinLabels(position, l.F("event %d of %d", v.state.visibleModel.Run().Seq, live.Seq))),
				components.Button("", liveButtonLabel).Class("primary").OnClick(v.state.newEventHandler("live", v.playback.exitReplay)),
			)
		}),
		renderIf(!v.state.isReplaying(), func() app.UI { return renderSpan("muted timeline-hint truncate", hint) }),
	)
}

func (v *timelineView) collectMemberNames() map[string]string {
	names := make(map[string]string, len(v.state.renderCache.cards))
	for _, c := range v.state.renderCache.cards {
		names[c.ID] = c.Name
	}
	return names
}

// A phaseListView lists the phases of all members, each linked to its replay position.
type phaseListView struct {
	app.Compo
	Lang             components.Lang
	Phases           []*fold.Phase
	MemberNames      map[string]string
	RunStartedAt     time.Time
	SessionID, RunID string
}

func (v *phaseListView) Render() app.UI {
	if len(v.Phases) == 0 {
		return app.P().Class("run-note").Text(v.Lang.T("No phases yet"))
	}
	rows := make([]app.UI, len(v.Phases))
	for i, phase := range v.Phases {
		rows[i] = &phaseView{
			Lang: v.Lang, Phase: phase, MemberName: v.MemberNames[phase.MemberID()], RunStartedAt: v.RunStartedAt, SessionID: v.SessionID, RunID: v.RunID,
		}
	}
	return app.Ol().Class("phases").Body(rows...)
}

type phaseView struct {
	app.Compo
	Lang                         components.Lang
	Phase                        *fold.Phase
	RunStartedAt                 time.Time
	MemberName, SessionID, RunID string
}

func (v *phaseView) Render() app.UI {
	l, phase := v.Lang, v.Phase
	status := components.Status{Icon: components.IconDot, Tone: components.ToneMuted, Label: strings.ReplaceAll(phase.Name, "_", " ")}
	switch phase.Name {
	case event.StepExecuting:
		status.Tone, status.Label = components.ToneAccent, l.T("began")
	case event.StepCompleted:
		status = components.Status{Icon: components.IconCheck, Tone: components.ToneSuccess, Label: l.T("finished")}
	case event.StepFailed:
		status = components.Status{Icon: components.IconClose, Tone: components.ToneError, Label: l.T("failed")}
	}
	step := ""
	if status.Tone != components.ToneMuted {
		step = phase.StepID
	}
	if phase.StepIndex > 0 {
		step = l.F("step %d", phase.StepIndex)
	}
	description := components.JoinLabels(strings.TrimSpace(status.Label+" "+step), phase.Message)
	target := location.Location{SessionID: v.SessionID, RunID: v.RunID, MemberID: phase.MemberID(), Seq: phase.Seq}
	return app.Li().Body(renderLink(target).Class("phase", string(status.Tone)).Attr("title", description).DataSet("phase", phase.Key).Body(
		renderSpan("tabular-nums phase-time", components.FormatOffset(phase.At.Sub(v.RunStartedAt))), status.Icon.UI(), renderSpan("member-name truncate", v.MemberName), renderSpan("truncate grow", description),
	))
}
