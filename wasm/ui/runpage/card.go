package runpage

import (
	"cmp"
	"strings"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
)

// stallTimeout is the time without output after which a working member is displayed as stalled.
const stallTimeout = time.Minute

// A memberCard holds a member's formatted display values. Most deltas do not change them, so its element is not re-rendered.
type memberCard struct {
	ID, Name, Role, Responsibilities, URL                  string
	Depth                                                  int
	Status                                                 components.Status
	Elapsed, ToolCountText, TokenCountText, ErrorCountText string
	// These are set while the member is working. Activity is empty between blocks. IdleTime is the time since its last
	// output or its start, and IdleLabel specifies which.
	Activity, IdleTime, IdleLabel string
	IsUrgent                      bool
}

// renderCache is computed once per version.
type renderCache struct {
	version   int
	cards     []memberCard
	cardsByID map[string]memberCard
	// subAgents and awaitingApproval are indexed by the item key of a tool call.
	subAgents        map[string][]memberCard
	awaitingApproval map[string]bool
}

func (s *pageState) refreshRenderCache() {
	run := s.visibleModel.Run()
	if s.renderCache.version == s.version && s.renderCache.cardsByID != nil && len(s.renderCache.cards) == len(run.Members) {
		return
	}
	cache := renderCache{version: s.version, cardsByID: map[string]memberCard{}, subAgents: map[string][]memberCard{}, awaitingApproval: map[string]bool{}}
	hasPendingApproval, hasWorkingChild := map[string]bool{}, map[string]bool{}
	for _, approval := range run.PendingApprovals() {
		hasPendingApproval[approval.MemberID()], cache.awaitingApproval[approval.Call.Key(approval.MemberID())] = true, true
	}
	for _, m := range run.Members {
		hasWorkingChild[m.Parent] = hasWorkingChild[m.Parent] || m.Status == event.MemberWorking
	}
	for _, branch := range run.BuildTree() {
		c := s.buildCard(branch, hasPendingApproval[branch.ID], hasWorkingChild[branch.ID])
		cache.cards, cache.cardsByID[c.ID] = append(cache.cards, c), c
		if branch.CallKey != "" {
			cache.subAgents[branch.CallKey] = append(cache.subAgents[branch.CallKey], c)
		}
	}
	s.renderCache = cache
}

func (s *pageState) buildCard(m fold.TreeNode, hasPendingApproval, hasWorkingChild bool) memberCard {
	l, now := s.env.Lang, s.getDisplayTime()
	c := memberCard{
		ID: m.ID, Name: m.Name, Responsibilities: m.Responsibilities, Depth: m.Depth,
		URL: s.location.Root().WithMember(m.ID).URL(), Status: l.MemberStatus(m.Status),
		IsUrgent: m.Status == event.MemberFailed,
	}
	if !strings.EqualFold(m.Role, m.Name) {
		c.Role = m.Role
	}
	if !m.StartedAt.IsZero() {
		c.Elapsed = components.FormatElapsed(m.Elapsed(now))
	}
	// Some programs do not report a member's calls or usage, so a zero could be false.
	if m.ToolCalls > 0 {
		c.ToolCountText = l.N(m.ToolCalls, "%d tool", "%d tools")
	}
	if m.Usage.Tokens() > 0 {
		c.TokenCountText = formatTokens(l, m.Usage)
	}
	if m.Errors > 0 {
		c.ErrorCountText = l.N(m.Errors, "%d error", "%d errors")
	}
	if m.Status != event.MemberWorking {
		return c
	}
	idleTime := min(now.Sub(m.LastOutputAt), now.Sub(m.StartedAt))
	isInterrupted := s.visibleModel.Run().Status == event.Interrupted
	if !isInterrupted {
		c.Activity, c.IdleTime, c.IdleLabel = describeActivity(l, m.Activity, hasWorkingChild), formatAge(l, idleTime), l.T("last output")
		if m.LastOutputAt.IsZero() {
			c.IdleLabel = l.T("started")
		}
	}
	switch {
	case hasPendingApproval:
		c.Status, c.IsUrgent = components.Status{Icon: components.IconShield, Tone: components.ToneWarning, Label: l.T("needs approval")}, true
	case isInterrupted:
		c.Status = l.RunStatus(event.Interrupted)
	case idleTime >= stallTimeout && !hasWorkingChild:
		c.Status, c.IsUrgent = components.Status{Icon: components.IconClock, Tone: components.ToneWarning, Label: l.T("stalled")}, true
	}
	return c
}

// describeActivity returns the label for activity, or "" if the member is idle.
func describeActivity(l components.Lang, activity fold.Activity, hasWorkingChild bool) string {
	switch {
	case activity.Category == event.Thought:
		return "↳ " + l.T("thinking")
	case activity.Category == event.StepOutput:
		return "↳ " + l.T("writing")
	case activity.Tool != "" && activity.Argument != "":
		return "↳ " + activity.Tool + " " + activity.Argument
	case activity.Category == event.ToolCall:
		return "↳ " + l.F("calling %s", cmp.Or(activity.Tool, l.T("a tool")))
	case hasWorkingChild:
		return "↳ " + l.T("sub-agents at work")
	default:
		return ""
	}
}

func formatAge(l components.Lang, age time.Duration) string {
	if age < time.Second {
		return l.T("now")
	}
	return l.F("%s ago", components.FormatElapsed(age))
}
