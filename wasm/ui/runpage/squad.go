package runpage

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
)

// squadView renders one column per member.
type squadView struct {
	state    *pageState
	scroller paneRenderer
	stream   streamRenderer
}

// renderSquad renders the visible members in auto-scrolling columns.
func (v *squadView) renderSquad() app.UI {
	run := v.state.visibleModel.Run()
	members := v.state.location.ListVisibleMembers(run)
	if len(members) == 0 {
		return renderNoMember(v.state)
	}
	columns := make([]app.UI, len(members))
	for i, m := range members {
		id := m.ID
		columns[i] = v.state.newStreamingRegion(id, func() app.UI { return v.renderColumn(v.state.visibleModel.Run().FindMember(id)) })
	}
	return app.Div().Class("run-view").Body(
		app.Div().Class("columns").DataSet("pane", "columns").DataSet("count", len(columns)).Body(columns...),
		renderIf(len(members) < len(run.Members), func() app.UI {
			return app.P().Class("run-note").Text(v.state.env.Lang.F("Showing %d of %d members, those at work first.", len(members), len(run.Members)))
		}),
	)
}

func (v *squadView) renderColumn(m *fold.Member) app.UI {
	id, c := m.ID, v.state.renderCache.cardsByID[m.ID]
	section := app.Section().Class("column", string(c.Status.Tone)).DataSet("urgent", c.IsUrgent)
	if id == v.state.location.MemberID {
		section.Class("current")
	}
	return section.Body(
		v.state.newStaticRegion("title", func() app.UI { return renderMemberTitle(v.state, id) }),
		v.scroller.renderPane(formatMemberPaneID(id), "", true, v.stream.renderStream(m)),
	)
}

func renderMemberTitle(state *pageState, id string) app.UI {
	c := state.renderCache.cardsByID[id]
	return app.Div().Class("member-title", string(c.Status.Tone)).Body(
		c.Status.Icon.UI(),
		app.H2().Class("truncate").Body(renderLink(state.location.Root().WithMember(id)).Class("member-name").Text(c.Name)),
		renderSpan("member-status tabular-nums truncate grow", components.JoinLabels(c.Status.Label, c.Elapsed)),
		c.renderErrorCount(),
		renderSpan("tabular-nums muted", c.IdleTime),
	)
}
