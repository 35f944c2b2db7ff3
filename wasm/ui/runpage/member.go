package runpage

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/markdown"
)

// memberView renders the selected member's header, stream, step results and steering form.
type memberView struct {
	state    *pageState
	scroller paneRenderer
	stream   streamRenderer
	answer   *answerView
	actions  memberActions
}

type memberActions interface {
	rerunStarter
	stopMember(id string)
	steerMember(id, text string, onFailure func())
}

// renderMemberPane renders the selected member, below the run's answer if there is one.
func (v *memberView) renderMemberPane() app.UI {
	id := v.state.location.MemberID
	if m := v.state.location.SelectMember(v.state.visibleModel.Run()); m != nil {
		id = m.ID
	}
	return v.state.newStreamingRegion(formatMemberPaneID(id), func() app.UI {
		run := v.state.visibleModel.Run()
		m := run.FindMember(id)
		return app.Div().Class("run-view").Body(
			v.scroller.renderPane(formatMemberPaneID(id), "member-pane", !run.Status.Ended(),
				renderIf(run.Status.Ended() && run.Output != "", func() app.UI { return v.state.newStaticRegion("answer", v.answer.renderAnswer) }),
				renderIf(m == nil, func() app.UI { return renderNoMember(v.state) }),
				renderIf(m != nil, func() app.UI {
					return app.Section().Class("member").Body(
						v.state.newStaticRegion("header", func() app.UI { return v.renderMemberHeader(id) }),
						v.stream.renderStream(m),
						v.state.newStaticRegion("step-results", func() app.UI { return v.renderStepResults(id) }),
					)
				}),
			),
			renderIf(m != nil && v.state.canControlMember(m), func() app.UI {
				return v.state.newStaticRegion("steering", func() app.UI { return v.renderSteeringForm(id) })
			}),
		)
	})
}

// formatStatusLine returns text such as "working · 2m13s · step 2 of 5".
func (v *memberView) formatStatusLine(id string) string {
	run, c, progress := v.state.visibleModel.Run(), v.state.renderCache.cardsByID[id], ""
	if step := run.CurrentStep(id); step != nil && step.Index > 0 {
		lastStepIndex := 0
		for _, other := range run.Steps {
			lastStepIndex = max(lastStepIndex, other.Index)
		}
		if lastStepIndex > 1 {
			progress = v.state.env.Lang.F("step %d of %d", step.Index, lastStepIndex)
		}
	}
	return components.JoinLabels(c.Status.Label, c.Elapsed, progress)
}

func (v *memberView) renderMemberHeader(id string) app.UI {
	l, run, c := v.state.env.Lang, v.state.visibleModel.Run(), v.state.renderCache.cardsByID[id]
	m := run.FindMember(id)
	parent := run.FindMember(m.Parent)
	return app.Div().Class("member-header", string(c.Status.Tone)).Body(
		c.Status.Icon.UI(),
		renderIf(parent != nil, func() app.UI {
			return renderLink(v.state.location.Root().WithMember(parent.ID)).Class("member-parent truncate").Text(parent.Name)
		}),
		app.H2().Class("truncate").Text(m.Name),
		renderSpan("member-status tabular-nums truncate", v.formatStatusLine(id)),
		app.Span().Class("grow"),
		renderSpan("tabular-nums muted run-usage", formatUsage(l, m.Usage)),
		renderIf(v.state.canControlMember(m), func() app.UI {
			return newConfirmButton(id, components.IconStop, l.T("Stop"), l.T("Stop this member?"), func() { v.actions.stopMember(id) })
		}),
		renderPopover("member-details", components.IconButton(components.IconInfo, l.T("Responsibilities and usage")), v.renderMemberDetails(m)...),
	)
}

func (v *memberView) renderMemberDetails(m *fold.Member) []app.UI {
	l := v.state.env.Lang
	properties := append([]property{{l.T("Role"), m.Role}, {l.T("Model"), m.Model}}, listUsageProperties(l, m.Usage)...)
	for _, branch := range v.state.visibleModel.Run().BuildTree() {
		if branch.ID == m.ID && branch.TotalUsage != m.Usage {
			properties = append(properties, property{l.T("With sub-agents"), formatUsage(l, branch.TotalUsage)})
		}
	}
	exportURLPrefix := v.state.buildAPIPath("export?member=" + url.QueryEscape(m.ID) + "&format=")
	return []app.UI{
		renderIf(m.Responsibilities != "", func() app.UI { return app.P().Class("prose").Text(m.Responsibilities) }),
		renderProperties(properties),
		renderIf(!v.state.env.IsOfflineCopy, func() app.UI {
			return app.Div().Class("run-menu").Body(
				renderDownloadLink(components.IconDownload, l.T("Export transcript"), exportURLPrefix+"transcript"),
				renderDownloadLink(components.IconDownload, l.T("Export execution log"), exportURLPrefix+"log"),
			)
		}),
	}
}

// renderStepResults renders the result or the dependencies of each step of member id.
func (v *memberView) renderStepResults(id string) app.UI {
	run := v.state.visibleModel.Run()
	var rows []app.UI
	m := run.FindMember(id)
	memberError := m.Error
	for _, step := range run.Steps {
		isVisible := step.Summary != "" && m.Status != event.MemberWorking || step.Error != "" || step.Status == event.MemberWaiting || v.state.canRerun()
		if step.Member == id && isVisible {
			rows = append(rows, v.renderStepResult(step))
			if step.Error == memberError {
				memberError = ""
			}
		}
	}
	if memberError != "" {
		rows = append(rows, components.Notice(components.ToneError, components.IconFailed, renderSpan("prose", memberError)))
	}
	return app.Div().Class("step-results").Body(rows...)
}

func formatStepName(l components.Lang, step *fold.Step) string {
	if step.Index == 0 {
		return cmp.Or(step.Title, step.ID)
	}
	return components.JoinLabels(l.F("Step %d", step.Index), step.Title)
}

func (v *memberView) renderStepResult(step *fold.Step) app.UI {
	l, text := v.state.env.Lang, cmp.Or(step.Error, markdown.ToPlainText(step.Summary))
	if step.Status == event.MemberWaiting && len(step.Needs) > 0 {
		text = l.F("Needs: %s", strings.Join(step.Needs, ", "))
	}
	return app.Div().Class("step-result").DataSet("status", step.Status).Body(
		app.Div().Class("row").Body(
			l.MemberStatus(step.Status).IconBadge(),
			renderSpan("step-result-name truncate grow", formatStepName(l, step)),
			renderIf(step.File != "" && !v.state.env.IsOfflineCopy, func() app.UI {
				return renderLink(v.state.location.Root().WithFile(step.File)).Class("mono muted truncate").Text(step.File)
			}),
			renderIf(v.state.canRerun() && v.state.visibleModel.Run().FindMember(step.Member).Source == event.SourceStandard, func() app.UI {
				return components.Button(components.IconRetry, l.T("Re-run from here")).Disabled(v.actions.isRerunPending()).OnClick(v.state.newEventHandler(step.ID, func() { v.actions.startRerun(step.ID) }))
			}),
		),
		renderIf(text != "", func() app.UI { return app.P().Class("prose").Text(text) }),
	)
}

func (v *memberView) renderSteeringForm(id string) app.UI {
	l := v.state.env.Lang
	label := l.F("Send %s a message", v.state.renderCache.cardsByID[id].Name)
	sendMessage := func() {
		input := components.QuerySelector(".steering input")
		if text := input.Get("value").String(); strings.TrimSpace(text) != "" {
			input.Set("value", "")
			v.actions.steerMember(id, text, func() { input.Set("value", text) })
		}
	}
	return app.Div().Class("steering").Body(
		app.Input().Class("input grow").Placeholder(label).Aria("label", label).
			// Disable automatic member selection once the input has focus.
			OnFocus(v.state.newEventHandler(id, func() { v.state.location.MemberID = id })).
			OnKeyDown(func(_ app.Context, e app.Event) {
				if components.IsSubmitKey(e) {
					sendMessage()
				}
			}),
		components.IconButton(components.IconUp, l.T("Send")).OnClick(v.state.newEventHandler(id, sendMessage)),
	)
}

func renderNoMember(state *pageState) app.UI {
	switch l, run := state.env.Lang, state.visibleModel.Run(); {
	case state.location.MemberID != "":
		return components.EmptyState(components.IconMember, l.T("This member is not here"), l.T("The run has no member with this id at this moment."))
	case run.Status.Ended():
		return components.EmptyState(components.IconSquad, l.T("Nothing was recorded"), l.T("The run ended before any member began."))
	default:
		return components.EmptyState(components.IconWaiting, l.T("Waiting for the first member"), l.T("Its work appears here as soon as it begins."))
	}
}
