package runpage

import (
	"strings"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
)

// approvalsView renders the pending approvals.
type approvalsView struct {
	state   *pageState
	actions interface {
		decideApproval(id string, approve, forRun bool, reason string)
	}
}

func (v *approvalsView) renderApprovals() app.UI {
	var cards []app.UI
	for _, approval := range v.state.visibleModel.Run().PendingApprovals() {
		cards = append(cards, v.state.newStaticRegion("approval:"+approval.ApprovalID, func() app.UI { return v.renderApproval(approval) }))
	}
	return app.Div().Class("approvals").Aria("live", "polite").Body(cards...)
}

func (v *approvalsView) renderApproval(approval *fold.Approval) app.UI {
	l, name := v.state.env.Lang, approval.MemberID()
	if m := v.state.visibleModel.Run().FindMember(name); m != nil {
		name = m.Name
	}
	renderButton := func(icon components.Icon, label string, approve, forRun bool) app.HTMLButton {
		return components.Button(icon, label).OnClick(func(_ app.Context, e app.Event) {
			// Ignore the second click of a double click, which could hit the next approval's button.
			if e.Get("detail").Int() < 2 {
				reason := findByAttribute("data-approval", approval.ApprovalID).Call("querySelector", "input").Get("value").String()
				v.actions.decideApproval(approval.ApprovalID, approve, forRun, reason)
			}
		})
	}
	// The input container can overflow, so the title shows the command's line count.
	lineCountText := ""
	if newlineCount := strings.Count(strings.TrimSpace(parseArguments(approval.Input).getCommand()), "\n"); newlineCount > 0 {
		lineCountText = l.F("%d lines", newlineCount+1)
	}
	return app.Div().Class("approval", string(components.ToneWarning)).DataSet("approval", approval.ApprovalID).Body(
		app.Div().Class("approval-title").Body(
			components.IconShield.UI(),
			renderLink(v.state.location.Root().WithItem(approval.Call.Key(approval.MemberID()))).Class("approval-requester").Text(l.F("%s asks to run %s", name, approval.Tool)),
			renderSpan("muted", approval.Why),
			renderSpan("chip", lineCountText),
		),
		app.Div().Class("approval-input").TabIndex(0).Body(renderToolInput(approval.Input)...),
		renderIf(v.state.canOperate(), func() app.UI {
			return app.Div().Class("approval-actions").Body(
				app.Input().Class("input grow").Placeholder(l.T("Reason for the model (optional)")).Aria("label", l.T("Reason for the model (optional)")),
				renderButton(components.IconClose, l.T("Deny"), false, false),
				renderButton("", l.T("Approve for this run"), true, true),
				renderButton(components.IconCheck, l.T("Approve"), true, false).Class("primary"),
			)
		}),
	)
}
