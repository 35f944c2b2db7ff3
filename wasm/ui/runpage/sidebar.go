package runpage

import (
	"cmp"
	"strconv"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui/components"
)

func (p *Page) renderSidebar() app.UI {
	l, selectedMember := p.Env.Lang, p.state.location.SelectMember(p.state.visibleModel.Run())
	cards := make([]app.UI, len(p.state.renderCache.cards))
	for i, card := range p.state.renderCache.cards {
		cards[i] = &memberCardView{Card: card, IsCurrent: selectedMember != nil && selectedMember.ID == card.ID}
	}
	return app.Div().Class("run-sidebar").Body(
		app.Nav().Aria("label", l.T("Members")).DataSet("pane", "members").Body(
			renderSidebarHeading(l.T("Members"), len(cards)),
			app.Div().Class("member-cards").Body(cards...),
		),
		p.tasks.renderTasks(),
	)
}

func renderSidebarHeading(title string, count int) app.UI {
	return app.H2().Class("run-heading").Body(app.Text(title), renderSpan("tabular-nums", strconv.Itoa(count)))
}

type memberCardView struct {
	app.Compo
	Card      memberCard
	IsCurrent bool
}

// maxIndentDepth is the largest data-depth value that has a CSS rule.
const maxIndentDepth = 4

func (v *memberCardView) Render() app.UI {
	c := v.Card
	return app.A().Class("member-card", string(c.Status.Tone)).Href(c.URL).Attr("title", c.Responsibilities).
		DataSet("run-link", true).DataSet("member", c.ID).DataSet("depth", min(c.Depth, maxIndentDepth)).DataSet("urgent", c.IsUrgent).
		Aria("current", v.IsCurrent).Body(
		c.Status.Icon.UI(),
		app.Span().Class("member-row").Body(
			renderSpan("member-name truncate", c.Name), renderSpan("member-role truncate", c.Role), renderSpan("member-meta tabular-nums", c.Elapsed)),
		app.Span().Class("member-row").Body(
			renderSpan("member-state", c.Status.Label), renderSpan("truncate tabular-nums", components.JoinLabels(c.ToolCountText, c.TokenCountText)), c.renderErrorCount()),
		renderIf(c.IdleTime != "", func() app.UI {
			return app.Span().Class("member-row").Body(renderSpan("member-activity truncate", cmp.Or(c.Activity, c.IdleLabel)), renderSpan("member-meta tabular-nums", c.IdleTime))
		}),
	)
}

func (c memberCard) renderErrorCount() app.UI {
	return renderIf(c.ErrorCountText != "", func() app.UI {
		return components.Status{Icon: components.IconWarning, Tone: components.ToneError, Label: c.ErrorCountText}.IconBadge().Class("member-meta")
	})
}
