package runpage

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
)

// An timeAxis maps times to horizontal positions in the waterfall. It spans the whole run.
type timeAxis struct {
	start    time.Time
	duration time.Duration
}

// scrubSteps is the maximum value of the seek input, which selects the live run.
const scrubSteps = 1000

func (a timeAxis) computeFraction(t time.Time) float64 {
	return min(max(float64(t.Sub(a.start))/float64(a.duration), 0), 1)
}

// formatPercent formats fraction for an SVG attribute. The content security policy forbids inline styles.
func formatPercent(fraction float64) string {
	return strconv.FormatFloat(100*fraction, 'f', 2, 64) + "%"
}

func (v *timelineView) buildAxis() timeAxis {
	start := v.state.liveModel.Run().StartedAt
	return timeAxis{start, max(v.state.getLiveTime().Sub(start), time.Millisecond)}
}

// isUntimed reports whether run was recorded without timestamps: it has ended, and no member has a duration.
func isUntimed(run *fold.Run) bool {
	return run.Status.Ended() && !slices.ContainsFunc(run.Members, func(m *fold.Member) bool { return m.Elapsed(run.EndedAt) > 0 })
}

func (v *timelineView) renderWaterfall() app.UI {
	l, run, axis := v.state.env.Lang, v.state.liveModel.Run(), v.buildAxis()
	selectedMember := v.state.location.SelectMember(v.state.visibleModel.Run())
	steps, approvals := map[string][]*fold.Step{}, map[string][]time.Time{}
	for _, step := range run.Steps {
		steps[step.Member] = append(steps[step.Member], step)
	}
	for _, approval := range run.Approvals {
		approvals[approval.MemberID()] = append(approvals[approval.MemberID()], approval.RequestedAt)
	}
	isEventAxis := isUntimed(run)
	var lanes []app.UI
	for _, branch := range run.BuildTree() {
		lane := &laneView{
			Name: branch.Name, URL: v.state.location.Root().WithMember(branch.ID).URL(),
			Depth: min(branch.Depth, maxIndentDepth), IsCurrent: selectedMember != nil && selectedMember.ID == branch.ID,
		}
		if isEventAxis {
			lane.SVGMarkup = renderBar(0, 1, branch.Status)
		} else {
			lane.SVGMarkup = axis.renderLane(branch.Member, steps[branch.ID], approvals[branch.ID])
		}
		lanes = append(lanes, lane)
	}
	position, ticks := 1.0, axis.renderTicks()
	switch {
	case isEventAxis:
		position, ticks = float64(cmp.Or(v.state.location.Seq, run.Seq))/float64(run.Seq), ""
	case v.state.isReplaying():
		position = axis.computeFraction(v.playback.getCursorTime())
	}
	return app.Div().Class("waterfall").DataSet("pane", "waterfall").Body(app.Div().Class("waterfall-lanes").Body(
		app.Raw(`<svg class="waterfall-overlay" aria-hidden="true">`+ticks+`</svg>`),
		app.Div().Body(lanes...),
		app.Raw(`<svg class="waterfall-overlay" aria-hidden="true"><rect class="unplayed-range" y="16" height="100%" x="`+formatPercent(position)+`" width="`+formatPercent(1-position)+
			`"/><rect class="cursor" width="2" height="100%" x="`+formatPercent(position)+`"/></svg>`),
		app.Input().Class("waterfall-overlay").Type("range").Max(scrubSteps).Value(int(position*scrubSteps+0.5)).Disabled(v.state.env.IsOfflineCopy).
			Aria("label", l.T("Moment")).Aria("valuetext", components.FormatOffset(v.playback.getCursorTime().Sub(axis.start))).OnInput(v.handleScrub),
	))
}

func (v *timelineView) handleScrub(ctx app.Context, _ app.Event) {
	switch run, axis, step := v.state.liveModel.Run(), v.buildAxis(), ctx.JSSrc().Get("valueAsNumber").Int(); {
	case step >= scrubSteps:
		v.playback.exitReplay()
	case isUntimed(run):
		v.playback.seekToEvent(run.Seq * step / scrubSteps)
	default:
		v.playback.seekToTime(axis.start.Add(axis.duration / scrubSteps * time.Duration(step)))
	}
	v.state.version++
}

func renderBar(left, right float64, status event.MemberStatus) string {
	const minBarWidth = 0.004
	return `<rect class="bar ` + string(components.English.MemberStatus(status).Tone) + `" y="3" height="10" rx="3" x="` +
		formatPercent(min(left, 1-minBarWidth)) + `" width="` + formatPercent(max(right-left, minBarWidth)) + `"/>`
}

// renderLane returns SVG with one bar per step, or one for m if no step has started, and markers for tool calls,
// approvals and errors.
func (a timeAxis) renderLane(m *fold.Member, steps []*fold.Step, approvals []time.Time) string {
	var svg strings.Builder
	writeBar := func(startedAt, endedAt time.Time, status event.MemberStatus) {
		if startedAt.IsZero() {
			return
		}
		left, right := a.computeFraction(startedAt), 1.0
		if status != event.MemberWorking {
			right = a.computeFraction(endedAt)
		}
		svg.WriteString(renderBar(left, right, status))
	}
	for _, step := range steps {
		writeBar(step.StartedAt, step.EndedAt, step.Status)
	}
	if svg.Len() == 0 {
		writeBar(m.StartedAt, m.EndedAt, m.Status)
	}
	writeMarkers := func(times []time.Time, shape string) {
		for _, markerTime := range times {
			svg.WriteString(shape + formatPercent(a.computeFraction(markerTime)) + `"/>`)
		}
	}
	writeMarkers(m.ToolMarks.Times, `<rect class="marker-tool" y="5" width="2" height="6" rx="1" x="`)
	writeMarkers(approvals, `<rect class="marker-approval" y="4" width="8" height="8" rx="1" x="`)
	writeMarkers(m.ErrorMarks.Times, `<circle class="marker-error" cy="8" r="4" cx="`)
	return svg.String()
}

// renderTicks returns SVG with at most maxTickCount labelled grid lines.
func (a timeAxis) renderTicks() string {
	const maxTickCount = 6
	interval := time.Second
	for _, seconds := range []time.Duration{2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400} {
		if interval*maxTickCount < a.duration {
			interval = seconds * time.Second
		}
	}
	interval *= (a.duration/maxTickCount-1)/interval + 1
	var svg strings.Builder
	// Iterating over a count, not a sum of intervals, cannot overflow when a.duration is near the maximum Duration.
	for i := range (a.duration-a.duration/20-1)/interval + 1 {
		offset := i * interval
		x := formatPercent(a.computeFraction(a.start.Add(offset)))
		svg.WriteString(`<rect class="tick" width="1" height="100%" x="` + x + `"/><text dx="5" y="11" x="` + x + `">` + components.FormatOffset(offset) + `</text>`)
	}
	return svg.String()
}

type laneView struct {
	app.Compo
	Name, URL string
	Depth     int
	IsCurrent bool
	// SVGMarkup is SVG markup. It is inserted unescaped, so it must contain no text from the run.
	SVGMarkup string
}

func (v *laneView) Render() app.UI {
	return app.Div().Class("lane").DataSet("depth", v.Depth).DataSet("current", v.IsCurrent).Body(
		app.A().Class("truncate").Href(v.URL).DataSet("run-link", true).TabIndex(-1).Attr("title", v.Name).Text(v.Name),
		app.Raw(`<svg aria-hidden="true">`+v.SVGMarkup+`</svg>`))
}
